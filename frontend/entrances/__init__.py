"""The pages by which a worker arrives from a marketplace and goes back to it. Start at `entry.py`."""
