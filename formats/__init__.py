"""Readers and writers of files, and the handling of text, images, video and money. Nothing here needs Django.

To follow a table in, start at `tables.read_table`, which `gazefollow`, `vfd` and `worker_lists` build on.
"""
