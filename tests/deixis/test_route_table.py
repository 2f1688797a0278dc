"""Every route is sent as every role, and lets in exactly those whom routes.txt names."""

from pathlib import Path

from django.db import transaction
from django.test import Client

from annotation.models import Picture
from crowd.models import Answer, Worker
from crowd.workers.invitations import issue_extra_token
from marketplaces.models import Link
from paraphrase.models import Dialog, Paraphrase
from projects.credentials import issue_sign_in_path
from projects.models import ApiToken, Staff
from releases.outputs import REPORT_ZIP
from testkit.full_project import fill_project
from testkit.routes import address_of, all_routes

ROLES = ("anonymous", "worker", "other worker", "researcher", "outsider", "admin")
LET_IN = {
    "public": set(ROLES),
    "workers": {"worker", "other worker"},
    "own-work": {"worker"},
    "staff": {"researcher", "outsider", "admin"},
    "admins": {"outsider", "admin"},
    "members": {"researcher", "admin"},
    "project-admins": {"admin"},
    "nobody": set(),
}
ABSENT = "absent"


def route_policies():
    lines = (Path(__file__).parent / "routes.txt").read_text().splitlines()
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    pages = [template for _, template, *_ in rows if not template.startswith("/api/")]
    unlisted = {f"{method} {template}": ["nobody"] for template in pages for method in ("GET", "POST")}
    return unlisted | {f"{verb} {template}": rest for verbs, template, *rest in rows for verb in verbs.split(",")}


class Roles:
    """Sends any route as any role, and takes back what it changed."""

    def __init__(self, lab, staff_api):
        self.ids = fill_project(lab, "Text")
        self.tokens = {
            "worker": issue_extra_token(Worker.objects.get(pk=self.ids["workers"])),
            "other worker": lab.worker().api.token,
            "researcher": staff_api("researcher", "researcher").token,
            "outsider": staff_api("outsider", "admin").token,
            "admin": lab.api.token,
        }
        lab.api.post(f"projects/{lab.project}/members/", {"name": "researcher", "role": "researcher"})
        public = lab.api.post("entrances/", {"batch": self.ids["batches"], "kind": "public"})["url"].split("/")[-2]
        self.keys = {"join": public, "link": Link.objects.latest("id").key}
        self.cookies = {}
        for role, name in (("researcher", "researcher"), ("outsider", "outsider"), ("admin", "owner")):
            (client := Client()).force_login(staff := Staff.objects.get(name=name))
            self.cookies[role] = client.cookies.output(attrs=[], header="")
        self.given = {"secret": issue_sign_in_path(None, staff).split("/")[-2]}
        self.given["token_id"] = ApiToken.objects.get(staff=staff).pk
        self.special = self._special_values()

    def _special_values(self):
        """Return, by the end of a route, the values that it needs to give the right role more than a 404."""
        paraphrase, dialog = Answer.objects.get(pk=self.ids["paraphrases"]), Dialog.objects.get()
        dialog.files["boxes"] = stored = Picture.objects.exclude(storage_name="")[0].storage_name
        dialog.save()
        Paraphrase.objects.update(speech={"timing": None, "files": {"video": stored}})
        return {
            "answers/{pk}/speech/": {"pk": paraphrase.pk},
            "/speech/{name}": {"pk": paraphrase.pk, "name": "video"},
            "items/{pk}/files/{name}": {"pk": dialog.pk},
            "leases/{id}/files/{name}": {"id": paraphrase.lease_id},
            "reports/{pk}/files/{name}": {"name": REPORT_ZIP},
            "filters/{change}/": {"change": "undo"},
            "{item_id}/{change}/": {"change": "keep"},
            "record/pictures/{answer_id}/": {"answer_id": self.ids["answers"]},
        }

    def send(self, route, role):
        token, is_api = self.tokens.get(role), route.template.startswith("/api/")
        headers = {"Cookie": self.cookies.get(role, "")} | ({"Authorization": f"Token {token}"} if token else {})
        key = self.keys.get(route.template.split("/")[2]) if route.template.startswith("/m/") else None
        special = next((own for ending, own in self.special.items() if route.template.endswith(ending)), {})
        path = address_of(route.template, self.ids, token=token or "none", key=key, **self.given, **special)
        body = "{}" if is_api else ""
        if "/leases/" in path:
            body = '{"answer": {}, "draft": {}, "reason": "Blurred"}'
        with transaction.atomic():
            kind = "application/json" if is_api else "application/x-www-form-urlencoded"
            reply = Client().generic(route.method, path, body, kind, headers=headers)
            transaction.set_rollback(True)
        assert reply.status_code < 500, (route, role)
        return 401 if reply.get("Location", "").startswith("/console/sign-in/?next=") else reply.status_code


def test_the_table_lists_every_route_and_no_other():
    assert {str(route) for route in all_routes()} == route_policies().keys()


def test_each_role_gets_through_exactly_where_the_table_says(lab, staff_api, settings):
    settings.METRICS_TOKEN = "for-prometheus"
    roles, rules, wrong = Roles(lab, staff_api), route_policies(), []
    for route in all_routes():
        policy, *notes = rules[str(route)]
        for role in ROLES:
            status = roles.send(route, role)
            if role not in LET_IN[policy]:
                is_right = status in (401, 403, 404, 405)
            else:
                is_right = status == 404 if ABSENT in notes else status not in (401, 403, 404, 405, 429)
            if not is_right:
                wrong.append(f"{route} as {role}: {status}")
    assert wrong == []
