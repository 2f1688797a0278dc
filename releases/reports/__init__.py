"""Reports on a release, one a module. `releases/outputs.py` runs them."""
