import json
from importlib.resources import files

import pytest
from jsonschema import Draft202012Validator

from deixis.standalone_commands import read
from simulator.dialogs.generator import DialogGenerator
from simulator.domains.loading import load_domain
from simulator.pipeline.writer import write_dialog
from tests.support.samples import sample

SCHEMA = json.loads((files("formats") / "dialog.schema.json").read_bytes())
VALIDATOR = Draft202012Validator(SCHEMA)


def test_it_is_a_schema():
    Draft202012Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("domain", ["fashion", "furniture"])
def test_simulated_dialogs_fit_and_have_no_undocumented_field(tmp_path, domain):
    dialog = json.loads(json.dumps(write_dialog(tmp_path, DialogGenerator(load_domain(domain), seed=1).dialog(0))))
    VALIDATOR.validate(dialog)
    parts = {"turn": dialog["turns"], "walk": dialog["walks"], "agenda": [dialog["agenda"]]}
    for name in ("mention", "fact", "placeholder"):
        parts[name] = [one for turn in dialog["turns"] for one in turn[f"{name}s"]]
    assert set(dialog) <= set(SCHEMA["properties"])
    for name, found in parts.items():
        assert set().union(*found) <= set(SCHEMA["$defs"][name]["properties"])


def test_real_simmc_dialogs_fit(capsys):
    assert read.read_command(["simmc", str(sample("simmc2/simmc2.1_dials_dstc11_mini.json"))]) == 0
    dialogs = capsys.readouterr().out.splitlines()
    assert len(dialogs) == 10
    for line in dialogs:
        VALIDATOR.validate(json.loads(line))


def test_only_the_public_shape_is_required():
    turn = {"speaker": "user", "text": "Hi", "act": "ASK:GET", "slots": {}, "request_slots": [], "objects": []}
    turn |= {"phase": "static", "frames": [0, 0]}
    dialog = {"id": "1", "domain": "fashion", "flow": "1"}
    assert VALIDATOR.is_valid(dialog | {"turns": [turn]})
    for name in turn:
        assert not VALIDATOR.is_valid(dialog | {"turns": [{key: turn[key] for key in turn if key != name}]})
    assert not VALIDATOR.is_valid(dialog | {"turns": [turn | {"frames": [0]}]})
