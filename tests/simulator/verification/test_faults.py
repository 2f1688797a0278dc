import pytest

from simulator.verification.report import RULES
from tests.simulator.verification.faults import FAULTS, reword

pytestmark = pytest.mark.renderer

# They are planted in files, by test_command.py.
FOLDER_RULES = {"flow", "video"}


@pytest.mark.parametrize(
    ("domain", "index"), [("fashion", 0), ("fashion", 1), ("fashion", 3), ("furniture", 0), ("furniture", 1)]
)
def test_generated_dialogs_are_true(specimens, domain, index):
    report = specimens.check(specimens.case(index, domain))
    assert list(map(str, report.violations)) == []
    assert all(report.checked[rule] for rule in ("visible", "reference", "attribute", "wording", "clearance"))


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(specimens, name):
    fault, rule = FAULTS[name]
    case, turn = specimens.spoil(fault)
    assert (turn, rule) in {(one.turn, one.rule) for one in specimens.check(case).violations}


def test_every_rule_has_a_planted_fault():
    assert {rule for _, rule in FAULTS.values()} | FOLDER_RULES == set(RULES)


def test_what_people_wrote_is_left_alone(specimens):
    case = specimens.case(0)
    del case.dialog["agenda"], case.dialog["targets"]
    last = case.turns[-1]
    del last["template"], last["placeholders"]
    last.update(text="All right, the red one for $5.", mentions=[], facts=[], objects=[3])
    assert specimens.check(case).violations == []


def test_a_type_may_have_a_noun_of_its_own(specimens):
    case = specimens.case(0)
    types = [(turn, fact) for turn in case.turns for fact in turn["facts"] if fact["name"] == "type"]
    case.dialog["nouns"] = {fact["value"]: f"fine {fact['value']}" for _, fact in types}
    for turn, fact in types[1:]:
        reword(turn, fact, f"fine {fact['value']}")
    assert [one.rule for one in specimens.check(case).violations] == ["wording"]
