"""The Django project: settings, URLs, middleware and the `deixis` command, which starts in cli.py.

Importing this package must do nothing, since other people's programs import it for the client in client/.
"""
