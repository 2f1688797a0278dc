import pytest

from testkit import dialogs, files
from tests.support.paraphrasing import import_templates
from tests.support.releases import SPLITS, import_images, manifest_of, splits_by_value


def sizes(lab, release, task="verbal"):
    return [manifest_of(lab, release)["tasks"][task]["splits"][split]["rows"] for split in SPLITS]


def test_held_out_sizes_are_met_for_both_tasks_on_the_same_images(lab):
    import_images(lab, range(200), non_verbal_every=4)
    release = lab.release(held_out={"verbal": 60, "non_verbal": 24})
    verbal, non_verbal = splits_by_value(lab, release), splits_by_value(lab, release, "non_verbal")
    assert all(len(splits) == 1 for splits in verbal.values()) and non_verbal.items() <= verbal.items()
    assert all(60 <= rows <= 60 + 24 for rows in sizes(lab, release)[1:])
    assert all(24 <= rows < 36 for rows in sizes(lab, release, "non_verbal")[1:])


def test_a_held_out_size_that_cannot_be_met_fails_with_the_figures(lab):
    import_images(lab, range(10))
    wish = {"project": lab.project, "name": "v1"}
    started = lab.api.post("releases/", wish | {"held_out": {"verbal": 12000}})
    assert "too few rows for 12,000" in lab.wait(started, "failed")["error"]
    for bad in (
        {"held_out": {"dialogs": 5}},
        {"held_out": {"verbal": 0}},
        {"held_out": {"verbal": 3}, "ratios": [1, 0, 0]},
    ):
        assert list(lab.api.post("releases/", wish | bad, 400)) == ["held_out"]


@pytest.mark.deployment
def test_a_child_keeps_its_parents_splits_and_fills_up_with_new_images(lab):
    import_images(lab, range(50))
    parent = lab.release()
    same = lab.release(parent=parent)
    assert manifest_of(lab, same)["files"] == manifest_of(lab, parent)["files"]
    import_images(lab, range(50, 100))
    child, again, orphan = lab.release(parent=parent, seed=9), lab.release(parent=parent, seed=9), lab.release(seed=9)
    assert splits_by_value(lab, parent).items() <= splits_by_value(lab, child).items() and sizes(lab, child) == [
        240,
        30,
        30,
    ]
    assert not splits_by_value(lab, parent).items() <= splits_by_value(lab, orphan).items()
    assert manifest_of(lab, child)["files"] == manifest_of(lab, again)["files"]


def test_a_test_image_that_one_release_leaves_out_returns_to_test(lab):
    import_images(lab, range(20))
    first = lab.release()
    tested = lab.rows(first, splits=["test"])
    ids = [row["id"] for row in tested]
    review = lab.api.post("reviews/", {"project": lab.project, "answers": ids, "verdict": "exclude"})["id"]
    second = lab.release(parent=first, ratios=[1, 0, 0])
    lab.api.post(f"reviews/{review}/undo/")
    assert [row["id"] for row in lab.rows(lab.release(parent=second, ratios=[1, 0, 0]), splits=["test"])] == ids


def test_paths_that_prove_to_be_one_picture_leave_train(lab):
    import_images(lab, range(20))
    parent = lab.release()
    before = splits_by_value(lab, parent)
    twins = [next(image for image in before if before[image] == {split}) for split in ("train", "test")]
    lab.import_file("gazefollow", files.gaze_table(twins), files.zipped(dict.fromkeys(twins, files.picture(1))))
    child = lab.release(parent=parent)
    assert [splits_by_value(lab, child)[image] for image in twins] == [{"test"}] * 2
    assert any("1 image was in several splits" in one for one in manifest_of(lab, child)["warnings"])


def test_a_new_dialog_joins_the_split_of_its_flow(lab):
    def add(numbers):
        lab.import_file("dialogs", dialogs.lines(*(dialogs.dialog(f"d{n}", flow=f"f{n % 30}") for n in numbers)))

    add(range(20))
    parent = lab.release()
    add(range(20, 60))
    flows = splits_by_value(lab, lab.release(parent=parent, seed=5), "dialogs", "flow")
    assert splits_by_value(lab, parent, "dialogs", "flow").items() <= flows.items() and all(
        len(one) == 1 for one in flows.values()
    )


def test_a_parent_must_be_a_frozen_release_of_the_project(lab):
    other = lab.another_project()
    import_images(other, range(3))
    foreign, unfrozen = other.release(), lab.api.post("releases/", {"project": lab.project, "name": "v0"})["id"]
    for parent in (foreign, unfrozen, 10**6):
        assert list(lab.api.post("releases/", {"project": lab.project, "name": "v1", "parent": parent}, 400)) == [
            "parent"
        ]


def test_disjoint_workers_cost_rows_and_the_release_says_how_many(lab):
    lab.import_dialogue([(f"Line {n}?", f"{n}.jpg", "1", "", "") for n in range(40)])
    batch, workers = lab.batch("response", answers_per_item=3), lab.workers(9)
    for _ in range(14):
        for worker in workers:
            if worker.claim(batch)["lease"]:
                worker.answer(batch)
    whole, apart = lab.release(), lab.release(worker_disjoint=True)
    for key in ("worker", "image"):
        assert {len(splits) for splits in splits_by_value(lab, apart, key=key).values()} == {1}
    lost = sum(len(lab.rows(whole, task)) - len(lab.rows(apart, task)) for task in ("verbal", "non_verbal"))
    manifest = manifest_of(lab, apart)
    assert min(sizes(lab, apart)) > 0 and 0 < lost < 160 and manifest["worker_disjoint"] == {"rows_lost": lost}
    assert f"Keeping the splits' workers apart cost {lost} rows." in manifest["warnings"]
    child = lab.release(worker_disjoint=True, parent=apart, seed=3)
    assert splits_by_value(lab, apart, key="worker").items() <= splits_by_value(lab, child, key="worker").items()


def test_writers_of_dialogs_can_be_kept_apart_too(lab):
    import_templates(lab, 12)
    batch = lab.batch("paraphrase")
    for worker in lab.workers(4) * 3:
        worker.answer(batch, {"turns": dialogs.GOOD})
    writers = splits_by_value(lab, lab.release(worker_disjoint=True), "dialogs", "worker")
    assert {len(splits) for splits in writers.values()} == {1} and set().union(*writers.values()) == set(SPLITS)
