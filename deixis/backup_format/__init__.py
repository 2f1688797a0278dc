"""What a backup holds; start in archive.py. The `backup` and `restore` commands, in management/, write and read it."""
