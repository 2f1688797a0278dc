"""The judgment task: workers rate, compare or select responses, and their judgments become results.

Start with `kind.py`, which hands out the items that `sources.py` finds and `items.py` stores.
"""
