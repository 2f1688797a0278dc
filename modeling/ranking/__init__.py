"""Trying a run's model on a question of one's own. Start at `request.start_ranking`.

A ranking has no row but its job, whose parameters hold the question until it ends, and whose result lasts an hour.
"""
