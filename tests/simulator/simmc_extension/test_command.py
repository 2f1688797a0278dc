import json
from importlib.resources import files

import jsonschema
import pytest

from deixis.standalone_commands.simulate import extend_command
from formats.simmc.dialogs import read_dialogs
from simulator.errors import SimulationError
from simulator.output import dialog_line, write_dialogs
from simulator.pipeline.writer import write_dialog
from simulator.simmc_extension.extend import Extension, extend_dialog
from simulator.verification.verify import verify
from tests.simulator.simmc_extension import unity
from tests.support.samples import sample

pytestmark = pytest.mark.renderer

DIALOGS = [
    unity.dialog(1),
    unity.dialog(2, {"0": "m_shop_0"}),
    unity.dialog(3, {"0": "m_shop_0", "2": "m_shop_1"}),
    unity.dialog(4, {"0": "m_shop_0", "1": "elsewhere"}),
    unity.dialog(5, objects=(11, 99)),
    unity.dialog(6, objects=()),
    unity.dialog("../7"),
    unity.dialog(8, {"0": "m_shop_0", "1": "m_attic"}),
    unity.dialog(9, {"0": "m_shop_1", "1": "m_shop_0"}, objects=(40, 21)),
]


def arguments(folder, dialogs, *more):
    (folder / "dials.json").write_text(json.dumps({"dialogue_data": dialogs}))
    named = {"--scenes": "scenes", "--catalogue": "catalogue.json", "--out": "out"}
    paths = [f"{option}={folder / name}" for option, name in named.items()]
    return [str(folder / "dials.json"), *paths, "--processes=1", *more]


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simmc")
    unity.write_shop(folder)
    # Its camera is far from the other, which shows only once the shop is being built.
    (folder / "scenes/m_attic_scene.json").write_bytes((folder / "scenes/m_shop_1_scene.json").read_bytes())
    camera = json.loads((folder / "scenes/m_shop_1_bbox.json").read_bytes())
    camera["Items"][0]["position"][2] = 900
    (folder / "scenes/m_attic_bbox.json").write_text(json.dumps(camera))
    assert extend_command(arguments(folder, DIALOGS, "--no-video")) == 0
    return folder


def test_real_turns_are_kept_exactly_round_a_guided_walk(folder):
    dialog = lines(folder / "out/dialogs.jsonl")[0]
    [walk], turns = dialog["walks"], dialog["turns"]
    assert (walk["guided"], walk["turns"], walk["target"]) == (True, [2, len(turns) - 3], 31)
    source = read_dialogs((folder / "dials.json").read_bytes()).dialogs[0]
    for kept, real in zip(turns[:2] + turns[-2:], source["turns"], strict=True):
        assert kept == kept | real | {"frames": kept["frames"]}
        assert "template" not in kept
    assert dialog["simmc"] == source["simmc"]
    poses = json.loads((folder / "out" / dialog["media"]["poses"]).read_bytes())["poses"]
    assert [poses[turn["key_frame"]][2:] for turn in (turns[0], turns[-1])] == [[2, -10, -7], [2, -172, -12]]


def test_the_folder_passes_the_schema_and_the_checker(folder):
    schema = json.loads((files("formats") / "dialog.schema.json").read_bytes())
    for dialog in lines(folder / "out/dialogs.jsonl") + read_dialogs((folder / "dials.json").read_bytes()).dialogs:
        jsonschema.Draft202012Validator(schema).validate(dialog)
    findings = verify(folder / "out")
    assert (findings.dialogs, findings.violations) == (2, [])


def test_each_dialog_that_is_left_out_has_its_cause(folder):
    assert {skip["id"]: skip["kind"] for skip in lines(folder / "out/skipped.jsonl")} == {
        "2": "one scene",
        "3": "no turn in the second scene",
        "4": "scene missing",
        "5": "object missing",
        "6": "dialog unreadable",
        "../7": "dialog unreadable",
        "8": "scenes disagree",
    }


def test_a_dialog_depends_only_on_its_files_and_the_seed(folder):
    batch = Extension(folder / "dials.json", folder / "scenes", [folder / "catalogue.json"])
    same, other = (
        extend_dialog(batch.dialogs[-1], batch.scenes, batch.catalogue, seed).record["turns"] for seed in (0, 1)
    )
    assert other != json.loads(json.dumps(same)) == lines(folder / "out/dialogs.jsonl")[-1]["turns"]


def test_a_limit_takes_the_first_dialogs_that_have_what_they_need(folder):
    batch = Extension(folder / "dials.json", folder / "scenes", [folder / "catalogue.json"], limit=2)
    assert [dialog["id"] for dialog in batch.dialogs] == ["1", "8"]


def test_a_twin_scene_shows_objects_but_cannot_say_which_are_meant(tmp_path):
    unity.write_shop(tmp_path)
    (tmp_path / "scenes/m_shop_1_scene.json").rename(tmp_path / "scenes/shop_1_scene.json")
    arguments(tmp_path, [unity.dialog(1, objects=(11, 31)), unity.dialog(2, objects=(11, 12))])
    batch = Extension(tmp_path / "dials.json", tmp_path / "scenes", [tmp_path / "catalogue.json"])
    assert ([skip[:2] for skip in batch.skips], len(batch.dialogs)) == ([("1", "scene missing")], 1)


def test_the_wrong_catalogue_is_named_and_nothing_is_written(tmp_path, capsys):
    unity.write_shop(tmp_path)
    (tmp_path / "catalogue.json").write_text('{"Rugs/1": {"type": "AreaRug", "color": "red"}}')
    with pytest.raises(SimulationError, match=r"No dialog .* \(product missing: 1\)"):
        extend_command(arguments(tmp_path, DIALOGS[:1]))
    assert capsys.readouterr().err == "dialog 1: No catalogue has Prefabs/10, which is in m_shop_0.\n"
    assert not (tmp_path / "out").exists()


def test_real_dialogs_are_extended_without_a_violation(tmp_path):
    data = sample("simmc2")
    catalogues = sorted(data.glob("*_prefab_metadata_all.json"))
    batch = Extension(data / "simmc2_dials_dstc10_dev.json", data / "scenes", catalogues, limit=2)
    extended = [extend_dialog(dialog, batch.scenes, batch.catalogue, 0) for dialog in batch.dialogs]
    write_dialogs(tmp_path, [dialog_line(write_dialog(tmp_path, one)) for one in extended])
    findings = verify(tmp_path)
    assert (findings.dialogs, findings.violations) == (2, [])
