import random
import re
from dataclasses import replace
from itertools import groupby

import pytest

from simulator.dialogs.generator import DialogGenerator
from simulator.dialogs.phrase_builder import PhraseBuilder
from simulator.dialogs.templates import PLACEHOLDER, Phrase, fill_template, load_templates
from simulator.errors import SimulationError

TABLE_7 = """UNKNOWN BROWSE REFINE_SEARCH GET_SIMILAR GET_INFO COMPARE ADD_TO_CART ALTERNATE_SEARCH COMPLEMENTARY_SEARCH
GLOBAL_GET_SIMILAR GLOBAL_REFINE_SEARCH GLOBAL_ALTERNATE_SEARCH GLOBAL_COMPLEMENTARY_SEARCH ACTION"""
TABLE_8 = """GET REFINE COMPLEMENTARY ALTERNATE PREFER DISPREFER COMPARE ADD_TO_CART DISAMBIGUATE DIRECTION_STRAIGHT
DIRECTION_TURN DIRECTION_TURN_AROUND PRE_CONDITION POST_CONDITION SPATIAL_RELATIONS REMEDIAL_TURN REMEDIAL_STRAIGHT"""


@pytest.fixture
def turns(dialogs):
    return [turn for dialog in dialogs for turn in dialog.record["turns"]]


def test_every_goal_act_and_activity_of_the_paper_occurs(turns):
    assert {turn["goal"] for turn in turns} == set(TABLE_7.split())
    acts, activities = map(set, zip(*(turn["act"].split(":") for turn in turns), strict=True))
    assert acts == {"INFORM", "REQUEST", "CONFIRM", "ASK", "CONDITION"}
    assert activities == {*TABLE_8.split(), "LOCATE", "VISIBLE"}


def test_every_kind_of_reference_occurs(turns):
    mentions = [mention for turn in turns for mention in turn["mentions"]]
    assert {mention["kind"] for mention in mentions} == {"view", "promised", "time", "stock", "context"}
    assert any(mention.get("ambiguous") for mention in mentions)
    occasions = {fact["value"] for turn in turns for fact in turn["facts"] if fact["name"] == "when"}
    assert occasions == {"seen", "entrance", "discussed", "cart"}


def test_every_dialog_has_a_walk_between_two_static_phases(dialogs):
    for dialog in dialogs:
        phases = " ".join(phase for phase, _ in groupby(turn["phase"] for turn in dialog.record["turns"]))
        assert "static active static" in phases


def test_each_situation_has_several_templates_with_the_same_gaps(tmp_path):
    for name, choices in load_templates(tmp_path).items():
        assert len({tuple(sorted(PLACEHOLDER.findall(template))) for template in choices.templates}) == 1, name
        assert len(choices.templates) >= 3 or choices.table == ("phrases",), name


def test_no_preposition_or_adverb_follows_a_reference(tmp_path):
    """It would be read as part of "the lamp I saw when I came in"."""
    stranded = re.compile(r"\{(object|objects|first|second|here|ahead)\} (in|on|to|for|from|out|now|instead)\b")
    templates = [one for choices in load_templates(tmp_path).values() for one in choices.templates]
    assert not list(filter(stranded.search, templates))


@pytest.mark.parametrize(
    ("size", "thing", "details"),
    [
        ("king", "hat in the king size", {"is the king size", "comes in the king size"}),
        ("XXL", "hat in size XXL", {"is a size XXL", "comes in size XXL"}),
        ("10", "hat in size 10", {"is a size 10", "comes in size 10"}),
    ],
)
def test_a_size_is_said_as_a_word_or_as_a_code(fashion, tmp_path, size, thing, details):
    builder = PhraseBuilder(fashion, load_templates(tmp_path), random.Random(0))
    assert builder.noun_phrase({"type": "hat", "size": size}).text == thing
    assert {builder.details({"size": size}, 1).text for _ in range(20)} == details


def test_a_domains_own_wording_of_sizes_holds_for_named_ones(fashion, tmp_path):
    (tmp_path / "templates.toml").write_text('[phrases]\nwith_size = ["sized {value}"]')
    builder = PhraseBuilder(fashion, load_templates(tmp_path), random.Random(0))
    assert builder.noun_phrase({"type": "hat", "size": "king"}).text == "hat sized king"


def test_a_comma_ends_a_listed_thing_that_is_placed_by_another(fashion, tmp_path):
    builder = PhraseBuilder(fashion, load_templates(tmp_path), random.Random(0))
    placed = Phrase("the hat above ") + Phrase("the coat").with_mention(2, "view", anchor=True)
    assert builder.join_list([placed, Phrase("the scarf")]).text == "the hat above the coat, and the scarf"
    assert builder.join_list([Phrase("the scarf"), placed]).text == "the scarf and the hat above the coat"


def test_spans_survive_filling_and_a_catalogues_braces_stay_text():
    brand = (Phrase("ßy ") + Phrase("{asked} 😀").with_fact("brand", "{asked} 😀", 4)).with_mention(4, "stock")
    said, placeholders = fill_template(
        "Well. {object} is {asked}.", {"object": brand, "asked": Phrase("x")}, sentence=True
    )
    assert said.text == "Well. ßy {asked} 😀 is x."
    assert [said.text[slice(*one["span"])] for one in (*placeholders, *said.facts)] == [
        "ßy {asked} 😀",
        "x",
        "{asked} 😀",
    ]


def test_a_domain_replaces_the_lists_that_it_names(fashion, tmp_path):
    (tmp_path / "templates.toml").write_text('[user."REQUEST:GET"]\nbrowse = ["Ahoy! {filter}?"]')
    simulation = DialogGenerator(replace(fashion, folder=tmp_path, layouts=fashion.layouts[:1]), 0)
    browsing = next(turn for turn in simulation.dialog(0).record["turns"] if turn["goal"] == "BROWSE")
    assert browsing["template"] == "Ahoy! {filter}?"
    assert browsing["text"].startswith("Ahoy! A")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[user."REQUEST:GET"]\nbrowze = ["{filter}"]', "browze: no list has this name. Did you mean browse?"),
        ('browse = ["{filter}"]', r'belongs under \[user."REQUEST:GET"\]'),
        ('[user."REQUEST:GET"]\nbrowse = ["Hello"]', "must have {filter}, once each"),
        ('[user."REQUEST:GET"]\nbrowse = ["{filter} {filter.x}"]', "no other braces"),
        ('[user."REQUEST:GET"]\nbrowse = "{filter}"', "must be a list"),
        ('[phrases]\npronoun = [" "]', "a text is empty"),
    ],
)
def test_a_bad_template_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "templates.toml").write_text(text)
    with pytest.raises(SimulationError, match=cause):
        load_templates(tmp_path)
