"""The `deixis` command."""

import os
import sys
from importlib import import_module
from importlib.metadata import version

# These need no database, so they start without Django and leave no data folder behind.
OFFLINE_COMMANDS = ("read", "score")

USAGE = """usage: deixis COMMAND [options]

  serve    Migrate, then run the web server, the job workers and the scheduler
  demo     The same, with demo projects
  start    Run just one of those processes
  token    Print an API token for a staff account, creating it if needed
  link     Print a sign-in link for a staff account
  read     Check a gaze or VFD file, and print its rows as JSON lines
  score    Score a file of response-selection scores

`deixis COMMAND --help` gives a command's options. Django's own commands, such as migrate, work too."""


def main() -> int:
    command, *arguments = sys.argv[1:] or ["--help"]
    if command in ("-h", "--help", "--version"):
        print(version("deixis") if command == "--version" else USAGE)
        return 0
    if command in OFFLINE_COMMANDS:
        return int(import_module(f"deixis.offline.{command}").main(arguments))
    return _run_django_command()


def _run_django_command() -> int:
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "deixis.settings")
    try:
        django.setup()
    except ImproperlyConfigured as error:
        print(f"deixis: {error}", file=sys.stderr)
        return 1
    execute_from_command_line(["deixis", *sys.argv[1:]])
    return 0
