"""Responses in releases, as the response selection tasks. Start at `writer.py`."""
