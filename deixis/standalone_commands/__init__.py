"""The `deixis` commands that work on files alone, with no Django and no database. deixis/cli.py lists them."""
