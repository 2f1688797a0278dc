import fcntl

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection


def migrate() -> None:
    """Bring the database up to date. Commands that start together, such as `serve` and `token`, take turns."""
    with (settings.DATA_DIR / "migrate.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            connection.ensure_connection()
        except OperationalError as error:
            raise CommandError(f"The database cannot be reached: {error}") from error
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
