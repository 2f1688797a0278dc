"""The `deixis` commands that need the database, one a module in commands/."""
