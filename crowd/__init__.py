"""Collecting answers from crowdworkers, for any task kind.

Work flows through `imports`, `batches`, `work`, `review` and `pay`. Start at `work/claim.py` and `work/submit.py`, or
at `kinds.py` to add a task.
"""
