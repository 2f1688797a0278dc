"""Checks a simulation against the documented dialog format, sharing no logic with the generator. Start at verify.py."""
