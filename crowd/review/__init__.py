"""Admins' verdicts on answers: finding answers, deciding on them, and undoing a decision.

Start at `decisions.py`, which every verdict goes through. `effects.py` previews what a verdict would change.
"""
