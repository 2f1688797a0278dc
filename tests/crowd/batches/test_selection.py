"""Choosing a batch's items, sharing them between batches, and topping them up."""

import json
from collections import Counter

import pytest
from django.db import connection

from crowd import sql
from crowd.batches.selection import Selection
from crowd.integrity import find_violations
from crowd.models import Batch, Item, Slot
from crowd.models.counters import IDS_PER_BLOCK
from crowd.work.screening import screen_new_answers
from testkit import files
from tests.support.console import Tab, signed_in
from tests.support.leases import let_leases_run_out


@pytest.fixture(autouse=True)
def _stays_sound(lab):
    yield
    assert find_violations() == []


def import_questions(lab, count=12):
    """Import utterances numbered from 0. Every third is in the test split, and their colours alternate."""
    lines = [f"Question {n}?,{'train' if n % 3 else 'test'},{('red', 'blue')[n % 2]},{n}" for n in range(count)]
    columns = json.dumps({"utterance": "question", "split": "part"})
    lab.import_file("table", "\n".join(["question,part,colour,number", *lines]).encode(), columns=columns)


def opened(lab, **settings):
    batch = lab.draft_batch("response", **settings)["id"]
    lab.open(batch)
    return batch


def numbers_in(batch):
    texts = Item.objects.filter(batches=batch).values_list("source__data__text", flat=True)
    return sorted(int(text.strip("Question ?")) for text in texts)


def slots_by_item(batch):
    return Counter(Slot.objects.filter(batch=batch).values_list("item", flat=True))


def preview(lab, **settings):
    return lab.api.get(f"batches/{lab.draft_batch('response', **settings)['id']}/open/")


def test_items_are_chosen_by_metadata_and_split(lab):
    import_questions(lab)
    assert numbers_in(opened(lab, items={"split": "test", "metadata": {"colour": "red"}})) == [0, 6]
    assert numbers_in(opened(lab, items={"metadata": {"number": [0, 1, "2"]}})) == [1, 2]
    assert numbers_in(opened(lab, items={"split": "test", "reuse": True})) == [0, 3, 6, 9]
    assert numbers_in(opened(lab)) == [4, 5, 7, 8, 10, 11]
    first = lab.items("response")[0]
    assert len(first["batches"]) == 2 and first["batch"] == first["batches"][0]


def test_a_sample_is_repeated_from_its_recorded_seed(lab):
    import_questions(lab, 40)
    first = opened(lab, items={"sample": 8})
    shown = lab.api.get(f"batches/{first}/")
    assert (shown["items"], lab.open(first)["items_added"]) == (8, 0)

    other = lab.another_project()
    import_questions(other, 40)
    pilot = opened(other, items=shown["selection"], max_items=3)
    assert len(numbers_in(pilot)) == 3
    other.api.call("PATCH", f"batches/{pilot}/", {"max_items": None})
    other.open(pilot)
    assert numbers_in(pilot) == numbers_in(first)
    one, two = (numbers_in(opened(other, items={"sample": 8, "seed": seed, "reuse": True})) for seed in (0, 1))
    assert one != two and one != list(range(8))


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ([], "Give an object"),
        ({"reus": True}, "reus"),
        ({"reuse": "yes"}, "reuse"),
        ({"sample": 0}, "sample"),
        ({"sample": True}, "sample"),
        ({"seed": 1}, "seed"),
        ({"split": "testing"}, "split"),
        ({"split": "test", "release": 999}, "release"),
        ({"metadata": "colour"}, "metadata"),
        ({"metadata": {"colour": []}}, "colour"),
        ({"metadata": {"colour": {"is": "red"}}}, "colour"),
        ({"metadata": {"colour": "r\0ed"}}, "broken character"),
    ],
)
def test_a_bad_choice_is_refused_by_name(lab, given, named):
    assert named in str(lab.draft_batch("response", 400, items=given)["items"])
    assert not Batch.objects.exists()


def test_the_choice_is_fixed_once_the_batch_has_items_and_goes_with_a_copy(lab):
    import_questions(lab)
    batch = lab.draft_batch("response", items={"sample": 2})
    route, choice = f"batches/{batch['id']}/", {"sample": 3, "reuse": True}
    changed = lab.api.call("PATCH", route, {"items": choice})
    assert changed["selection"] == choice | {"seed": batch["selection"]["seed"]} and changed["etag"] != batch["etag"]
    lab.open(batch["id"])
    assert "cannot change" in lab.api.call("PATCH", route, {"items": {"sample": 4}}, 400)["items"][0]
    lab.open(copy := lab.api.post(f"{route}copy/")["id"])
    assert numbers_in(copy) == numbers_in(batch["id"])


def test_a_value_that_only_some_rows_of_a_picture_have_is_explained(lab):
    table = b"image,utterance,topic\na.png,What is it?,object\na.png,How many are there?,count"
    lab.import_file("table", table, files.zipped({"a.png": files.picture(1)}))
    batch = lab.draft_batch("utterance", items={"metadata": {"topic": "count"}})["id"]
    assert "only the values that they share" in lab.api.get(f"batches/{batch}/open/")["why_empty"]


def test_a_choice_that_matches_nothing_says_why(lab):
    assert "has no response items" in preview(lab)["why_empty"]
    import_questions(lab)
    opened(lab, answers_per_item=2, items={"split": "test"})
    for choice, why in [
        ({"split": "validation"}, "The imported splits are: test, train."),
        ({"metadata": {"color": "red"}}, "No import has a column “color”. The columns include colour, number."),
        ({"metadata": {"colour": "green"}}, "Imported values include “blue”, “red”."),
        ({"metadata": {"colour": "blue", "number": 0}}, "no item matches them all"),
        ({"split": "test"}, "Other batches hold every item"),
        ({"split": "test", "top_up": True}, "already has 2 usable answers"),
    ]:
        batch = lab.draft_batch("response", answers_per_item=2, items=choice)["id"]
        assert why in lab.api.get(f"batches/{batch}/open/")["why_empty"]
        assert why in lab.open(batch)["warnings"][0]


def test_opening_shows_what_is_missing_and_refuses_nothing(lab):
    import_questions(lab, 3)
    bare = lab.draft_batch("response", answers_per_item=2)["id"]
    assert lab.api.get(f"batches/{bare}/open/")["missing"].keys() == {"consent", "rate", "workers"}
    assert "no consent text" in Tab(signed_in(), f"/console/projects/{lab.project}/batches/{bare}/").text
    lab.api.post(f"projects/{lab.project}/consent/", {"text": "I agree."})
    lab.worker()
    assert preview(lab, answers_per_item=2, rate=5)["missing"] == {
        "workers": "It admits 1 worker, but each item needs 2."
    }
    assert "each dialogue needs 4" in preview(lab, answers_per_item=2, rate=5, max_turns=4)["missing"]["workers"]
    lab.worker()
    ready = preview(lab, answers_per_item=2, rate=5)
    assert (ready["missing"], ready["answers"], ready["cost"]) == ({}, 6, 30)
    assert lab.open(bare)["items"] == 3


def test_opening_a_follower_shows_the_cost_of_the_items_to_come(lab):
    shown = preview(lab, follows=lab.batch(pictures=3), answers_per_item=2, rate=5)
    assert (shown["cost"], shown["upstream_answers"], shown["upstream_cost"], shown["why_empty"]) == (0, 6, 30, "")


def test_a_worker_answers_a_shared_item_once_and_each_batch_counts_its_own(lab):
    import_questions(lab, 2)
    first, second = opened(lab, answers_per_item=1), opened(lab, answers_per_item=2, items={"reuse": True})
    one, two, three = lab.workers(3)
    skipped = one.claim(first)
    assert one.work_through(second) == [skipped["item"]["id"] + 1]
    one.skip(skipped["lease"])
    assert one.claim(first)["lease"] is None and len(two.work_through(first)) == 2
    assert two.claim(second)["lease"] is None and len(three.work_through(second)) == 2
    assert lab.slots(first)["complete"] and (lab.slots(second)["answered"], lab.slots(second)["open"]) == (3, 1)


def test_removing_and_restoring_an_item_reaches_every_batch(lab):
    import_questions(lab, 2)
    batches = [opened(lab, answers_per_item=count, items={"reuse": True}) for count in (1, 3)]
    item = lab.items("response")[0]["id"]
    lab.api.post(f"items/{item}/remove/")
    assert [lab.slots(batch)["open"] for batch in batches] == [1, 3]
    lab.api.post(f"items/{item}/keep/")
    assert [lab.slots(batch)["open"] for batch in batches] == [2, 6]


def test_closing_or_deleting_a_batch_frees_only_what_no_other_batch_keeps(lab):
    import_questions(lab, 4)
    first = opened(lab, answers_per_item=1)
    second = opened(lab, answers_per_item=1, items={"reuse": True}, max_items=2)
    lab.worker().answer(second)
    assert lab.api.get(f"batches/{first}/deletion/")["facts"]["Items that become free again"] == 2
    lab.api.post(f"batches/{first}/close/")
    assert numbers_in(third := opened(lab, max_items=1)) == [2] and numbers_in(first) == [0, 1, 3]
    lab.api.call("DELETE", f"batches/{first}/")
    assert (lab.slots(second)["answered"], lab.slots(second)["open"], lab.slots(third)["open"]) == (1, 1, 5)
    lab.api.post(f"batches/{second}/close/")
    assert numbers_in(opened(lab)) == [1, 3]


def test_a_late_answer_takes_no_slot_of_another_batch(lab):
    import_questions(lab, 1)
    first, second = (opened(lab, answers_per_item=1, items={"reuse": True}) for _ in range(2))
    late = lab.worker()
    lease = late.claim(first)["lease"]
    let_leases_run_out()
    lab.worker().answer(first)
    late.submit(lease, {"verbal": "Yes.", "non_verbal": "Nod"}, 409)
    assert lab.slots(second)["open"] == 1


def test_followers_that_reuse_both_get_each_new_item(lab):
    source = lab.batch(pictures=2)
    first, second, third = (opened(lab, follows=source, items=choice) for choice in ({}, {"reuse": True}, {}))
    lab.worker().work_through(source)
    lab.worker().claim(first)
    assert [lab.slots(batch)["wanted"] for batch in (first, second, third)] == [10, 10, 0]


def test_the_conditions_of_an_experiment_get_the_same_items(lab):
    import_questions(lab, 30)
    first = opened(lab, experiment="tone", items={"sample": 5, "split": "train"})
    lab.api.post(f"batches/{first}/close/")
    lab.import_dialogue([("Question 99?", "late.png", "1", "", "")])
    for choice in ({}, {"sample": 5, "split": "train"}):
        later = opened(lab, experiment="tone", items=choice)
        assert lab.open(later)["items_added"] == 0
        assert len(numbers_in(later)) == 5 and numbers_in(later) == numbers_in(first)
    assert len(numbers_in(opened(lab, experiment="tone", items={"split": "test"}))) == 10


def test_a_top_up_counts_usable_answers_and_those_on_their_way(lab):
    lab.import_dialogue(files.dialogue(3, responses=1))
    full, short, running = (item["id"] for item in lab.items("response"))
    earlier = opened(lab, answers_per_item=2, max_items=2)
    for worker in lab.workers(2):
        worker.work_through(earlier)
    rejected = next(answer["id"] for answer in lab.answers(f"batch={earlier}") if answer["item"] == short)
    lab.api.post("reviews/", {"project": lab.project, "answers": [rejected], "verdict": "reject", "replace": False})
    pending = opened(lab, answers_per_item=1)

    top_up = lab.draft_batch("response", answers_per_item=3, rate=10, items={"top_up": True})["id"]
    shown = lab.api.get(f"batches/{top_up}/open/")
    assert (shown["items"], shown["answers"], shown["cost"]) == (2, 2, 20)
    lab.open(top_up)
    assert slots_by_item(top_up) == {short: 1, running: 1} and full not in slots_by_item(top_up)

    lab.api.post(f"batches/{pending}/close/")
    assert lab.api.get(f"batches/{top_up}/open/")["answers"] == 1
    lab.open(top_up)
    assert slots_by_item(top_up) == {short: 1, running: 2}


def test_topping_up_a_release_s_test_items_adds_to_the_next_release_s_test_split(lab):
    lab.import_dialogue(files.dialogue(40, responses=2))
    first = lab.release(name="first")
    before = Counter(row["utterance"] for row in lab.rows(first, splits=["test"]))
    batch = opened(lab, answers_per_item=3, items={"split": "test", "release": "first", "top_up": True})
    assert len(lab.worker().work_through(batch)) == len(before) and lab.slots(batch)["complete"]

    second = lab.release(name="second", seed=77)
    assert Counter(row["utterance"] for row in lab.rows(second, splits=["test"])) == dict.fromkeys(before, 3)
    latest = lab.draft_batch("response", items={"split": "test"})
    assert latest["selection"] == {"split": "test", "release": second}

    lab.api.call("DELETE", f"releases/{second}/")
    assert "has been deleted" in lab.api.get(f"batches/{latest['id']}/open/")["why_empty"]
    copy = lab.api.post(f"projects/{lab.project}/copy/", {"name": "Again"})["id"]
    assert all("release" not in one.selection for one in Batch.objects.filter(project=copy))


def test_the_console_s_form_makes_the_same_choice(lab):
    import_questions(lab)
    form = Tab(signed_in(), f"/console/projects/{lab.project}/batches/new/response/")
    assert "a column, an equals sign and a value" in form.press("Create", name="Some", metadata="colour").text
    page = form.press("Create", name="Some", split="train", metadata="number = 1\r\nnumber=2\r\nnumber = 3", sample="5")
    assert "Opening it takes 2 items, asking for 10 answers" in page.text
    chosen = Batch.objects.get().selection
    assert chosen.pop("seed") >= 0 and chosen == {
        "split": "train",
        "metadata": {"number": ["1", "2", "3"]},
        "sample": 5,
    }
    assert "The settings are saved." in page.press("Save", sample="").text
    assert Batch.objects.get().selection.keys() == {"split", "metadata"}


def test_undoing_an_import_takes_its_items_from_every_batch(lab):
    import_questions(lab, 2)
    first, second = (opened(lab, answers_per_item=1, items={"reuse": True}) for _ in range(2))
    lab.worker().answer(first)
    record = lab.api.get(f"projects/{lab.project}/imports/")["results"][0]["id"]
    lab.wait(lab.api.post(f"imports/{record}/undo/"))
    assert [lab.slots(batch)["open"] for batch in (first, second)] == [0, 0] and numbers_in(second) == [0]


def test_gaze_marks_are_merged_once_every_batch_has_given_its_own(lab):
    lab.import_photos(1)
    batches = [lab.batch("gaze", answers_per_item=1, selection={"reuse": True}) for _ in range(2)]
    follower = lab.batch("utterance", follows=batches[0])
    for batch, speakers in zip(batches, (0, 1), strict=True):
        lab.worker().answer(batch)
        screen_new_answers(lab.project)
        assert lab.slots(follower)["wanted"] == speakers


def test_a_large_batch_counts_new_items_beside_and_beyond_its_own(lab, monkeypatch):
    monkeypatch.setattr("crowd.batches.selection.MANY_ITEMS", 1)
    lab.import_pictures(2)
    batch = Batch.objects.get(pk=lab.batch())
    assert Selection(batch).count_new()[0] == 0
    lab.import_pictures(1, first=2)
    assert Selection(batch).count_new()[0] == 1
    lab.open(batch.pk)
    last = Item.objects.latest("pk").pk
    if connection.vendor == "postgresql":
        sql.execute(f"SELECT setval(pg_get_serial_sequence('crowd_item', 'id'), {last + IDS_PER_BLOCK})")
    else:
        sql.execute(f"UPDATE sqlite_sequence SET seq = {last + IDS_PER_BLOCK} WHERE name = 'crowd_item'")
    lab.import_pictures(3, first=3)
    assert Selection(batch).count_new()[0] == 3
