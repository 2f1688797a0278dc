from django.core.management import CommandError

from crowd.workers.invitations import link_path, replace_worker_token
from deixis.demo.judgments import ensure_judgments
from deixis.demo.seed import ensure_demo, holds_demo, simulating_dialogs
from deixis.demo.study import ensure_study
from deixis.launcher.services import Address
from deixis.management.commands import serve
from projects.credentials import issue_sign_in_path, issue_token
from projects.models import Project


class Command(serve.Command):
    help = "Like serve, with demo projects. Prints an admin link, a worker link and an API token."

    def prepare(self, address: Address) -> dict[str, str]:
        if Project.objects.exists() and not holds_demo():
            raise CommandError(
                "This database has real projects, whose workers would see the demo's batches. "
                "Set DEIXIS_DATA_DIR to a new folder for the demo."
            )
        self.stdout.write("Preparing the demo…")
        with simulating_dialogs() as add_dialogs:
            admin, worker = ensure_demo()
            add_dialogs(admin)
        ensure_study(admin)
        ensure_judgments(admin)
        # Only digests are stored, so each start makes new ones.
        return {
            "Admin link": address.public_url + issue_sign_in_path(None, admin),
            "Worker link": address.public_url + link_path(replace_worker_token(admin, worker)),
            "API token": issue_token(None, admin),
        }
