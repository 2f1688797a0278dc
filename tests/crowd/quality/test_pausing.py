from crowd.models import Worker
from crowd.quality import refresh
from crowd.quality.ranking import score_stale
from crowd.tasks import sweep
from crowd.workers.pausing import resume_worker
from projects.models import AuditEvent, Project, Staff
from tests.crowd.quality.honest_crowd import JUNK, HonestCrowd
from tests.frontend.console.test_pages import MARKUP
from tests.support.console import Tab, signed_in


def settings_of(scene):
    rule = scene.api.get(f"{scene.base}pause-rule/")
    return rule["enabled"], rule["threshold"], rule["least_answers"]


def test_an_admin_pauses_and_resumes_a_worker_in_one_project(lab):
    batch, worker = lab.batch(pictures=2), lab.worker()
    elsewhere = lab.another_project().batch(pictures=1)
    path = f"projects/{lab.project}/ranking/{worker.id}/"
    assert lab.api.get(path)["answers"] is None
    assert lab.api.post(f"{path}pause/", {"reason": "Asked why"})["pause_reason"] == "Asked why"
    assert worker.claim(batch)["reason"] == "worker_paused"
    assert worker.claim(elsewhere)["lease"]
    assert lab.api.post(f"{path}resume/")["paused_at"] is None
    assert worker.claim(batch)["lease"]
    assert lab.api.post(f"{path}pause/")["pause_reason"] == "By owner"
    for reason in ("x" * 301, "a\0b", "\ud800"):
        assert "reason" in lab.api.post(f"{path}pause/", {"reason": reason}, 400)
    lab.api.post(f"projects/{lab.project}/ranking/999999/pause/", expect=404)


def test_the_rule_is_off_until_turned_on_and_does_what_its_preview_said(scene):
    bad, newcomer = scene.worker(JUNK, count=12), scene.worker(JUNK, count=10)
    assert settings_of(scene) == (False, 0.9, 10)
    assert scene.ranking("only=paused") == []
    assert scene.api.post(f"{scene.base}pause-rule/preview/", {"least_answers": 12})["workers"] == [bad.id]
    assert scene.ranking("only=paused") == []
    assert scene.set_rule(enabled=True, least_answers=12)["workers"] == [bad.id]
    assert bad.claim(scene.batch)["reason"] == "worker_paused"

    scene.work(newcomer, JUNK, count=2)
    assert scene.standing(newcomer)["pause_reason"] == "By the pause rule: suspicion 99% over 12 answers"
    assert scene.set_rule(enabled=False)["least_answers"] == 12
    assert len(scene.ranking("only=paused")) == 2
    assert list(AuditEvent.objects.filter(action="worker.pause").values_list("actor", flat=True)) == [None, None]


def test_a_resumed_worker_is_paused_again_only_on_new_evidence(scene):
    reformed, relapsed = scene.worker(JUNK), scene.worker(JUNK)
    scene.set_rule(enabled=True)
    assert len(scene.ranking("only=paused")) == 2
    for worker in (reformed, relapsed):
        scene.api.post(f"{scene.base}ranking/{worker.id}/resume/")
    scene.lab.wait(scene.api.post(f"{scene.base}ranking/refresh/"))
    assert scene.set_rule(threshold=0.5)["workers"] == []

    scene.work(reformed)
    scene.work(relapsed, JUNK)
    assert [row["worker"] for row in scene.ranking("only=paused")] == [relapsed.id]
    assert scene.standing(reformed)["suspicion"] > 0.9


def test_a_resume_in_the_middle_of_scoring_stands(lab, monkeypatch):
    scene = HonestCrowd(lab, honest=0)
    bad = scene.worker(JUNK)
    scene.api.post(f"{scene.base}ranking/{bad.id}/pause/")
    scene.set_rule(enabled=True)

    def score_and_resume(watch):
        scores = score_stale(watch)
        resume_worker(Staff.objects.get(), Project.objects.get(), bad.id)
        return scores

    monkeypatch.setattr(refresh, "score_stale", score_and_resume)
    sweep()
    after = scene.standing(bad)
    assert after["paused_at"] is None and after["suspicion"] > 0.9


def test_a_bad_rule_is_refused_by_field(lab):
    for field, value in [("threshold", 90), ("threshold", 0.1), ("threshold", "nan"), ("least_answers", 3), ("on", 1)]:
        for method, path in (("PATCH", "pause-rule/"), ("POST", "pause-rule/preview/")):
            assert field in lab.api.call(method, f"projects/{lab.project}/{path}", {field: value}, 400)


def test_only_the_projects_admins_get_in(lab, staff_api):
    worker, researcher, outsider = lab.worker(), staff_api("reader", "researcher"), staff_api("outsider", "admin")
    Project.objects.get().members.add(Staff.objects.get(name="reader"))
    one = f"ranking/{worker.id}/"
    routes = [
        *[("GET", path) for path in ("ranking/", one, "pause-rule/")],
        *[("POST", path) for path in ("ranking/refresh/", f"{one}pause/", f"{one}resume/", "pause-rule/preview/")],
        ("PATCH", "pause-rule/"),
    ]
    for api, status in ((worker.api, 403), (researcher, 403), (outsider, 404)):
        for method, path in routes:
            api.call(method, f"projects/{lab.project}/{path}", expect=status)
    pages = [
        "ranking/",
        "ranking/rule/",
        "ranking/refresh/",
        *(f"workers/{worker.id}/{x}/" for x in ("pause", "resume")),
    ]
    for name, status in (("reader", 403), ("outsider", 404)):
        assert {signed_in(name).post(f"/console/projects/{lab.project}/{page}").status_code for page in pages} == {
            status
        }


def test_the_console_ranks_previews_pauses_and_resumes(lab):
    base = f"/console/projects/{lab.project}/"
    client = signed_in("owner", headers={"Referer": f"http://testserver{base}ranking/"})
    assert "Open a batch" in client.get(f"{base}ranking/").text
    scene = HonestCrowd(lab, honest=1)
    bad = scene.worker(JUNK)
    Worker.objects.filter(pk=bad.id).update(name=MARKUP)
    client.post(f"{base}ranking/refresh/")
    lab.wait({"job": Project.objects.get().jobs.latest("id").pk})
    page = client.get(f"{base}ranking/?only=flagged").text
    assert "10 of 10 answers are hit by a filter rule." in page and f"answers/?worker={bad.id}" in page
    assert MARKUP not in page and scene.honest[0].name not in page

    previewed = Tab(client, f"{base}ranking/rule/").press("Preview", percent="95")
    assert "It would pause 1 of 2 workers" in previewed.text
    assert "greater than or equal to 50" in previewed.press("Turn on", percent="5").text
    assert scene.ranking("only=paused") == []
    assert "It paused 1 worker now" in previewed.press("Turn on").text
    Tab(client, f"{base}ranking/rule/").press("Turn off")
    assert settings_of(scene) == (False, 0.95, 10)

    assert Tab(client, f"{base}ranking/").press("Resume").address.endswith("/ranking/")
    Tab(client, f"{base}ranking/").press("Pause", nth=1)
    assert [row["worker"] for row in scene.ranking("only=paused")] == [scene.honest[0].id]


def test_the_rule_pauses_only_whom_its_page_listed_and_keeps_a_change_that_it_did_not_show(scene):
    scene.worker(JUNK, count=12)
    page = Tab(signed_in(), f"/console/projects/{scene.lab.project}/ranking/rule/")
    scene.worker(JUNK, count=12)
    scene.ranking()
    page = page.press("Turn on")
    assert "this would pause 2 workers" in page.text and "It would pause 2 of" in page.text
    scene.set_rule(least_answers=11)
    page = page.press("Turn on", percent="95")
    assert "this many answers: now 11" in page.text and scene.ranking("only=paused") == []
    assert "It paused 2 workers" in page.press("Turn on").text
    assert settings_of(scene) == (True, 0.95, 11)


def test_rest_takes_the_etags_of_the_rule_and_of_its_preview(scene):
    def turn_on(preview, expect):
        body = {"enabled": True, "etag": preview["etag"], "preview_etag": preview["preview_etag"]}
        return scene.api.call("PATCH", f"{scene.base}pause-rule/", body, expect)

    for change in (lambda: scene.set_rule(threshold=0.8), lambda: scene.worker(JUNK, count=12) and scene.ranking()):
        stale = scene.api.post(f"{scene.base}pause-rule/preview/")
        change()
        assert turn_on(stale, 409)["reason"] == "changed"
    assert len(turn_on(scene.api.post(f"{scene.base}pause-rule/preview/"), 200)["workers"]) == 1


def test_a_pause_that_a_page_did_not_show_is_neither_replaced_nor_lifted(scene):
    path = f"{scene.base}ranking/{scene.honest[0].id}/"
    unpaused = scene.api.get(path)["etag"]
    first = scene.api.post(f"{path}pause/", {"reason": "Asked why", "etag": unpaused})["etag"]
    page = Tab(signed_in(), f"/console/projects/{scene.lab.project}/ranking/")
    scene.api.post(f"{path}pause/", {"reason": "Copies"})
    scene.api.post(f"{path}pause/", {"etag": unpaused}, 409)
    scene.api.post(f"{path}resume/", {"etag": first}, 409)
    assert "Reason: now Copies" in page.press("Resume").text
    assert scene.api.get(path)["pause_reason"] == "Copies"
