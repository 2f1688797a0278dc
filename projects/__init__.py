"""Projects and their staff, and what every app builds on: refusals, etags, audit rows, stored files and the API's base.

Start with models.py and actions.py.
"""
