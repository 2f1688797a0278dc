"""Stills of a person who looks at a product, for gaze tasks. Start at generator.py."""
