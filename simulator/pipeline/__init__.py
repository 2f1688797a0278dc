"""Fills a folder with dialogs and video, in parallel and resumably. Start at writer.py."""
