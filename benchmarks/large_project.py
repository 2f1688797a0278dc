"""The project that benchmarks.large measures. `deixis shell` runs this."""

import io
import json
from pathlib import Path

from annotation.importing.vfd import import_vfd
from annotation.models import Picture
from benchmarks.deployments import CAPS
from benchmarks.filled_batch import answer_whole_batch
from crowd.batches.editing import create_batch
from crowd.batches.opening import fill_and_open
from crowd.counters import update_counters
from crowd.models import Answer, Batch, Consent, ConsentText, Import, Item, Review, Worker
from crowd.quality.refresh import refresh_ranking
from crowd.review.bulk import decide_search
from crowd.review.search import ANSWER_STATUSES
from crowd.review.text_index import update_text_index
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


def catch_up() -> None:
    """Do all the upkeep that a running server's sweeps would have done by now."""
    update_counters()
    update_text_index()


def print_pages(facts: str) -> None:
    """Print every address that an admin can GET, and the searches that read the most, as JSON."""
    # An earlier version may have built the project, without all that this one can store.
    ids = dict.fromkeys(["webhooks", "events", "deliveries", "erasures", "learning-curves"], 0)
    ids |= json.loads(Path(facts).read_text())["ids"]
    ids["staff"], ids["pictures"] = ids["members"], Picture.objects.get(path="p/11.png").pk
    ids["imports"] = ids.get("imports") or Import.objects.latest("pk").pk
    templates = [route.template for route in all_routes() if route.method == "GET"]
    wanted = [one for one in templates if one.startswith(("/api/", "/console/")) and "{secret}" not in one]
    pages = [address_of(one, ids, token_id=0) for one in wanted if one != "/api/v1/schema/"]
    pages = [f"{page}?project=1" if page.startswith("/api/") else page for page in pages]
    accepted = Answer.objects.filter(batch=ids["batches"], decided_as="accept")
    batch, worker = f"batch={ids['batches']}", f"worker={ids['workers']}"
    # The generated answers have 40 words between them, so over a quarter of them hold any one word.
    searches = ["text=closer+look+before", "text=nowhere", "text=flowers", "text=flowers&status=accepted"]
    # A common phrase, and texts so short that a large share of the answers hold them.
    searches += ["text=closer+look", "text=e+t", "text=ow", "text=the"]
    searches += [worker, f"{worker}&status=accepted", "worker_name=Generator+1234", f"{batch}&status=unreviewed"]
    searches += [f"status={status}" for status in ANSWER_STATUSES] + ["page=3000"]
    searches += [f"review={Review.objects.get(decisions__answer=accepted.earliest('pk')).pk}"]
    item_searches = ["show=in_use", "show=removed", "show=no_file", "name=p/11.png"]
    # The middle of a list is as far as can be from both of its ends.
    answers, items = Answer.objects.count() // 2, Item.objects.count() // 2
    lists = {
        "/console/projects/1/answers/?": [*searches, f"page={answers // 48}", f"status=kept&page={answers // 48}"],
        "/api/v1/answers/?project=1&": [*searches, f"page={answers // 100}", f"status=kept&page={answers // 100}"],
        "/console/projects/1/items/response/?": [*item_searches, f"page={items // 48}"],
        "/api/v1/projects/1/gallery/?kind=response&": [*item_searches, f"page={items // 100}"],
        "/console/projects/1/pay/ledger/?": [batch, worker, f"payout={ids['payouts']}", f"page={answers // 50}"],
        "/console/projects/1/review/cards/?": [f"of={ids['workers']}"],
    }
    print(json.dumps([*pages, *(start + query for start, queries in lists.items() for query in queries)]))
