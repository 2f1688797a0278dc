from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from deixis.upkeep.doctor import examine


class Command(BaseCommand):
    help = "Check the settings, the services and the stored data. The status is 1 if a check failed."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--deep", action="store_true", help="also read every file, and compare its checksum")

    def handle(self, *args: Any, deep: bool, **options: Any) -> None:
        failed = []
        for subject, finding in examine(deep):
            self.stdout.write(f"{finding.level:<8} {subject}: {finding.text}")
            failed += [subject] * (finding.level == "failed")
        if failed:
            raise CommandError(f"Something is wrong with: {', '.join(dict.fromkeys(failed))}.")
