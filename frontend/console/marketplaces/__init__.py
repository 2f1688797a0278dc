"""The console's pages for entrances, link files and Prolific. Start at `entrances.py`."""
