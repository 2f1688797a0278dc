"""Generates shopping dialogs with their shops, walks and video, without Django. Start at dialogs/generator.py.

The sub-packages import the modules of this folder, never the reverse. `simulations` runs all this on the server.
"""
