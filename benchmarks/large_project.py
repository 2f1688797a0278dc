"""The project that benchmarks.large measures. `deixis shell` runs this."""

import io
import json
from pathlib import Path

from annotation.importing.vfd import import_vfd
from benchmarks.deployments import CAPS
from benchmarks.filled_batch import answer_whole_batch
from crowd.batches.editing import create_batch
from crowd.batches.opening import fill_and_open
from crowd.models import Answer, Batch, Consent, ConsentText, Worker
from crowd.quality.refresh import refresh_ranking
from crowd.review.bulk import decide_search
from crowd.review.search import ANSWER_STATUSES
from jobs.actions import cancel_job
from jobs.context import no_progress
from jobs.models import UNFINISHED, Job
from jobs.runner import run_job
from projects.credentials import issue_token
from projects.models import Project, Role
from projects.staff_members import ensure_staff
from testkit import files
from testkit.full_project import fill_project, lab_in_this_process
from testkit.routes import address_of, all_routes

ANSWERS_PER_ITEM = 5
CROWD = 1600
PICTURES = 200


def build(answers: int, facts: str) -> None:
    """Store one of everything, a batch with this many answers and an open batch. Write their ids to `facts`."""
    admin, _ = ensure_staff(None, "owner", Role.ADMIN)
    lab = lab_in_this_process(issue_token(None, admin))
    ids, project = fill_project(lab, "Text"), Project.objects.get()
    for job in Job.objects.filter(state__in=UNFINISHED):
        cancel_job(admin, job)
    lab.import_pictures(PICTURES)

    def add_batch(name: str, first: int, items: int, **settings: int) -> Batch:
        rows = [(f"What about thing {n}?", f"p/{n % PICTURES}.png", "", "", "") for n in range(first, first + items)]
        import_vfd(project, io.BytesIO(files.vfd_table(rows)), None, no_progress)
        batch = create_batch(admin, project, "response", name, rate=8, max_items=items, **settings)
        fill_and_open(batch, no_progress)
        return batch

    full = add_batch("Answered", 0, answers // ANSWERS_PER_ITEM)
    answer_whole_batch(full.pk, CROWD)
    refresh_ranking(project.pk)
    middle = Answer.objects.latest("pk").pk - answers // 2
    if deciding := decide_search(admin, project, {"batch": full.pk, "up_to": middle}, "accept")[1]:
        run_job(deciding.pk)
    ids["payouts"] = lab.api.post("payouts/", {"project": project.pk})["id"]

    workers, text = Worker.objects.filter(generated=True), ConsentText.objects.get()
    Consent.objects.bulk_create(Consent(worker=worker, text=text) for worker in workers)
    ids["whitelists"] = lab.whitelist()
    lab.api.post(f"whitelists/{ids['whitelists']}/members/", {"workers": [worker.pk for worker in workers]})
    following = add_batch("Open", answers, 10_000, **CAPS)
    lab.api.call("PATCH", f"batches/{following.pk}/", {"whitelist": ids["whitelists"]})
    lab.api.call("PATCH", f"projects/{project.pk}/pause-rule/", {"enabled": True})

    ids |= {"batches": full.pk, "workers": workers[7].pk}
    known = {"token": lab.api.token, "ids": ids, "open_batch": following.pk}
    Path(facts).write_text(json.dumps(known))


def print_pages(facts: str) -> None:
    """Print every address that an admin can GET, and the searches that read the most, as JSON."""
    ids = json.loads(Path(facts).read_text())["ids"]
    templates = [route.template for route in all_routes() if route.method == "GET"]
    wanted = [one for one in templates if one.startswith(("/api/", "/console/")) and "{secret}" not in one]
    pages = [address_of(one, ids, token_id=0) for one in wanted if one != "/api/v1/schema/"]
    pages = [f"{page}?project=1" if page.startswith("/api/") else page for page in pages]
    searches = ["text=closer+look+before", "text=nowhere", f"worker={ids['workers']}", "page=3000"]
    searches += [f"status={status}" for status in ANSWER_STATUSES] + [f"batch={ids['batches']}&status=unreviewed"]
    for start in ("/console/projects/1/answers/?", "/api/v1/answers/?project=1&"):
        pages += [start + search for search in searches]
    print(json.dumps([*pages, f"/console/projects/1/review/cards/?of={ids['workers']}"]))
