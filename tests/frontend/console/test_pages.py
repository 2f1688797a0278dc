import re
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from crowd.models import Batch, Whitelist, Worker
from frontend.console import urls
from projects.credentials import issue_sign_in_path
from projects.models import SignInLink, Staff
from testkit.full_project import fill_project
from tests.support.console import Tab, signed_in

MARKUP = "<script>alert(1)</script>"
# The project has no Prolific study, no held release, no dialog with media, no file that waits and no judgments.
LACKING = re.compile(
    r"/(approve|bonuses|study|releases/\d+/keep|dialogs/\d+/erase|differences|columns"
    r"|batches/\d+/(results|estimate|gold|votes))/$"
)


@pytest.fixture
def base(lab):
    return f"/console/projects/{lab.project}/"


@pytest.fixture
def project_paths(lab, base):
    """Every path within a project that has one of everything, with markup wherever text can go."""
    ids = fill_project(lab, MARKUP)
    values = {f"{name.removesuffix('s').replace('-', '_')}_id": value for name, value in ids.items()}
    values |= {"batch_id": ids["batches"], "staff_id": ids["members"], "group_id": ids["participant-groups"]}
    values |= {"kind": "response", "change": "open", "position": 1, "step": "task"}
    of_dialogs = values | {"item_id": ids["dialogs"], "answer_id": ids["paraphrases"]}

    def path_of(route):
        known = of_dialogs if route.name in ("dialog", "paraphrase") else values
        return base + re.sub(r"<\w+:(\w+)>", lambda part: str(known[part[1]]), str(route.pattern))

    return list(map(path_of, urls.within_project))


def test_every_page_shows_users_text_as_text(lab, base, project_paths):
    admin = signed_in("owner")
    jobs = [f"{base}jobs/{job['id']}/" for job in lab.api.get("jobs/")["results"]]
    shared = ["", "workers/", "workers/withdrawn/", "whitelists/", "staff/"]
    shared += [f"workers/{Worker.objects.get(name=MARKUP).pk}/{page}/" for page in ("block", "withdraw")]
    shared += [f"whitelists/{Whitelist.objects.get().pk}/{page}" for page in ("", "history/")]
    cards = f"{base}review/cards/?of=0"
    replies = [admin.get(path) for path in [*project_paths, *jobs, cards, *(f"/console/{path}" for path in shared)]]
    replies = [reply for reply in replies if "attachment" not in reply.get("Content-Disposition", "")]
    assert {reply.status_code for reply in replies if not LACKING.search(reply.request["PATH_INFO"])} == {200, 405}
    assert not any(MARKUP in reply.text for reply in replies)
    assert sum("&lt;script&gt;alert(1)" in reply.text for reply in replies) > 10


def test_outsiders_and_strangers_see_nothing_of_a_project(project_paths, staff_api):
    staff_api("outsider", "admin")
    for client, status in ((signed_in("outsider"), 404), (Client(), 302)):
        assert {send(path).status_code for path in project_paths for send in (client.get, client.post)} == {status}


def test_a_researcher_sees_simulations_releases_runs_and_their_jobs_only(lab, base, project_paths):
    lab.api.post(f"projects/{lab.project}/members/", {"name": "reader", "role": "researcher"})
    researcher = signed_in("reader")
    seen = {
        path.removeprefix(base).partition("/")[0] for path in project_paths if researcher.get(path).status_code == 200
    }
    assert seen == {"simulations", "releases", "runs", "jobs"}
    release = {"name": "Mine", "train": 1, "validation": 0, "test": 0, "seed": 0}
    assert researcher.post(f"{base}releases/", release).status_code == 403
    for path in (path for path in project_paths if re.search("simulations/($|.*(resume|delete))", path)):
        assert researcher.post(path, {"domain": "fashion", "dialogs": 1}).status_code == 403
    assert researcher.post("/console/", {"name": "Mine", "language": "en"}).status_code == 403
    assert researcher.get("/console/workers/").status_code == 403


def test_every_page_of_an_empty_project_says_what_to_do_next(lab, base):
    admin = signed_in("owner")
    pages = [
        "",
        "data/",
        "items/utterance/",
        "batches/",
        "answers/",
        "releases/",
        "runs/",
        "runs/grids/",
        "runs/learning-curves/",
        "runs/compare/",
        "relevance/",
        "simulations/",
        "jobs/",
        "review/",
        "flags/",
    ]
    pages += ["review/workers/", "decisions/", "audits/", "ranking/", "pay/", "entrances/", "consent/", "onboardings/"]
    pages += ["events/", "webhooks/"]
    for page in pages:
        assert re.search(r'class="(card )?empty"', admin.get(base + page).text), page


def test_a_refused_form_comes_back_with_its_cause_and_what_was_typed(lab, base):
    admin = signed_in("owner")
    page = admin.post(f"{base}filters/", {"type": "pattern", "values": "(unclosed", "in_fields": ["text"]}).text
    assert "not an RE2 pattern" in page and "(unclosed</textarea>" in page
    page = Tab(admin, f"{base}releases/").press("Freeze", name="Mine", train=1, validation=1, test=1).reply.text
    assert "add up to 1" in page and 'value="Mine"' in page
    upload = {"format": "vfd", "file": SimpleUploadedFile("a.tsv", b"text"), "folder": "nowhere"}
    assert "no such folder" in admin.post(f"{base}data/", upload).text


def test_saving_an_open_batchs_settings_keeps_what_is_settled(lab, base):
    worker = lab.worker()
    whitelist = lab.whitelist(worker)
    batch = lab.batch(pictures=1, answers_per_item=3)
    form = {
        "name": "Renamed",
        "whitelist": whitelist,
        "lease_seconds": 60,
        "instructions": "One\r\nTwo",
        "show_gaze_line": False,
    }
    Tab(signed_in("owner"), f"{base}batches/{batch}/").press("Save", **form)
    saved = Batch.objects.get()
    assert (saved.answers_per_item, saved.instructions, saved.options) == (
        3,
        "One\nTwo",
        {"show_gaze_line": False, "require_marks": False},
    )
    lab.worker().claim(batch, expect=403)


def test_resending_an_invitation_does_not_invite_anyone_twice(lab):
    pages = [signed_in("owner").post("/console/workers/", {"names": "One\r\nTwo"}).text for _ in range(2)]
    assert (pages[0].count("/w/dxw_"), "Already invited" in pages[1]) == (2, True)
    assert lab.api.get("workers/")["count"] == 2


def test_whitelist_members_are_added_and_removed(lab):
    workers, whitelist, admin = lab.workers(3), lab.whitelist(), signed_in("owner")
    Tab(admin, "/console/workers/").press("Add ticked", workers=[one.id for one in workers])
    Tab(admin, f"/console/whitelists/{whitelist}/").press("Remove ticked", workers=[workers[0].id])
    assert [one["id"] for one in lab.api.get(f"workers/?whitelist={whitelist}")["results"]] == [
        one.id for one in workers[1:]
    ]


def test_an_invited_member_signs_in_by_link_then_by_password_and_makes_a_token(lab, base):
    link = re.search(
        r'class="secret">([^<]+)',
        signed_in("owner").post(f"{base}members/", {"name": "new", "role": "researcher"}).text,
    )[1]
    member, password = Client(), "a long enough phrase"
    assert "Project" in member.get(link, follow=True).text
    member.post("/console/account/", {"new_password1": password, "new_password2": password})
    token = re.search(r"dxs_\w+", member.post("/console/account/tokens/").text)[0]
    assert lab.api.as_holder_of(token).get("projects/")["count"] == 1
    member.post(f"/console/account/tokens/{Staff.objects.get(name='new').tokens.get().pk}/revoke/")
    lab.api.as_holder_of(token).get("projects/", expect=401)
    assert "expired or been replaced" in Client().get(link, follow=True).text
    assert Client().post("/console/sign-in/", {"username": "new", "password": password}).url == "/console/"


def test_an_old_sign_in_link_is_refused(lab):
    path = issue_sign_in_path(None, Staff.objects.get())
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert Client().get(path).url == "/console/sign-in/"


def test_a_session_cannot_be_ridden_from_another_site(lab):
    victim = signed_in("owner", enforce_csrf_checks=True)
    assert [
        victim.post(path, {"name": "Forged"}).status_code for path in ("/console/whitelists/", "/api/v1/whitelists/")
    ] == [403, 403]


def test_a_workers_link_leads_only_to_what_admits_them(lab, client):
    worker = lab.worker()
    assert "No task is open" in client.get(worker.link).text
    closed_to_them, batch = lab.batch(whitelist=lab.whitelist(), instructions="Secret"), lab.batch(pictures=1)
    assert client.get(worker.link).url.endswith(f"/batches/{batch}/")
    refusal = client.get(f"{worker.link}batches/{closed_to_them}/")
    assert (refusal.status_code, "Secret" in refusal.text) == (403, False)
