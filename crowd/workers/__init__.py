"""Inviting, whitelisting, pausing and blocking workers, and their own record. Start at `invitations.py`."""
