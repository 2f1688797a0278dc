"""The projects of `deixis demo`, with their generated pictures and answers. Start reading in seed.py."""
