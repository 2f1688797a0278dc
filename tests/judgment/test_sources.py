"""What a batch of judgments takes from each source, and the settings that name it."""

from collections import Counter

import pytest

from crowd.models import Batch
from crowd.work.screening import screen_new_answers
from judgment.models import JudgedItem
from judgment.records import unasked_ties, usable_judgments
from modeling.models import Run
from testkit import dialogs, files
from tests.support.judging import (
    RATING,
    dialog_run,
    import_responses,
    judge_all,
    judging,
    release_to_test,
    selection_run,
    texts_judged,
)
from tests.support.paraphrasing import ANOTHER, filmed, import_templates, write_one
from tests.support.releases import import_images, import_selection
from tests.support.reviewer import Reviewer, owed_to


def records(batch):
    return list(usable_judgments(Batch.objects.get(pk=batch)))


def said(lab, query="kind=response"):
    return sorted(answer["answer"]["verbal"] for answer in lab.answers(query))


def test_an_empty_search_rates_every_response_with_the_ready_questions(lab):
    import_responses(lab, 3, responses=2)
    draft = lab.draft_batch("judgment", judge={"mode": "rate", "answers": {}}, rate=7, answers_per_item=1)
    assert [question["name"] for question in draft["questions"]] == list(RATING)
    preview = lab.api.get(f"batches/{draft['id']}/open/")
    assert (preview["items"], preview["cost"]) == (6, 42)
    examples = lab.api.get(f"batches/{draft['id']}/preview/")["items"]
    assert lab.api.request("GET", examples[0]["media_url"].removeprefix("/api/v1/")).status_code == 200
    assert lab.items("judgment") == []

    assert lab.open(draft["id"])["items"] == 6
    worker = lab.worker()
    items = [claim["item"] for claim in judge_all(worker, draft["id"])]
    shown = {(item["utterance"], *item["candidates"], *item["candidate_actions"]) for item in items}
    assert shown == {(row[0], row[3], row[4]) for row in files.dialogue(3, 2)}
    assert all(item["has_media"] and item["eye"] and item["gaze"] for item in items)
    assert [one.values for one in records(draft["id"])] == [RATING] * 6
    assert owed_to(worker) == 42 and lab.slots(draft["id"])["complete"]
    assert lab.open(draft["id"])["items_added"] == 0


def test_a_search_takes_what_is_rejected_or_filtered_only_if_it_names_a_status(lab):
    import_responses(lab, 5)
    responses = lab.answers("kind=response")
    texts = [response["answer"]["verbal"] for response in responses]
    Reviewer(lab).decide("exclude", [responses[0]["id"], lab.answers("kind=utterance")[1]["id"]])
    proposed = lab.api.post(f"answers/{responses[2]['id']}/rule/", {"field": "verbal"})
    lab.rules(body={"rules": proposed["rules"]})
    assert texts_judged(lab.worker(), judging(lab, "rate", answers={})) == sorted(texts[3:])
    for status, place in (("excluded", 0), ("filtered", 2)):
        assert texts_judged(lab.worker(), judging(lab, "rate", answers={"status": status})) == [texts[place]]


def test_a_verdict_does_not_make_a_live_comparison_pair_its_answers_anew(lab):
    import_responses(lab, 1, responses=3)
    batch = judging(lab, "compare", answers={"live": True})
    Reviewer(lab).decide("exclude", [lab.answers("kind=response")[0]["id"]])
    assert lab.open(batch)["items"] == 1


def test_a_project_of_dialogs_has_its_paraphrases_judged_by_default(lab):
    import_templates(lab)
    write_one(lab)
    for source in ({"answers": {}}, {"release": release_to_test(lab)}):
        assert texts_judged(lab.worker(), judging(lab, "rate", **source)) == sorted(dialogs.GOOD)


def test_a_search_narrows_what_is_judged_and_can_find_utterances(lab):
    import_responses(lab, 3)
    narrow = judging(lab, "rate", answers={"text": "person 1"})
    assert texts_judged(lab.worker(), narrow) == [files.dialogue(3, 1)[1][3]]
    items = [claim["item"] for claim in judge_all(lab.worker(), judging(lab, "rate", answers={"kind": "utterance"}))]
    assert sorted(item["candidates"][0] for item in items) == sorted(row[0] for row in files.dialogue(3, 1))
    assert {(item["judged"], item["utterance"], item["side"]) for item in items} == {("utterance", None, "speaker")}


def test_ready_sets_come_before_the_batchs_own_questions_and_go_with_the_mode(lab):
    why = {"name": "why", "type": "text", "label": "Why?", "required": False}
    draft = lab.draft_batch("judgment", judge={"mode": "rate", "answers": {}, "sets": ["offensive"]}, questions=[why])
    assert [question["name"] for question in draft["questions"]] == ["offensive", "why"]
    changed = lab.api.call("PATCH", f"batches/{draft['id']}/", {"judge": {"mode": "compare", "answers": {}}})
    assert [question["name"] for question in changed["questions"]] == ["why"]
    assert "tie" in changed["instructions"] and "tie" not in draft["instructions"]


def test_a_live_batch_takes_answers_as_they_arrive_until_it_is_full(lab):
    import_responses(lab, 4)
    writing, writer, judge = lab.batch("response", answers_per_item=1), lab.worker(), lab.worker()
    live = judging(lab, "rate", {"max_items": 3}, answers={"batch": writing, "live": True})
    once = judging(lab, "rate", answers={"batch": writing})
    assert judge.claim(live)["reason"] == "try_again_later"
    draft = lab.draft_batch("judgment", judge={"mode": "rate", "answers": {"live": True}}, rate=2)["id"]
    preview = lab.api.get(f"batches/{draft}/open/")
    assert (preview["answers"], preview["upstream_answers"], preview["upstream_cost"]) == (12, 12, 24)
    writer.answer(writing)
    assert texts_judged(judge, live) == said(lab, f"batch={writing}")
    assert not lab.slots(live)["complete"]
    writer.work_through(writing)
    assert len(judge_all(judge, live)) == 2
    assert judge.claim(live)["reason"] == judge.claim(once)["reason"] == "no_work"
    assert lab.slots(live)["complete"]


def test_a_live_search_by_verdict_takes_an_answer_once_it_has_that_verdict(lab):
    import_responses(lab, 2)
    live, answer = judging(lab, "rate", answers={"status": "accepted", "live": True}), lab.answers("kind=response")[0]
    assert lab.slots(live)["wanted"] == 0
    Reviewer(lab).decide("accept", [answer["id"]])
    assert texts_judged(lab.worker(), live) == [answer["answer"]["verbal"]]


def test_a_sample_is_fixed_by_its_seed(lab):
    import_images(lab, range(40))
    batches = [judging(lab, "rate", {"selection": {"sample": 10, "seed": seed}}, answers={}) for seed in (1, 1, 2)]
    drawn = [set(JudgedItem.objects.filter(batch=batch).values_list("key", flat=True)) for batch in batches]
    assert lab.slots(batches[0])["wanted"] == 10 and drawn[0] == drawn[1] != drawn[2]


def test_answers_are_compared_across_batches_and_otherwise_two_by_two(lab):
    import_responses(lab, 2, responses=4)
    alone = judge_all(lab.worker(), judging(lab, "compare", answers={}))
    assert len(alone) == 4 and sorted(text for one in alone for text in one["item"]["candidates"]) == said(lab)

    live = judging(lab, "compare", answers={"live": True}, settings={"max_items": 100})
    writing = lab.batch("response", answers_per_item=1)
    lab.worker().work_through(writing)
    screen_new_answers(lab.project)
    assert lab.slots(live)["wanted"] == 4 + 2
    across = judging(lab, "compare", answers={})
    judge_all(lab.worker(), across)
    assert [sorted(one.systems) for one in records(across)] == [[f"batch:{writing}", "imported"]] * 2


def test_a_releases_split_is_rated_compared_and_selected_from(lab):
    import_responses(lab, 8, responses=2)
    release = release_to_test(lab)
    rows = lab.rows(release, "non_verbal")
    source = {"release": release, "task": "non_verbal"}
    assert texts_judged(lab.worker(), judging(lab, "rate", **source)) == sorted(row["response"] for row in rows)
    assert texts_judged(lab.worker(), judging(lab, "compare", **source)) == sorted(row["response"] for row in rows)
    items = [claim["item"] for claim in judge_all(lab.worker(), judging(lab, "select", **source))]
    asked = sorted((item["utterance"], sorted(item["candidates"])) for item in items)
    assert asked == sorted((row["utterance"], sorted([row["response"], *row["negatives"]])) for row in rows)
    assert {(item["judged"], len(item["candidates"])) for item in items} == {("action", 10)}


def test_a_published_releases_row_numbers_are_not_taken_for_answers(lab):
    import_responses(lab, 2)
    header = "\t".join(["utterance", "image_path", "gf_id", "ground_truth", *(f"negative_{n}" for n in range(1, 10))])
    lines = ["\t".join([f"Line {n}?", f"{n}.jpg", "1", f"True {n}", *(f"False {k}" for k in range(9))]) for n in (1, 2)]
    release = import_selection(lab, {"verbal_test.tsv": "\n".join([header, *lines]).encode()})["release"]
    batch = judging(lab, "select", release=release)
    judge_all(lab.worker(), batch, lambda item: item["candidates"].index(f"True {item['utterance'][5]}"))
    assert [(one.choice == one.right, set(one.answers)) for one in records(batch)] == [(True, {None})] * 2


def test_runs_are_compared_in_pairs_and_identical_outputs_are_ties_that_nobody_is_paid_for(lab):
    import_responses(lab, 12)
    release = release_to_test(lab)
    half_right, wrong = selection_run(lab, release, lambda n: n % 2), selection_run(lab, release, lambda n: 2)
    batch = judging(lab, "compare", runs=[half_right, wrong], human=True)
    judge_all(lab.worker(), batch, lambda item: "tie")
    first, second = f"run:{half_right}", f"run:{wrong}"
    pairs = Counter(frozenset(one.systems) for one in records(batch))
    assert pairs == {frozenset([first, second]): 12, frozenset([second, "human"]): 12, frozenset([first, "human"]): 6}
    ties = list(unasked_ties(Batch.objects.get(pk=batch)))
    assert [(set(tie.systems), tie.choice) for tie in ties] == [({first, "human"}, "tie")] * 6
    assert {one.choice for one in records(batch)} == {"tie"}

    sampled = judging(lab, "compare", {"selection": {"sample": 5}}, runs=[half_right])
    assert lab.slots(sampled)["wanted"] == 5
    chosen = sorted(row["negatives"][1] for row in lab.rows(release))
    assert texts_judged(lab.worker(), judging(lab, "rate", runs=[wrong])) == chosen


def test_a_run_that_is_always_right_leaves_nothing_to_compare(lab):
    import_responses(lab, 3)
    run = selection_run(lab, release_to_test(lab), lambda n: 0)
    opened = lab.open(lab.draft_batch("judgment", judge={"mode": "compare", "runs": [run]})["id"])
    assert opened["items"] == 0 and "nothing to compare" in opened["warnings"][0]


def test_a_dialogs_turns_are_judged_in_order_beside_its_scene(lab):
    lab.import_file("dialogs", *filmed(), text="template")
    _, writer, _ = write_one(lab)
    batch, judge = judging(lab, "rate", answers={"kind": "paraphrase"}), lab.worker()
    assert writer.claim(batch)["lease"] is None
    claims = judge_all(judge, batch)
    assert [claim["item"]["candidates"] for claim in claims] == [[text] for text in dialogs.GOOD]
    item = claims[2]["item"]
    assert (item["history"], item["utterance"]) == (dialogs.GOOD[:1], dialogs.GOOD[1])
    assert item["speakers"] == ["user", "assistant", "assistant"]
    assert item["scene"].pop("id") == lab.items("paraphrase")[0]["id"]
    assert item["scene"] == {"pictures": "video", "fps": 10, "frames": 40, "span": [20, 29], "key_frame": 23}
    paths = ["media/", "files/video", "files/boxes", "files/poses"]
    replies = [judge.api.request("GET", f"leases/{claims[2]['lease']}/{path}") for path in paths]
    assert [reply.status_code for reply in replies] == [200, 200, 404, 404]


def test_two_paraphrases_are_compared_where_they_differ_after_the_dialogs_own_turns(lab):
    import_templates(lab)
    writing, _, _ = write_one(lab, answers_per_item=2)
    lab.worker().answer(writing, {"turns": ANOTHER})
    for source in (
        {"answers": {"batch": writing}},
        {"release": release_to_test(lab), "task": "dialogs"},
    ):
        (claim,) = judge_all(lab.worker(), judging(lab, "compare", **source))
        assert sorted(claim["item"]["candidates"]) == sorted([dialogs.GOOD[3], ANOTHER[3]])
        assert [*claim["item"]["history"], claim["item"]["utterance"]] == dialogs.TEMPLATES[:3]


def test_a_dialog_runs_generated_text_is_compared_with_the_turn_that_followed(lab):
    import_templates(lab)
    _, writer, _ = write_one(lab)
    release = release_to_test(lab)
    run = dialog_run(lab, release, lambda name, number: f"Generated after {number}")
    batch = judging(lab, "compare", runs=[run])
    assert writer.claim(batch)["lease"] is None
    (claim,) = judge_all(lab.worker(), batch)
    assert claim["item"]["utterance"] == dialogs.GOOD[0] and claim["item"]["has_media"]
    assert sorted(claim["item"]["candidates"]) == ["Generated after 0", dialogs.GOOD[1]]
    unparsed = dialog_run(lab, release, lambda name, number: "")
    Run.objects.filter(pk=unparsed).update(recipe="zero-shot")
    assert texts_judged(lab.worker(), judging(lab, "rate", runs=[run, unparsed])) == ["Generated after 0"]
    draft = lab.draft_batch("judgment", judge={"mode": "rate", "release": release, "task": "dialogs"})["id"]
    assert lab.api.get(f"batches/{draft}/open/")["items"] == lab.open(draft)["items"] == 4


@pytest.mark.parametrize(
    ("judge", "named"),
    [
        (None, "mode"),
        ({"mode": ["rate"], "answers": {}}, "mode"),
        ({"mode": "rate"}, "one source"),
        ({"mode": "rate", "answers": {}, "release": 1}, "one source"),
        ({"mode": "rate", "answers": {}, "split": "test"}, "split"),
        ({"mode": "select", "answers": {}}, "release"),
        ({"mode": "rate", "answers": []}, "answers"),
        ({"mode": "rate", "answers": {"stauts": "kept"}}, "stauts"),
        ({"mode": "rate", "answers": {"status": "good"}}, "status"),
        ({"mode": "rate", "answers": {"kind": "gaze"}}, "kind"),
        ({"mode": "rate", "answers": {"batch": 987654}}, "batch"),
        ({"mode": "rate", "answers": {"question": "mood"}}, "questions"),
        ({"mode": "rate", "answers": {"live": "yes"}}, "live"),
        ({"mode": "rate", "answers": {}, "sets": [{}]}, "sets"),
        ({"mode": "compare", "answers": {}, "sets": ["sensible"]}, "sets"),
        ({"mode": "select", "release": 10**30}, "release"),
        ({"mode": "compare", "runs": [{}]}, "runs"),
        ({"mode": "compare", "runs": [987654]}, "no run 987654"),
    ],
)
def test_a_bad_setting_is_refused_by_name(lab, judge, named):
    assert named in lab.draft_batch("judgment", 400, judge=judge)["judge"][0]
    assert not Batch.objects.exists()


def test_settings_that_do_not_suit_the_source_or_the_kind_are_refused(lab):
    import_responses(lab, 3)
    release, rate = release_to_test(lab), {"mode": "rate", "answers": {}}
    run = selection_run(lab, release, lambda n: 1)
    for judge, named in [
        ({"mode": "select", "release": release, "split": "validation"}, "no rows"),
        ({"mode": "select", "release": release, "split": "train"}, "ten candidates"),
        ({"mode": "compare", "runs": [run], "human": False}, "human"),
        ({"mode": "compare", "runs": [run, selection_run(lab, release_to_test(lab), lambda n: 1)]}, "one release"),
    ]:
        assert named in lab.draft_batch("judgment", 400, judge=judge)["judge"][0]
    for judge in ({"mode": "select", "release": release}, {"mode": "compare", "runs": [run]}):
        assert "judge" in lab.another_project().draft_batch("judgment", 400, judge=judge)
    assert "judge" in lab.draft_batch("response", 400, judge=rate)
    assert "items" in lab.draft_batch("judgment", 400, judge=rate, items={"split": "test"})
    assert "allow_own_turns" in lab.draft_batch("judgment", 400, judge=rate, allow_own_turns=True)

    batch = judging(lab, "rate", answers={})
    stored = lab.api.get(f"batches/{batch}/")
    lab.api.call("PATCH", f"batches/{batch}/", {name: stored[name] for name in ("judge", "options")})
    lab.api.call("PATCH", f"batches/{batch}/", {"judge": rate})
    assert "judge" in lab.api.call("PATCH", f"batches/{batch}/", {"judge": rate | {"mode": "compare"}}, 400)
    assert "options" in lab.api.call("PATCH", f"batches/{batch}/", {"options": {"show_picture": False}}, 400)
