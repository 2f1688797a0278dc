"""Checks a simulation against docs/dialog-format.md, sharing no logic with the generator. Start at verify.py."""
