"""Joining the two scenes of a real SIMMC dialog with a generated walk."""
