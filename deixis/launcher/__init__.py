"""Starting Deixis: migrating its database, and running its processes. Start reading in services.py."""
