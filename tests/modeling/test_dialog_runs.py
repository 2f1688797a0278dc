"""From one request to Table 5, SIMMC's files and the results page."""

import csv
import json
from importlib import import_module

import pytest
from django.apps import apps

from deixis.standalone_commands import score
from modeling.models import Run
from tests.modeling.test_dialog_models import SMALL, small_parts
from tests.modeling.test_results import finished
from tests.modeling.toy_dialogs import toy_release
from tests.support.console import signed_in


def test_one_request_gives_table_5_and_files_that_score_the_same(lab, models, in_process, tmp_path, capsys):
    small_parts(models)
    release = toy_release(lab, 12)
    grid = lab.api.post("grids/", {"release": release, "settings": {**SMALL, "epochs": 1, "video.minutes": 1e-6}}, 202)
    runs = [finished(lab, run) for run in grid["runs"]]
    sheet = list(csv.DictReader(lab.api.request("GET", f"grids/{grid['id']}/table.csv").text.splitlines()))
    assert [row["encoders"] for row in sheet][:5] == [
        "Label distribution",
        "Last mentioned",
        "MM-DST",
        "MM-DST (predicted descriptions)",
        "Video",
    ]
    assert [row["inputs"] for row in sheet[2:4]] == [
        "catalogue attributes, text, true boxes",
        "pixels, text, true boxes",
    ]
    assert [bool(row["bleu"]) for row in sheet] == [False, False, True, True, True, False, False]
    latex = lab.api.request("GET", f"grids/{grid['id']}/table.tex").text
    assert "{lrrrrrr}\n\\toprule\nModel & Slot F1 & Intent F1 & Joint & Coref F1 & Failure F1 & BLEU" in latex

    def scored(task, run, name):
        for file, path in (
            ("true", f"releases/{release}/files/simmc/test.json"),
            ("made", f"runs/{run['id']}/files/{name}"),
        ):
            (tmp_path / file).write_bytes(lab.api.request("GET", path).content)
        capsys.readouterr()
        assert score.score_command([task, str(tmp_path / "true"), str(tmp_path / "made")]) == 0
        printed = capsys.readouterr()
        assert not printed.err
        return json.loads(printed.out)

    for task, run, name in (("dst", runs[5], "simmc_states.json"), ("bleu", runs[4], "simmc_responses.json")):
        metrics = scored(task, run, name)
        assert metrics == pytest.approx({name: run["metrics"][name] for name in metrics})
    again = finished(lab, lab.api.post(f"runs/{runs[6]['id']}/evaluate/", {"release": release}))
    assert (again["metrics"], again["warnings"]) == (runs[6]["metrics"], runs[6]["warnings"])
    assert {"act_f1", "slot_f1"} <= set(runs[0]["at_chance"]) and "act_f1" in sheet[0]["at_chance"]
    for run in Run.objects.all():
        del run.details["at_chance"]
        run.save()
    import_module("modeling.migrations.0004_complete_stored_runs").record_at_chance(apps, None)
    assert [one["at_chance"] for one in lab.api.get(f"grids/{grid['id']}/")["runs"]] == [
        one["at_chance"] for one in runs
    ]

    admin, base = signed_in("owner"), f"/console/projects/{lab.project}/runs/"
    paths = ["", f"grids/{grid['id']}/", f"compare/?runs={runs[0]['id']},{runs[5]['id']}"]
    paths += [f"{run['id']}/{page}" for run in runs for page in ("", "dialogs/?page=2")]
    assert {admin.get(base + path).status_code for path in paths} == {200}
    assert "Video: Training used up its minutes" in admin.get(base + paths[1]).text


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"recipe": "paper"}, "mm-dst"),
        ({"settings": {"inputs": "U"}}, "no such setting"),
        ({"settings": {"motion": "gps"}}, "poses"),
    ],
)
def test_a_bad_request_is_refused_before_queuing(lab, given, cause):
    reasons = lab.api.post("runs/", {"release": toy_release(lab, 4), "task": "dialogs", **given}, 400)
    assert cause in reasons[next(iter(given))][0]


def test_a_grids_setting_can_name_its_recipe(lab):
    settings = {"video.minutes": 9, "minutes": 2, "mm-dst.learning_rate": 0.001}
    grid = lab.api.post("grids/", {"release": toy_release(lab, 4), "settings": settings}, 202)
    chosen = {(run["recipe"], run["settings"]["minutes"], run["settings"]["learning_rate"]) for run in grid["runs"][2:]}
    assert chosen == {("mm-dst", 2, 0.001), ("video", 9, 0.00001), ("fast", 2, 0.0001)}
    assert grid["settings"] == settings


def test_a_grid_with_a_bad_setting_for_one_recipe_queues_nothing(lab):
    release = toy_release(lab, 4)
    causes = {"violet.minutes": "mm-dst, video, fast", "fast.descriptions": "grid chooses", "video.minuts": "no such"}
    for name, cause in causes.items():
        [reason] = lab.api.post("grids/", {"release": release, "settings": {name: 1}}, 400)["settings"]
        assert cause in reason
    assert lab.api.get("runs/")["count"] == 0
