"""The `deixis` command."""

import gc
import os
import sys
from importlib import import_module
from importlib.metadata import version

from simulator.environment import DIALOG_PACKAGES, VIDEO_PACKAGES, install_hint
from simulator.errors import SimulationError

# These need no database, so they start without Django and leave no data folder behind.
# Each is the function NAME_command, in deixis/standalone_commands/NAME.py or, for the simulator's, in simulate.py.
SIMULATOR_COMMANDS = ("simulate", "extend", "verify", "boxes", "stills")
STANDALONE_COMMANDS = ("read", "score", "train", *SIMULATOR_COMMANDS)

USAGE = """usage: deixis COMMAND [options]

  serve     Migrate, then run the web server, the job workers and the scheduler
  demo      The same, with demo projects
  start     Run just one of those processes
  token     Print an API token for a staff account, creating it if needed
  link      Print a sign-in link for a staff account
  revoke    End a staff account's tokens, link, password and sessions
  role      Change a staff account's role
  worker    Find a worker, or relink, block or withdraw one in every project
  doctor    Check the settings, the services and the stored data
  recount   Rebuild the counters that pages read
  backup    Write the database and the files into one verified zip
  restore   Fill an empty server from a backup, on SQLite or PostgreSQL
  read      Check a gaze, VFD or SIMMC file, and print it as JSON lines
  score     Score response selection, dialog states, BLEU or workers' agreement
  train     Train or test a model on a downloaded release
  simulate  Simulate shopping dialogs, with their video, into a folder
  extend    Bridge the two scenes of real SIMMC dialogs with a walk
  verify    Check what a simulation's dialogs say against its shops and frames
  boxes     Print the objects' boxes in frames of a simulated dialog
  stills    Render stills of a figure looking at a product, with eye and gaze points

`deixis COMMAND --help` gives a command's options. Django's own commands, such as migrate, work too."""


def main() -> int:
    # At Python's default of 700, collecting takes a third of the time to start up or migrate.
    gc.set_threshold(50_000)
    command, *arguments = sys.argv[1:] or ["--help"]
    if command in ("-h", "--help", "--version"):
        print(version("deixis") if command == "--version" else USAGE)
        return 0
    if command in STANDALONE_COMMANDS:
        return _run_standalone_command(command, arguments)
    return _run_django_command()


def _run_standalone_command(command: str, arguments: list[str]) -> int:
    name = "simulate" if command in SIMULATOR_COMMANDS else command
    try:
        module = import_module(f"deixis.standalone_commands.{name}")
        return int(getattr(module, f"{command}_command")(arguments))
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in DIALOG_PACKAGES + VIDEO_PACKAGES:
            raise
        cause = install_hint(package)
    except SimulationError as error:
        cause = str(error)
    print(f"deixis {command}: {cause}", file=sys.stderr)
    return 1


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
