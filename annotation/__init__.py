"""The tasks of the VFD dataset: marking gaze, writing an utterance, and responding to it.

Start at `kinds.py` and `gaze.py`, which validate answers. `importing/` brings data in, and `releasing/` takes it out.
"""
