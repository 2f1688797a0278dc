import cProfile
import pstats
import random
from itertools import product

import pytest

from paraphrase.checking.checker import Checker
from paraphrase.checking.distance import changed_spans, common_words, distance
from testkit.paper_paraphrases import PAPER, read_table_3
from tests.support.samples import sample

PRODUCTS = {
    1: {
        "type": "hat",
        "color": "blue",
        "pattern": "striped",
        "brand": "Alder Row",
        "size": "XL",
        "price": 124.5,
        "rating": 4.5,
    },
    2: {"type": "trousers", "color": "grey", "brand": "Dunmarrow", "price": 30},
}
PRICE = "The blue hat costs $124.50.", {"Object ID: 1": {"price": 124.5}}, [1]
SIZE = "The blue hat is size XL.", {"Object ID: 1": {"size": "XL"}}, [1]
RATING = "It has a rating of 4.5.", {"Object ID: 1": {"customerReview": 4.5}}, [1]
BRAND = "The blue hat is made by Alder Row.", {"Object ID: 1": {"brand": "Alder Row"}}, [1]
BOTH = (
    "The blue hat costs $124.50 and the grey trousers cost $30.",
    {"Object ID: 1": {"price": 124.5}, "Object ID: 2": {"price": 30}},
    [1, 2],
)
LOOK = "Take a look at the grey trousers.", {}, [2]
RELATION = "Take a look at the blue hat to the left of the grey trousers.", {}, [1, 2]
ABOVE = "Take a look at the blue hat above the grey trousers.", {}, [1, 2]
WALK = "Turn left and walk 3 metres.", {}, []
TWO = {"Object ID: 1": {"price": 124.5}, "Object ID: 2": {"price": 30}}
LISTED = "The blue hat and the grey trousers cost $124.50 and $30.", TWO, [1, 2]
NUMBERED = "The first is $124.50 and the second is $30.", TWO, [1, 2]
UNLABELLED = "The one on the left costs $50 and the one on the right costs $25.", {}, []
SAME = "The blue hat costs $50 and the grey trousers cost $50.", {}, [1, 2]
THREE = "The hat is $10, the coat is $20 and the skirt is $45.", {}, []
RATINGS = (
    "The blue hat is rated 4.5 and the grey trousers are rated 3.1.",
    {"Object ID: 1": {"customerReview": 4.5}, "Object ID: 2": {"customerReview": 3.1}},
    [1, 2],
)
SIZES = (
    "The blue hat is size XL and the grey trousers are size M.",
    {"Object ID: 1": {"size": "XL"}, "Object ID: 2": {"size": "M"}},
    [1, 2],
)
JACKETS = "The red jacket is $80 and the blue jacket is $25.", {}, []
STEPS = "Turn left and walk 3 metres. Turn right and walk 5 metres.", {}, []
UNSAID = "Here is what we have.", {"type": "hat", "color": "blue", "Object ID: 1": {"price": 124.5}}, [1]


def codes(case, text, english=True):
    template, slots, objects = case
    turn = {"speaker": "assistant", "text": template, "slots": slots, "objects": objects}
    return [finding.code for finding in Checker([turn], PRODUCTS, english=english).check(0, text)]


@pytest.mark.parametrize(
    ("case", "text"),
    [
        (PRICE, "That navy cap will set you back 124.5 dollars."),
        (PRICE, "It's a hundred and twenty-four dollars and fifty cents."),
        (PRICE, "It is yours for one twenty-four fifty."),
        (PRICE, "It comes to ＄１２４．５０ in all."),
        *(
            (PRICE, f"It is {said}.")
            for said in ("124 fifty", "124,5", "less than $125", "125-ish", "124 dollars and fifty")
        ),
        *((RATING, f"It gets {said}.") for said in ("4 1/2 stars", "four stars and a half", "4,5")),
        (SIZE, "It comes in extra large."),
        (SIZE, "It is an X-L, like in the 1990s in the U.S."),
        (WALK, "Drift to the left for 300 cm."),
        (RATING, "Shoppers give it four and a half stars out of five."),
        (BRAND, "That one is from alder rowe."),
        (LOOK, "How do those gray pants strike you?"),
        (LOOK, "How do these strike you?"),
        (RELATION, "See the gray pants? On their left is a blue cap."),
        (RELATION, "How about the blue hat with the grey trousers on its right?"),
        (ABOVE, "The grey slacks hang right under a blue hat, which you may like."),
        (WALK, "Hang a left, then keep going for about ten feet."),
        (WALK, "Right, so take a left and go three meters."),
        (UNSAID, "Have a browse through these."),
    ],
)
def test_a_faithful_paraphrase_passes(case, text):
    assert codes(case, text) == []


@pytest.mark.parametrize(
    ("case", "text", "code"),
    [
        (LOOK, " … ", "empty"),
        (LOOK, "How about {object}?", "leftover"),
        (LOOK, "How about [OID:2]?", "leftover"),
        (LOOK, "How about object 2?", "leftover"),
        (LOOK, "How about #2?", "leftover"),
        (PRICE, f"It is ${'9' * 400}.", "changed"),
        (PRICE, "That blue hat is only $142.50.", "changed"),
        (PRICE, "That blue hat is ninety dollars.", "changed"),
        (SIZE, "That blue hat comes in a medium.", "changed"),
        (RATING, "Shoppers give it 3.5 stars.", "changed"),
        (PRICE, "That blue hat is a real bargain.", "dropped"),
        (WALK, "Just keep going for three metres.", "dropped"),
        (BRAND, "That blue hat is a Dunmarrow piece.", "contradicted"),
        (BOTH, "For the blue hat it is $30, and for the grey trousers $124.50.", "contradicted"),
        (LOOK, "How do those green trousers strike you?", "contradicted"),
        (LOOK, "How does that grey skirt strike you?", "contradicted"),
        (RELATION, "How about the blue hat with the grey trousers on its left?", "contradicted"),
        (ABOVE, "How about the blue hat beneath the grey trousers?", "contradicted"),
        (WALK, "Hang a right, then keep going for three metres.", "contradicted"),
        (LOOK, "take a look at the grey trousers!", "barely_changed"),
    ],
)
def test_a_fault_is_found(case, text, code):
    assert codes(case, text) == [code]


@pytest.mark.parametrize(
    ("case", "text"),
    [
        (BOTH, "Those grey pants are $30, and you'd pay $124.50 for the blue hat."),
        (BOTH, "It's $30 for the grey trousers or $124.50 for the blue hat."),
        (BOTH, "That blue hat, unlike the $30 grey trousers, runs to $124.50."),
        (BOTH, "Of the blue hat and grey trousers, the trousers go for $30 and the hat for $124.50."),
        (BOTH, "Blue hat: $124.50, grey trousers: $30, so $154.50 together."),
        (LISTED, "The grey pants and the blue cap go for $30 and $124.50 respectively."),
        (NUMBERED, "You'd pay $30 for the second, or $124.50 for the first."),
        (NUMBERED, "Those grey trousers go for $30, while the other runs to $124.50."),
        (UNLABELLED, "On the right, $25; on the left, $50."),
        (SAME, "That blue hat and those grey pants are fifty bucks each, or $100 for both."),
        (THREE, "A skirt goes for $45, a hat for $10, a coat for $20."),
        (SIZES, "Those grey pants come in M, that blue cap in XL."),
        (STEPS, "Go left for three metres, then go right for five metres."),
        (JACKETS, "The red one is $80, the blue one $25."),
        (JACKETS, "The red one is eighty, the other one twenty-five."),
        (JACKETS, "The blue one twenty-five dollars, the red one eighty."),
        (JACKETS, "Red and blue go for $80 $25."),
    ],
)
def test_several_values_may_be_told_in_any_order(case, text):
    assert codes(case, text) == []


@pytest.mark.parametrize(
    ("case", "text"),
    [
        (BOTH, "It's $30 for the blue hat or $124.50 for the grey trousers."),
        (BOTH, "Those grey pants are $124.50, more than the blue hat at $30."),
        (BOTH, "Have the $30 blue hat, or the $124.50 grey trousers."),
        (BOTH, "That blue hat is $30, those grey trousers about $125."),
        (LISTED, "The blue cap and the grey pants go for $30 and $124.50 respectively."),
        (LISTED, "They go for $30 and $124.50."),
        (NUMBERED, "You'd pay $30 for the first, or $124.50 for the second."),
        (NUMBERED, "You'd pay $124.50 for the latter, or $30 for the former."),
        (UNLABELLED, "On the left, $25; on the right, $50."),
        (UNLABELLED, "On the right, $50; on the left, $25."),
        (THREE, "A hat goes for $10, a coat for $45, a skirt for $20."),
        (RATINGS, "Shoppers give the blue hat 3.1 stars and the grey trousers 4.5."),
        (SIZES, "That blue cap comes in M, those grey pants in XL."),
        (STEPS, "Go left for five metres, then go right for three metres."),
        (STEPS, "Go right for three metres, then go left for five metres."),
    ],
)
def test_two_values_that_change_places_are_warned_of(case, text):
    assert set(codes(case, text)) == {"contradicted"}


@pytest.mark.parametrize(
    ("case", "text"),
    [
        (BOTH, "That blue hat goes for $124.50, those grey pants for $35."),
        (BOTH, "That blue hat goes for $30, those grey pants for $30."),
        (BOTH, "That blue hat goes for $124.50, those grey pants for $94.50."),
        (SAME, "That blue hat goes for $50, those grey pants for $60."),
        (SAME, "That blue hat goes for $50, those grey pants for $100."),
        (UNLABELLED, "On the left, $50; on the right, $50."),
        (RATINGS, "Shoppers give the blue hat 4.5 stars and the grey trousers 4.5 stars."),
        (SIZES, "That blue cap comes in XL, those grey pants in XL."),
        *((JACKETS, text) for text in ("Both are $80.", "They are $25 each.", "Each of them will set you back $25.")),
        (BOTH, "Both the blue hat and the grey trousers go for $30."),
        (RATINGS, "Shoppers give them 4.5 stars apiece."),
        (SIZES, "Both come in XL."),
        (("It is rated 4 and costs $5.", {}, []), "Four stars, and yours for 4 dollars."),
    ],
)
def test_one_changed_value_of_several_blocks(case, text):
    assert codes(case, text) == ["changed"]


@pytest.mark.parametrize(
    ("case", "text"),
    [
        (JACKETS, "Both are lovely, and the red one is $80."),
        (JACKETS, "I like both and the red one is $80."),
        (("The jackets cost $80 and the shirt $25.", {}, []), "Jackets go for $80 each."),
        (("Both jackets cost $80 and the shirt $25.", {}, []), "They are both $80."),
    ],
)
def test_a_value_that_is_only_left_out_is_warned_of(case, text):
    assert codes(case, text) == ["dropped"]


def stating(template, said):
    return codes((f"As I recall, that is {template}.", {}, []), f"Well now, I make it {said}!")


@pytest.mark.parametrize(
    ("template", "said"),
    [
        *(("$150", said) for said in ("150", "150 bucks", "USD 150", "150$", "a hundred and fifty US dollars")),
        *(("£20", said) for said in ("twenty quid", "GBP 20", "20 pounds")),
        *(("$19.99", said) for said in ("a penny short of $20", "a cent shy of twenty bucks", "one cent under $20")),
        *(("$19.99", said) for said in ("not quite $20", "$20 less a penny", "twenty dollars or so", "basically $20")),
        *(("$124.50", said) for said in ("fifty cents short of $125", "$124 and fifty cents", "north of $120")),
        *(("4.9 stars", said) for said in ("nearly five stars", "just shy of a perfect five", "close to 5 out of 5")),
        *(("4.2 stars", said) for said in ("a little over four stars", "four stars or so", "4+ stars")),
        *(("$19.99", said) for said in ("$20 minus one cent", "in the $20 range", "around the $20 mark")),
        *(("4.9 stars", said) for said in ("just 0.1 shy of 5 stars", "0.1 points short of a perfect five")),
        *(("A$150", said) for said in ("150 Australian dollars", "$150", "150 bucks")),
        *(("$150", said) for said in ("a $150 buy", "no more than $150", "time to hand over $150")),
        *(("over $150", said) for said in ("more than $150", "above 150 dollars")),
        ("a $150 budget", "under $150"),
        ("€24.50", "24€50"),
        ("$1,500,000", "$1.5 million"),
        ("$48", "two dollars short of fifty"),
        ("$0.99", "99 cents"),
        ("¥1500", "1,500 yen"),
        ("3.5 metres", "about four metres"),
    ],
)
def test_a_value_may_be_said_in_other_words_or_rounded_with_a_hedge(template, said):
    assert stating(template, said) == []


@pytest.mark.parametrize(
    ("template", "said"),
    [
        *(("$150", said) for said in ("£150", "150€", "150 euros", "¥150", "150 quid", "150 pesos", "₪150", "EUR 150")),
        *(("$150", said) for said in ("150 Canadian dollars", "150 cents", "about $140", "ten dollars short of $150")),
        *(("$19.99", said) for said in ("$20", "just over $20", "nearly $30", "nearly £20", "a penny short of $19")),
        *(("4.9 stars", said) for said in ("five stars", "about four stars", "nearly four stars")),
        ("4.1 stars", "nearly five stars"),
        ("€20", "$20"),
        *(("$150", said) for said in ("A$150", "HK$150", "S$150", "NZ $150", "150 Hong Kong dollars", "$150 million")),
        ("A$150", "US$150"),
        ("$19.99", "$20 minus ten cents"),
        ("4.9 stars", "0.3 shy of 5 stars"),
    ],
)
def test_another_currency_or_a_false_rounding_blocks(template, said):
    assert stating(template, said) == ["changed"]


@pytest.mark.parametrize(
    ("template", "said"),
    [("$150", "over $150"), ("$150", "less than $150"), ("$150", "just under 150 bucks"), ("4 stars", "above 4 stars")],
)
def test_an_exact_value_that_is_made_a_limit_is_warned_of(template, said):
    assert stating(template, said) == ["contradicted"]


@pytest.mark.parametrize(
    ("turn", "text", "found"),
    [
        *(("sharply right", text, []) for text in ("Hard right.", "Sharp right here!", "Now right, sharply.")),
        *(("slightly left", text, []) for text in ("Slight left now.", "A soft left, please.")),
        ("sharply right", "Make a sharp turn to the right.", []),
        ("sharply right", "A hard turn to your right.", []),
        ("sharply right", "Veer sharply to your right.", []),
        ("slightly left", "Make a gentle turn to the left.", []),
        ("slightly left", "Now veer left.", []),
        ("slightly left", "Veer sharply to your left.", ["contradicted"]),
        ("left", "Make a sharp turn to the left.", ["contradicted"]),
        ("sharply right", "Hard left.", ["contradicted"]),
        ("sharply right", "Slight right.", ["contradicted"]),
        ("sharply right", "Now take a right.", ["dropped"]),
    ],
)
def test_a_turn_needs_no_verb(turn, text, found):
    assert codes((f"You should turn {turn}.", {}, []), text) == found


def calls_made_by(action):
    profile = cProfile.Profile()
    profile.runcall(action)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("The blue hat costs $124.50. ", "That navy cap is a bargain at $124.50. "),
        ("red hat ", "blue coat "),
        ("red. ", "blue. "),
        ("$1 ", "$2 "),
        ("size M ", "size L "),
        ("red hat left of coat ", "coat right of blue hat "),
        ("あ", "あい"),
    ],
)
def test_the_work_of_a_check_grows_with_the_turn_and_no_faster(template, text):
    def calls(length):
        case = (template * length)[:length], {}, [1, 2]
        return calls_made_by(lambda: codes(case, (text * length)[:length]))

    assert calls(1000) < 6 * calls(250)


def test_common_words_are_as_many_as_the_full_table_finds():
    rng = random.Random(0)
    for _ in range(300):
        old, new = (rng.choices("abc", k=rng.randrange(9)) for _ in range(2))
        table = [[0] * (len(new) + 1) for _ in range(len(old) + 1)]
        for (i, one), (j, other) in product(enumerate(old), enumerate(new)):
            table[i + 1][j + 1] = table[i][j] + 1 if one == other else max(table[i][j + 1], table[i + 1][j])
        common = common_words(old, new)
        assert len(common) == table[-1][-1] and all(old[i] == new[j] for i, j in common)


def test_in_another_language_only_values_are_compared():
    assert codes(PRICE, "青い帽子は124.50ドルです。", english=False) == []
    assert codes(PRICE, "青い帽子は124ドル50セントです。", english=False) == []
    assert codes(PRICE, "青い帽子は99ドルです。", english=False) == ["changed"]
    assert codes(PRICE, "青い帽子は124.50円です。", english=False) == ["changed"]
    assert codes(PRICE, "青い帽子は約125ドルです。", english=False) == []
    assert codes(BOTH, "青い帽子は30ドル、ズボンは124.50ドルです。", english=False) == ["contradicted"]


JAPANESE = "お値段はジャケットが{}円、シャツが{}円です。"


@pytest.mark.parametrize(
    ("template", "text"),
    [
        (JAPANESE, "シャツが{1}円で、ジャケットが{0}円になります。"),
        (JAPANESE, "ジャケットなら{0}円でシャツなら{1}円のお値段です。"),
        (JAPANESE, "お値段ですが、シャツは{1}円、ジャケットは{0}円ですよ。"),
        (JAPANESE, "シャツは{1}円で、上着は{0}円になります。"),
        (JAPANESE, "{1}円なのがシャツで、{0}円なのがジャケットですね。"),
        (JAPANESE, "それぞれ{0}円と{1}円になります。"),
        ("赤い帽子は{}円、青い帽子は{}円です。", "青の帽子が{1}円で、赤の帽子が{0}円になります。"),
        ("帽子は500円、コートは{}円、靴は{}円です。", "靴が{1}円で、帽子が500円で、コートが{0}円になります。"),
        ("夹克{}元，衬衫{}元。", "衬衫卖{1}元，夹克卖{0}元。"),
        ("재킷은 {}원, 셔츠는 {}원입니다.", "셔츠가 {1}원이고 재킷이 {0}원이에요."),
        ("La chaqueta cuesta {} € y la camisa {} €.", "Son {1} € por la camisa y {0} € por la chaqueta."),
    ],
)
def test_in_another_language_a_value_stays_with_its_words(template, text):
    case = template.format(8000, 2500), {}, []
    assert codes(case, text.format(8000, 2500), english=False) == []
    assert codes(case, text.format(2500, 8000), english=False) == ["contradicted"]


@pytest.mark.parametrize(
    ("said", "found"),
    [
        *(
            (said, [])
            for said in ("1万5000円", "1万5,000円", "1.5万円", "1万5千円", "一万五千円", "一五〇〇〇円", "1만 5천 엔")
        ),
        *((said, ["changed"]) for said in ("3万円", "1万500円", "五千円", "1万5000ドル")),
        ("百貨店で一番の安さ", ["dropped"]),
    ],
)
def test_east_asian_numerals_are_read(said, found):
    assert codes(("これは15000円です。", {}, []), f"お値段は{said}になります。", english=False) == found


def test_every_example_of_the_papers_table_3_passes():
    turns, products, paraphrases = read_table_3(sample(PAPER))
    checker = Checker(turns, products)
    assert [checker.check(number, text) for number, text in enumerate(paraphrases)] == [[]] * 8


def test_a_simulated_turn_agrees_with_its_own_facts_and_not_with_the_opposite_turn(simulated):
    turns = simulated[0]["turns"]
    checker = Checker(turns, {}, simulated[0]["nouns"])
    assert {one.code for at, turn in enumerate(turns) for one in checker.check(at, "Oh. " + turn["text"])} == {
        "barely_changed"
    }
    turning = [
        (at, turn["text"], fact["span"])
        for at, turn in enumerate(turns)
        for fact in turn["facts"]
        if fact["name"] == "turn"
    ]
    assert turning
    for at, text, (start, end) in turning:
        wrong = text[:start] + ("right" if "left" in text[start:end] else "left") + text[end:]
        assert ("contradicted", "turn") in [(one.code, one.name) for one in checker.check(at, wrong)]


def test_a_description_is_tied_to_the_object_that_it_fits_best():
    colours = {1: "grey, black", 2: "brown", 3: "grey, brown"}
    text = "The brown shirt, the grey and brown one, or the grey and black?"
    turn = {"speaker": "assistant", "text": text, "slots": {}, "objects": [1, 3, 2]}
    checker = Checker([turn], {one: {"type": "shirt", "color": colour} for one, colour in colours.items()})
    assert [fact.object for fact in checker.requirements(0).facts if fact.name == "color"] == [2, 3, 3, 1, 1]


def test_distance_and_the_diff_go_by_words():
    assert (distance("A red hat.", "a RED hat"), distance("A red hat", "One crimson cap")) == (0, 1)
    assert changed_spans("I want a red hat", "😀 Give me a red hat") == ([(0, 6)], [(2, 9)])
