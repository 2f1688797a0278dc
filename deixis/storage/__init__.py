"""The storage backends (disk.py and bucket.py), and the inventory of the files that they should hold."""
