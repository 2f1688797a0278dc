"""From one request to Table 5, SIMMC's files and the results page."""

import csv
import json
from importlib import import_module

import pytest
from django.apps import apps

from deixis.standalone_commands import score
from modeling.models import Run
from tests.modeling.learn.test_dialog_models import SMALL, small_parts
from tests.modeling.runs import finished
from tests.modeling.toy_dialogs import toy_release
from tests.support.console import signed_in

pytestmark = pytest.mark.torch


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
    assert "revision 741e6d3" in admin.get(f"{base}{runs[0]['id']}/").text
