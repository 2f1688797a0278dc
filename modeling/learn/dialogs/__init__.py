"""The four SIMMC-VR tasks: state tracking, coreference, failure prediction and response generation.

Start at run.py. Each recipe subclasses base_model.DialogModel, and evaluation.py scores what it predicts.
"""
