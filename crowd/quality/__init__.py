"""Finding bad work: checks on each answer, pooled into a suspicion for each worker. Start at `signal_parameters.py`."""
