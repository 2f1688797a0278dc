"""Template tags and filters: console.py for every staff page, dashboard.py for charts, worker.py for workers' pages."""
