import random
from collections import defaultdict

import pytest

from crowd.filters.defaults import default_rules
from crowd.filters.rules import Matcher
from deixis.demo.answers import LANGUAGES, generate_response, generate_utterance
from deixis.demo.drawing import COLOURS, THINGS
from deixis.demo.pictures import GARMENTS, DemoPicture, draw_picture
from simulator.domains.loading import load_domain

SUBJECTS = [DemoPicture(b"", (0, 0), (1, 1), thing, colour) for thing in (*THINGS, *GARMENTS) for colour in COLOURS]


@pytest.fixture(scope="module", params=LANGUAGES)
def language(request):
    return request.param


@pytest.fixture(scope="module")
def exchanges(language):
    rng = random.Random(0)
    return [
        (scene.thing, generate_utterance(scene, language, rng), *generate_response(scene, language, rng))
        for scene in SUBJECTS
        for _ in range(75)
    ]


def test_no_line_is_hit_by_the_default_rules(language, exchanges):
    matcher = Matcher(default_rules(language))
    lines = {pair for _, *texts in exchanges for pair in zip(("text", "verbal", "non_verbal"), texts, strict=True)}
    assert [text for field, text in lines if text is not None and matcher.hits(field, text)] == []


def test_lines_are_in_the_language_asked_for(language, exchanges):
    assert {text.isascii() for _, *texts in exchanges for text in texts if text} == {language == "en"}


def test_about_a_fifth_of_responses_have_no_action(exchanges):
    assert sum(action is None for *_, action in exchanges) / len(exchanges) == pytest.approx(0.2, abs=0.02)


def test_most_utterances_tell_which_thing_is_meant(exchanges):
    meanings = defaultdict(set)
    for thing, said, *_ in exchanges:
        meanings[said].add(thing)
    assert sum(len(meanings[said]) == 1 for _, said, *_ in exchanges) / len(exchanges) > 0.85


def test_ten_scenes_give_enough_different_responses_for_negatives(language):
    rng = random.Random(0)
    answers = [generate_response(scene, language, rng) for scene in map(draw_picture, range(10)) for _ in range(5)]
    assert len({verbal for verbal, _ in answers}) > 25
    assert len({action for _, action in answers if action}) > 25


def test_every_garment_in_the_catalogue_has_lines_with_its_colour(language):
    rng = random.Random(0)
    for product in load_domain("fashion").products:
        if product.type in GARMENTS:
            scene = DemoPicture(b"", (0, 0), (1, 1), product.type, product.color.partition(",")[0])
            assert "{" not in generate_utterance(scene, language, rng)


def test_an_unknown_language_is_named():
    with pytest.raises(ValueError, match="'fr'"):
        generate_utterance(SUBJECTS[0], "fr", random.Random(0))
