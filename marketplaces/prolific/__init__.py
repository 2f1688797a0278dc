"""Prolific: verifying participants, approving submissions, paying bonuses and syncing groups. Start at `entry.py`."""
