"""The Django project: settings, URLs, middleware and the `deixis` command, which starts in cli.py."""

import gc

# At Python's default of 700, collecting takes a third of the time to start up or migrate.
gc.set_threshold(50_000)
