"""Batches and their queues of slots. Start at `opening.py`, which turns free items into slots."""
