"""The upkeep of the counters, which `crowd/models/counters.py` defines. Start at `updating.py`."""

from crowd.counters.updating import recount, update_counters

__all__ = ["recount", "update_counters"]
