from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError
from django.db.models import Q

from crowd.models import Worker
from crowd.privacy.withdrawal import withdraw_as_operator, withdrawal_facts
from crowd.workers import invitations
from crowd.workers.blocking import block_everywhere, unblock_worker
from crowd.workers.names import name_contains, names_given_to
from deixis.launcher.database import migrate
from deixis.launcher.services import Address
from deixis.management.base import OperatorCommand
from deixis.management.commands.serve import add_address_arguments
from projects.models import Project

MAX_LISTED = 50


class Command(OperatorCommand):
    help = "Act on a worker in every project, as an admin may only if they are in all of that worker's projects."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("find", help="list workers by id or part of a name").add_argument("text")
        link = actions.add_parser("link", help="replace their link, and print the new one")
        revoke = actions.add_parser("revoke", help="end their link")
        block = actions.add_parser("block", help="bar them from every project")
        unblock = actions.add_parser("unblock", help="lift that; projects' own blocks stay")
        withdraw = actions.add_parser("withdraw", help="withdraw them for good, and erase their identity once paid")
        for action in (link, revoke, block, unblock, withdraw):
            action.add_argument("id", type=int)
        link.add_argument("--days", type=float, help="how long it works; default: until it is replaced")
        add_address_arguments(link)
        block.add_argument("--reason", default="", help="for staff only")
        withdraw.add_argument("--yes", action="store_true", help="do it; without this, only say what it would move")
        withdraw.add_argument("--erase-now", action="store_true", help="erase them even if they are owed pay")

    def handle(self, *args: Any, action: str, **options: Any) -> str:
        migrate()
        if action == "find":
            return _find_workers(options["text"])
        if (worker := Worker.objects.filter(pk=options["id"]).first()) is None:
            raise CommandError(f"No worker has the id {options['id']}. `deixis worker find NAME` looks one up.")
        return _apply_action(action, worker, options)


def _find_workers(text: str) -> str:
    by_id = Q(pk=int(text)) if text.isdecimal() else Q()
    found = list(
        Worker.objects.filter(name_contains(text, Project.objects.all()) | by_id).order_by("id")[: MAX_LISTED + 1]
    )
    given = names_given_to(Project.objects.all(), [worker.pk for worker in found])
    lines = []
    for worker in found[:MAX_LISTED]:
        projects = Project.objects.filter(batches__seat__worker=worker).distinct().order_by("id")
        worked_in = ", ".join(repr(project.name) for project in projects) or "no project"
        # The names are quoted, since a worker may have typed their own name, control characters included.
        names = ", ".join(map(repr, [worker.name, *sorted(given.get(worker.pk, ()))]))
        lines.append(f"{worker.pk}\t{names}\t{worker.state}\tworked in {worked_in}")
    if len(found) > MAX_LISTED:
        lines.append("There are more. Give more of the name.")
    return "\n".join(lines) or "No worker matches."


def _apply_action(action: str, worker: Worker, options: dict[str, Any]) -> str:
    match action:
        case "link":
            token = invitations.replace_worker_token(None, worker, options["days"])
            return Address(options["host"], options["port"]).public_url + invitations.link_path(token)
        case "revoke":
            invitations.revoke_worker_token(None, worker)
            return f"The link of worker {worker.pk} no longer works."
        case "block":
            block_everywhere(None, worker, options["reason"])
            return f"Worker {worker.pk} is blocked in every project."
        case "unblock":
            unblock_worker(None, worker)
            return f"Worker {worker.pk} may work again, except in projects that have blocked them on their own."
    return _withdraw(worker, options["yes"], options["erase_now"])


def _withdraw(worker: Worker, is_confirmed: bool, erase_now: bool) -> str:
    if not is_confirmed:
        facts = withdrawal_facts(None, worker.pk)
        raise CommandError(
            f"Nothing was done. This withdraws {worker.name!r} for good. Answers that leave later releases: "
            f"{facts['Answers']}. Owed: {facts['Owed'] or 'nothing'}. Add --yes to go ahead."
        )
    identity = "erased" if withdraw_as_operator(worker.pk, erase_now).erased_at else "kept until they are paid"
    return f"Worker {worker.pk} has withdrawn. Their identity is {identity}."
