"""A worker's withdrawal of consent, and the erasure of their identity. Start at `withdrawal.py`."""
