from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from deixis.launcher.database import connect
from deixis.upkeep.archive import BackupError, summary
from deixis.upkeep.backup import back_up


class Command(BaseCommand):
    help = "Write the database, the files and the secret key into one zip, and verify it. The server may be running."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a new file, such as deixis-monday.zip")

    def handle(self, *args: Any, file: Path, **options: Any) -> str:
        connect()
        try:
            manifest, vanished = back_up(file)
        except BackupError as error:
            raise CommandError(str(error)) from error
        if vanished:
            self.stderr.write(
                f"{len(vanished):,} files were deleted meanwhile and are left out, such as {vanished[0]}."
            )
        return f"Wrote and verified {file}: {summary(manifest)}."
