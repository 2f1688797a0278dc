import pytest

from crowd.models import Answer
from testkit.dialogs import GOOD, TEMPLATES
from tests.support.paraphrasing import ANOTHER, filmed, import_templates


@pytest.fixture
def claimed(lab):
    lab.import_file("dialogs", *filmed(), text="template")
    worker = lab.worker()
    return worker, worker.claim(lab.batch("paraphrase"))["lease"]


def replaced(number, text):
    return [text if at == number else good for at, good in enumerate(GOOD)]


def test_a_check_stores_nothing_and_passes_over_empty_turns(lab, claimed):
    worker, lease = claimed
    answer = {"turns": ["What is the green hat?", "It is $99.", "", GOOD[3]]}
    found = worker.api.post(f"leases/{lease}/check/", {"answer": answer})["findings"]
    assert [(one["turn"], one["level"], one["code"]) for one in found] == [
        (0, "warn", "contradicted"),
        (1, "block", "changed"),
    ]
    assert "“24.50”, and you wrote “$99”" in found[1]["message"] and lab.answers() == []


@pytest.mark.parametrize(
    ("answer", "field", "cause"),
    [
        ({"turns": replaced(1, "It is $99."), "confirmed": [1]}, "turns", "Turn 2: The template says"),
        ({"turns": replaced(0, " ")}, "turns", "Turn 1: Please write"),
        ({"turns": replaced(3, "I want {object}.")}, "turns", "Turn 4: “{object}”"),
        ({"turns": replaced(0, "x" * 1001)}, "turns", "within 1000"),
        ({"turns": replaced(0, "a\0")}, "turns", "broken character"),
        ({"turns": GOOD[:3]}, "turns", "has 4 turns"),
        ({"turns": [1, 2, 3, 4]}, "turns", "one text for each turn"),
        ({"turns": GOOD, "confirmed": [4]}, "confirmed", "from 0 to 3"),
        ({"turns": GOOD, "flags": {"first": "No hat"}}, "flags", "from 0 to 3"),
    ],
)
def test_a_clear_fault_is_refused_and_the_lease_stays(claimed, answer, field, cause):
    worker, lease = claimed
    assert cause in worker.submit(lease, answer, expect=400)[field][0]
    assert worker.submit(lease, {"turns": GOOD})["id"]


def test_a_warning_must_be_confirmed_and_a_paraphrase_cannot_carry_labels(lab, claimed):
    worker, lease = claimed
    turns = replaced(2, TEMPLATES[2])
    assert "Turn 3: This is almost" in worker.submit(lease, {"turns": turns, "confirmed": [0]}, expect=400)["turns"][0]
    worker.submit(lease, {"turns": turns, "confirmed": [2], "objects": [9], "act": "X"}, expect=400)
    worker.submit(lease, {"turns": turns, "confirmed": [2]})
    assert lab.answers()[0]["answer"] == {"turns": turns, "confirmed": [2]}


@pytest.mark.deployment
def test_a_turn_that_the_scene_contradicts_reaches_the_admins_flags(lab, claimed):
    worker, lease = claimed
    worker.submit(lease, {"turns": GOOD, "flags": {"2": "The coat is green"}})
    assert [one["reason"] for one in lab.api.get("flags/")["results"]] == [
        "The scene contradicts turn 3: The coat is green."
    ]


def test_a_filter_hits_one_turn_of_a_dialog(lab, claimed):
    worker, lease = claimed
    worker.submit(lease, {"turns": GOOD})
    lab.rules(body={"rules": [{"name": "Stock line", "type": "exact", "value": GOOD[1]}]})
    assert [hit["rule"] for hit in lab.answers()[0]["hits"]] == ["Stock line"]


@pytest.mark.deployment
def test_a_video_is_served_in_ranges(claimed):
    worker, lease = claimed
    for path in (f"leases/{lease}/media/", f"leases/{lease}/files/video"):
        whole = worker.api.request("GET", path).content
        size = len(whole)
        for asked, first, last in (("0-1", 0, 1), ("100-", 100, size - 1), ("-50", size - 50, size - 1)):
            reply = worker.api.request("GET", path, headers={"Range": f"bytes={asked}"})
            assert (reply.status_code, reply.headers["Content-Range"]) == (206, f"bytes {first}-{last}/{size}")
            assert (reply.content, reply.headers["Content-Type"]) == (whole[first : last + 1], "video/mp4")
        past = worker.api.request("GET", path, headers={"Range": f"bytes={size}-"})
        assert (past.status_code, past.headers["Content-Range"]) == (416, f"bytes */{size}")
    assert worker.api.request("GET", f"leases/{lease}/files/products").status_code == 404


@pytest.mark.deployment
def test_writers_are_listed_with_the_closest_to_the_templates_first(lab):
    import_templates(lab, 4)
    batch, (lively, lazy) = lab.batch("paraphrase"), lab.workers(2)
    for worker, texts in ((lively, GOOD), (lively, ANOTHER), (lazy, TEMPLATES), (lazy, TEMPLATES)):
        worker.answer(batch, {"turns": texts})
    first, second = lab.api.get(f"projects/{lab.project}/writers/")
    assert (first["worker"], first["dialogs"], first["distance"], first["barely_changed"]) == (lazy.id, 2, 0, 1)
    assert second["distance"] > 0.6 and second["barely_changed"] == 0 and second["variety"] > first["variety"]


def test_a_warning_that_nobody_confirmed_holds_the_dialog_until_it_is_accepted(lab):
    import_templates(lab, 3)
    batch, worker = lab.batch("paraphrase"), lab.worker()
    doubtful = replaced(3, "Go on then, the red coat is coming home with me.")
    held = worker.answer(batch, {"turns": doubtful})
    worker.answer(batch, {"turns": doubtful, "confirmed": [3]})
    worker.answer(batch, {"turns": GOOD})
    assert [one["verdict"] for one in lab.answers()] == ["held", "accept", "accept"]
    assert Answer.objects.get(pk=held).hold == "Unconfirmed warnings in turn 4"
    assert len(lab.rows(lab.release(), "dialogs")) == 2
    lab.api.post(f"answers/{held}/decision/", {"verdict": "accept"})
    assert len(lab.rows(lab.release(), "dialogs")) == 3
