from collections import Counter
from dataclasses import replace

import pytest

from simulator.dialogs.agendas import VALUES
from simulator.dialogs.generator import DialogGenerator
from simulator.errors import SimulationError


def with_agendas(domain, folder, text):
    (folder / "agendas.toml").write_text(text)
    return DialogGenerator(replace(domain, folder=folder, layouts=domain.layouts[:1]), 0)


def test_at_least_27_agendas_are_used_evenly_and_ask_for_everything(dialogs):
    agendas = [dialog.record["agenda"] for dialog in dialogs]
    uses = Counter(str(agenda["goals"]) for agenda in agendas)
    assert len(uses) >= 27 and len(set(uses.values())) == 1
    asked = {item for agenda in agendas for goal in agenda["goals"] for item in goal.items()}
    assert asked == {(name, value) for name, values in VALUES.items() for value in values}


def test_a_flows_dialogs_visit_the_same_objects_in_other_words(dialogs):
    same = [dialog.record for dialog in dialogs if dialog.record["flow"] == dialogs[0].record["flow"]]
    assert len(same) == 3
    assert len({tuple(record["targets"]) for record in same}) == 1
    assert len({str(record["turns"]) for record in same}) == 3


def test_a_flow_cannot_have_more_than_five_dialogs(fashion):
    with pytest.raises(SimulationError, match="from 1 to 5"):
        DialogGenerator(fashion, 0, dialogs_per_flow=6)


def test_a_dialog_does_not_depend_on_those_made_before_it(fashion, dialogs):
    simulation = DialogGenerator(fashion, 5)
    simulation.dialog(190)
    again = simulation.dialog(34)
    assert (again.record, again.poses) == (dialogs[34].record, dialogs[34].poses)


def test_a_domain_can_write_its_own_agendas(fashion, tmp_path):
    text = '\ufeffcount = 0\n[agendas]\nshort = [{}]\npair = [{}, { color = "same", position = "close" }]'
    simulation = with_agendas(fashion, tmp_path, text)
    short, pair = simulation.dialog(0), simulation.dialog(1)
    assert [agenda.name for agenda in simulation.agendas] == ["short", "pair"]
    assert len(short.record["targets"]) == 1
    products = {one.id: pair.shop.products[one.product] for one in pair.shop.objects}
    assert len({products[one].color for one in pair.record["targets"]}) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[agendas]\na = [{}, {}, {}, {}]", "a: an agenda is a list of one to three goals"),
        ('[agendas]\na = [{}, { colour = "same" }]', 'goal 2 has "colour", which is not one of color'),
        ('[agendas]\na = [{}, { type = ["same"] }]', "not one of arbitrary, same, alternative"),
        ('[agendas]\na = [{ type = "same" }]', "first goal has nothing before it"),
        ('[agendas]\na = [{}, { position = "come_back_to_1" }]', "only the third goal can come back"),
        ("[[agendas]]\na = 1", "must be one table"),
        ('count = "many"', "count must be a whole number"),
        ("count = ", "agendas.toml: This is not valid TOML"),
    ],
)
def test_a_bad_agenda_is_refused_with_its_cause(fashion, tmp_path, text, cause):
    with pytest.raises(SimulationError, match=cause):
        with_agendas(fashion, tmp_path, text)


def test_a_written_agenda_that_nothing_meets_is_named(fashion, tmp_path):
    with pytest.raises(SimulationError, match="too few products meet trek"):
        with_agendas(replace(fashion, far=500), tmp_path, '[agendas]\ntrek = [{}, { position = "far" }]')
