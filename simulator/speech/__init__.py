"""Speaks a dialog, and fits its video to the speech. Start at dubbing.py."""
