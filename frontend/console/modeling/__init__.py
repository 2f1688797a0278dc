"""The console's pages for runs, grids and relevance checks. Start at runs.py."""
