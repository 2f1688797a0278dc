import gc

# At Python's default of 700, collecting takes a third of the time to start up or migrate.
gc.set_threshold(50_000)
