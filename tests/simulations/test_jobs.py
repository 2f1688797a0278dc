import json

import pytest

from jobs.models import Job
from jobs.recovery import recover_jobs
from jobs.runner import claim_job, run_job
from simulations.job_types import part_size
from simulations.models import Part, Simulation
from simulations.reading import read_dialog
from testkit import files
from tests.simulations.domain_uploads import domain_zip, upload
from tests.support.console import signed_in


def waiting():
    return list(Job.objects.filter(state="queued").order_by("id").values_list("pk", flat=True))


@pytest.mark.any_deployment
def test_bad_requests_are_refused_by_field_and_store_nothing(lab, settings):
    good = {"project": lab.project, "domain": "fashion", "dialogs": 1}
    bad = {"domain": "/etc", "dialogs": 0, "dialogs_per_flow": 6, "size": "9x16", "renderer": "unity", "seed": 10**30}
    for field, value in (bad | {"catalogue": "/srv/catalogue.csv", "name": "n" * 201}).items():
        assert list(lab.api.post("simulations/", {**good, field: value}, 400)) == [field]
    for zipped, cause in [
        (b"name = 'shop'", "not a whole zip"),
        (files.zipped({"shop/notes.txt": ""}), "no files named domain.toml"),
        (files.zipped({"a/domain.toml": "", "b/domain.toml": ""}), "2 files"),
        (files.zipped({"domain.toml": "", "../beside.toml": ""}), "outside"),
    ]:
        assert cause in upload(lab, zipped, 400)["domain_zip"][0]
    assert "not both" in upload(lab, domain_zip(), 400, domain="fashion")["domain"][0]
    assert not Job.objects.exists() and not settings.MEDIA_ROOT.exists()


@pytest.mark.any_deployment
def test_a_bad_catalogue_fails_with_its_cause_before_any_part(lab, settings):
    started = upload(lab, domain_zip(), catalogue=("商品.csv", b"id,type,color\n1,spaceship,red\n"))
    cause = lab.wait(started, "failed")["error"]
    assert "商品.csv" in cause and "spaceship" in cause
    assert str(settings.SCRATCH_DIR) not in cause and not Part.objects.exists()


def test_a_cancelled_simulation_resumes_with_its_finished_parts_and_outlasts_a_killed_worker(lab, settings):
    started = upload(lab, domain_zip(), dialogs=5, video=False)
    base = f"simulations/{started['id']}/"
    run_job(started["job"])
    first, second = waiting()
    run_job(first)
    assert lab.api.get(f"jobs/{started['job']}/")["message"] == "4 of 5 dialogs"
    assert lab.api.post(f"{base}resume/", expect=409)["reason"] == "not_stopped"
    assert lab.api.call("DELETE", f"{base}files/", expect=409)["reason"] == "running"
    lab.api.post(f"jobs/{started['job']}/cancel/")
    run_job(second)
    kept = {file.path: file.storage_name for file in Simulation.objects.get().files.all()}
    for path in ("dialogs.jsonl", "simulation.zip", f"files/{min(kept)}"):
        assert lab.api.get(base + path, 409)["reason"] == "not_finished"

    admin, page = signed_in("owner"), f"/console/projects/{lab.project}/{base}"
    assert "4 of 5 dialogs are made and kept" in admin.get(page).text
    assert "Resume “" in admin.post(f"{page}resume/", follow=True).text
    simulation = Simulation.objects.get()
    run_job(simulation.job_id)
    taken_by_a_killed_worker = claim_job(*waiting())
    left_by_a_killed_worker = settings.MEDIA_ROOT / simulation.storage_folder / "files/0000/media/a.mp4"
    left_by_a_killed_worker.parent.mkdir(parents=True)
    left_by_a_killed_worker.write_bytes(b"half")
    settings.JOB_TIMEOUT_SECONDS = 0
    recover_jobs()
    assert waiting() == [taken_by_a_killed_worker.pk]
    while due := waiting():
        run_job(due[0])
    assert lab.wait({"job": simulation.job_id})["result"] == {"simulation": simulation.pk, "dialogs": 5}
    assert [part.title for part in simulation.job.parts.order_by("id")] == ["Dialogs 5 to 5", "Joining the parts"]
    simulation.refresh_from_db()
    stored = dict(simulation.files.values_list("path", "storage_name"))
    assert kept.items() <= stored.items()
    on_disk = (path for path in settings.MEDIA_ROOT.glob("simulations/*/files/**/*") if path.is_file())
    assert {path.relative_to(settings.MEDIA_ROOT).as_posix() for path in on_disk} == set(stored.values())
    dialogs = [json.loads(line) for line in lab.api.request("GET", f"{base}dialogs.jsonl").content.splitlines()]
    assert [read_dialog(entry) for entry in simulation.entries.order_by("position")] == dialogs
    assert len({dialog["id"] for dialog in dialogs}) == 5
    assert admin.get(f"{page}dialogs/5/").text.count('class="turn"') == len(dialogs[4]["turns"])
    assert admin.get(f"{page}dialogs/6/").status_code == 404


@pytest.mark.any_deployment
def test_a_large_simulation_queues_two_parts_and_a_machine_with_other_code_refuses_them(lab):
    started = upload(lab, domain_zip(), dialogs=4075)
    run_job(started["job"])
    assert (Part.objects.count(), len(waiting())) == (680, 2)
    Simulation.objects.update(fingerprint="of another version")
    run_job(waiting()[0])
    assert "Dialogs 1 to 6: This machine's version" in lab.wait(started, "failed")["error"]
    assert (Job.objects.count(), waiting()) == (4, [])


def test_parts_are_small_enough_to_share_and_large_enough_to_be_worth_a_process():
    assert [part_size(dialogs, video=True) for dialogs in (2, 12, 4075)] == [1, 3, 6]
    assert [part_size(dialogs, video=False) for dialogs in (2, 100, 4075)] == [4, 25, 250]


@pytest.mark.any_deployment
def test_the_consoles_form_starts_a_simulation_or_says_what_is_missing(lab):
    admin, page = signed_in(), f"/console/projects/{lab.project}/simulations/"
    form = {"name": "Mine", "domain": "", "dialogs": 3, "dialogs_per_flow": 2, "seed": 5, "size": ""}
    refused = admin.post(page, form).text
    assert "upload your own domain" in refused and 'value="Mine"' in refused
    assert "Cancel" in admin.post(page, {**form, "domain": "furniture"}, follow=True).text
    assert list(Simulation.objects.values_list("domain", "seed", "video")) == [("furniture", 5, False)]
