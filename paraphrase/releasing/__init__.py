"""Dialogs in releases. Start at `writer.py`."""
