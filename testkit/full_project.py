"""A project with one of everything, for the tests that walk every route."""

from django.conf import settings
from rest_framework.test import RequestsClient

from annotation.models import Picture
from crowd.work.screening import screen_all_projects
from jobs.runner import run_job
from marketplaces.models import BonusPayment, ParticipantGroup
from projects.models import Staff
from testkit import dialogs, files
from testkit.entrances import LinkEntrance
from testkit.finished_simulation import finished_simulation
from testkit.lab import ApiClient, Lab
from webhooks.models import Delivery, Event, Webhook
from webhooks.signing import new_secret


def lab_in_this_process(token):
    """Return a Lab for use in `deixis shell`, which has a real server's settings and data."""
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, "testserver"]
    return Lab(ApiClient("http://testserver", token, RequestsClient), run_job)


def fill_project(lab, text):
    """Store one of everything, with `text` wherever users' text can go. Return the ids by REST collection."""
    api, own = lab.api, {"project": lab.project}
    lab.import_pictures(1, first=255)
    lab.wait(api.post(f"pictures/{Picture.objects.latest('pk').pk}/erase/", {"confirm": True}))
    batch = lab.batch(pictures=12, name=text, instructions=text, rate=10, answers_per_item=2)
    lab.import_dialogue([(f"{text} {row[0]}", *row[1:3], f"{text} {row[3]}", "") for row in files.dialogue(24)])
    corrected = lab.upload("vfd", files.vfd_table([(f"{text} Hello.", "p/0.png", "0", "", "")]), replace="true").json()
    lab.wait(corrected)
    lab.wait(api.post(f"imports/{corrected['id']}/undo/"))
    worker = lab.worker(text)
    answer = worker.answer(batch, {"text": f"{text} Is that mine?"})
    worker.api.post(f"leases/{worker.claim(batch)['lease']}/flag/", {"reason": text})
    claimed = worker.claim(batch)

    dialog = dialogs.dialog(text, domain=text, products={"1": {"type": text, "color": text}})
    dialog["turns"][0]["text"] = f"{text} How much is it?"
    lab.import_file("dialogs", dialogs.lines(dialog), text="template")
    paraphrase = worker.answer(lab.batch("paraphrase"), {"turns": [text, *dialogs.GOOD[1:]], "flags": {"0": text}})
    dialogs.decide(lab, paraphrase, "return", comments={"0": text})

    task = LinkEntrance(lab, batch, name=text)
    reconciliation = task.reconcile(f"code\n{task.complete(0).code}\n{text}\n")
    whitelist = api.post("whitelists/", {"name": text})["id"]
    api.post(f"whitelists/{whitelist}/members/", {"workers": [worker.id], "reason": text})
    audit = api.post("audits/", {**own, "name": text, "size": 2, "categories": [text]})["id"]
    api.call("PUT", f"audits/{audit}/entries/1/", {"faults": [text]})
    question = {"text": text, "choices": [text, "Other"], "right": 0}
    rule = {"name": text, "type": "contains", "value": f"{text} What a fine kettle"}
    preview = lab.wait(api.post(f"projects/{lab.project}/rules/preview/", {"rules": [rule]}))
    lab.rules(body={"rules": [rule]})
    screen_all_projects()
    release = lab.release(name=text)
    report = api.post("reports/", {"release": release, "kind": "analysis"})
    lab.wait(report)
    export = api.post("exports/", {"release": release, "format": "jsonl"})
    lab.wait(export)
    run = api.post("runs/", {"release": release, "task": "verbal"})
    grid = api.post("grids/", {"release": release, "recipe": "fast"})
    curve = api.post("learning-curves/", {"release": release, "task": "verbal"})
    check = api.post("relevance-checks/", own)
    payout = api.post("payouts/", own)["id"]
    api.post(f"projects/{lab.project}/consent/", {"text": text})
    # Made directly, since the server allows no host. It is paused, so nothing is sent.
    webhook = Webhook.objects.create(
        project_id=lab.project,
        url=f"https://receiver.invalid/{text}",
        events=["batch.finished"],
        paused=True,
        sealed_secret=new_secret()[1],
    )
    event = Event.objects.create(
        project_id=lab.project, type="batch.finished", data={**own, "batch": batch}, dispatched=True
    )
    delivery = Delivery.objects.create(webhook=webhook, event=event, state="failed", problem="not_allowed")
    return {
        **{"webhooks": webhook.pk, "events": event.pk, "deliveries": delivery.pk},
        **{"projects": lab.project, "batches": batch, "leases": claimed["lease"], "items": claimed["item"]["id"]},
        **{"workers": worker.id, "whitelists": whitelist, "answers": answer, "audits": audit, "payouts": payout},
        **{"releases": release, "runs": run["id"], "jobs": preview["id"], "members": Staff.objects.get().pk},
        **{"entrances": task.id, "link-files": task.make_links(1)["id"], "reconciliations": reconciliation["id"]},
        "reviews": api.post("reviews/", {**own, "answers": [answer], "verdict": "accept", "feedback": text})["id"],
        **{"reports": report["id"], "exports": export["id"], "outputs": export["id"]},
        **{"grids": grid["id"], "learning-curves": curve["id"], "relevance-checks": check["id"]},
        "imports": corrected["id"],
        "paraphrases": paraphrase,
        "pictures": Picture.objects.get(project=lab.project, path="p/11.png").pk,
        "erasures": api.get("erasures/")["results"][0]["id"],
        "staff": Staff.objects.get().pk,
        "dialogs": api.get(f"answers/{paraphrase}/")["item"],
        "simulations": finished_simulation(lab, text),
        "onboardings": api.post("onboardings/", {**own, "name": text, "questions": [question]})["id"],
        # Made directly, since their routes would call Prolific.
        "bonus-payments": BonusPayment.objects.create(
            entrance_id=task.id, payout_id=payout, job_id=preview["id"], people=1, total=10
        ).pk,
        "participant-groups": ParticipantGroup.objects.create(
            project_id=lab.project, whitelist_id=whitelist, group_id="0" * 24, created_by=Staff.objects.get()
        ).pk,
    }
