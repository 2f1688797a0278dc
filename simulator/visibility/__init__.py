"""Estimates what a camera sees without rendering, for the generator. Start at ray_casting.py."""
