class SimulationError(Exception):
    """A problem that the user can put right. The message names the cause."""
