"""Checks a simulation's files against docs/reference/dialog-format.md. It shares no logic with the generator."""
