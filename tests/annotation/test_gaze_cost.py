from crowd.work.screening import screen_all_projects


def test_a_merged_photograph_with_a_held_mark_is_costed_once(lab):
    lab.import_photos(1)
    marks = lab.batch("gaze")
    follower = lab.batch(follows=marks, rate=10)
    for worker, target in zip(lab.workers(3), (0.8, 0.8, 0.2), strict=True):
        worker.answer(marks, {"eye": [0.5, 0.5], "gaze": [target, target]})
    screen_all_projects()
    assert len(lab.answers("status=held")) == 1
    assert lab.api.get(f"batches/{follower}/dashboard/")["cost"] == {"so_far": 0, "to_finish": 10, "upstream": 0}
