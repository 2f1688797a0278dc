"""The figures on the dashboards of batches, workers and projects. Start at `figures.py`."""
