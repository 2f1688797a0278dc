"""Joins the two scenes of a real SIMMC dialog with a generated walk. Start at extend.py."""
