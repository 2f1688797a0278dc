"""Response selection: ranking an utterance's true response above its negatives.

Start at run.py. The recipes are fast_model.py and paper_model.py, and metrics.py computes R10@1 and its kin.
"""
