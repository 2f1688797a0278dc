"""The REST routes of entrances, link files and Prolific. Start at `entrances.py`."""
