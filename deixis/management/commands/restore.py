from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from deixis.launcher.database import migrate, schema_lock
from deixis.upkeep.archive import BackupError, summary, verified
from deixis.upkeep.doctor import check_files
from deixis.upkeep.restore import restore


class Command(BaseCommand):
    help = "Fill an empty, stopped server from a backup. It may use another database or storage than the backup's did."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--check", action="store_true", help="only verify the backup")

    def handle(self, *args: Any, file: Path, check: bool, **options: Any) -> str:
        try:
            if check:
                with verified(file) as (_, manifest):
                    return f"{file} is whole: {summary(manifest)}."
            with schema_lock():
                manifest, warnings = restore(file)
        except BackupError as error:
            raise CommandError(str(error)) from error
        migrate()
        for warning in [*warnings, *(finding.text for finding in check_files() if finding.level != "ok")]:
            self.stderr.write(warning)
        return f"Restored and verified {summary(manifest)}."
