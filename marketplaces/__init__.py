"""Recruiting and paying workers through Prolific, single-use links and public links.

Start at `entrances.py` and `visits.py`. `rewards.py` ties what a marketplace pays to the ledger, and
`crowd_adapter.py` is all that `crowd` sees of this app.
"""
