"""The imports of photographs, GazeFollow tables, vfd.tsv and selection files. `annotation/apps.py` lists them."""
