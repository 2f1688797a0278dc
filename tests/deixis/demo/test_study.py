from collections import Counter

from deixis.demo.study import ANSWERS_BY_TURN, ensure_study
from projects.models import Project


def test_the_study_is_made_once_and_releases_generated_dialogues_under_two_conditions(lab, owner):
    ensure_study(owner)
    ensure_study(owner)
    lab.project = Project.objects.exclude(pk=lab.project).get().pk
    rows = lab.rows(lab.release())
    assert Counter((row["condition"], len(row["history"])) for row in rows) == {
        (condition, depth): count
        for condition in ("gaze line", "no gaze line")
        for depth, count in enumerate(ANSWERS_BY_TURN)
    }
    assert {row["origin"] for row in rows} == {"generated"}
    assert {(row["fields"]["visible"], row["fields"]["referent"] is None) for row in rows} == {
        ("Yes", False),
        ("No", True),
    }
    assert all(row["source_id"].startswith("scene-") and row["metadata"]["thing"] for row in rows)
