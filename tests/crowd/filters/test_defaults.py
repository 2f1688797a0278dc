import re
from itertools import groupby, product

import pytest

from crowd.filters.defaults import default_rules
from crowd.filters.mashing import other_than
from crowd.filters.rules import Matcher, parse_rules
from formats import text as text_forms
from testkit.filter_errors import FIELDS, false_hits, missed_junk
from testkit.ime import to_kana
from testkit.junk import generate_junk
from testkit.real_text import SIMMC, VFD, simmc_rows, vfd_rows
from tests.support.samples import sample

ORDINARY = (
    "見る|拍手|Nod|OK|Hmm|No.|Shhh|TVを見る|iPhoneで撮る|3|12|2020|10000|Look at item 12|utterance 3 by w7|box|Mmmm|"
    "Psst|Pfft|Brrr|Ahhhh|Uh-huh|Nooooo|Yesss|hahaha|lol|BBQ|DVD|TV|XXL|HDMI|Xbox|T-shirt|Hmm... ok...|tsk tsk|"
    "CD or DVD|Exquisite!|Obviously|khaki|Salad|arigatou|konnichiwa|Is that a QWERTY keyboard?|The code is XKJQ.|"
    "I passed the test|Nothing beats this|ああ|あ!|いいえ|ははは|えええ|うーん|いいねw|すごいｗｗｗ|これはDVD|"
    "Tシャツ|じゃあMで|SかMかLかな|もうTVみた|わぁ|ってことは|罰ゲームだ|おはなし|テストを受ける"
)
JUNK = (
    "n/a|N/A.|test|Test 123|テスト|「なし」|“x”|https://example.com|詳しくはexample.co.jpへ|ｗｗｗ．ｅｘａｍｐｌｅ．ｃｏｍ|"
    "あｓｄｆ|ｆｊだｋｌ|くぁｗせｄｒｆｔｇｙ|くぁwせdrftgyふじこlp|asdf|qwertyuiop|jkjkjk|asdf jkl;|dfjk sdkfj|aaa|"
    "ああああ|ｱｱｱｱｱ|!!!|。。。|12345|11111|ちとしはきく"
)


@pytest.fixture(scope="module", params=["en", "ja"])
def matcher(request):
    return Matcher(default_rules(request.param))


def test_ordinary_text_of_both_languages_stays(matcher):
    assert false_hits(matcher, [dict.fromkeys(FIELDS, text) for text in ORDINARY.split("|")]) == []


@pytest.mark.parametrize(
    "text",
    [
        *("まあDVもあったしね。", "FWってこういうものですよ", "ＰＴＳＤかも", "それはNPBだね", "PKとFKとCKのちがい"),
        *(
            "JKだw",
            "ほんとにGJ",
            "まあｄｖもあったしね。",
            "fwってこういうものですよ",
            "おk",
            "wwうける",
            "うおおおおお",
        ),
        *("NBC", "LGBT", "SUVs", "Mazda", "McDonald", "Iraq", "rendezvous", "tbsp"),
        *("brb", "tbh", "smh", "np", "kk", "ftw", "btw...", "ttyl", "jkだ", "ｋｙだよね", "6666", "66666"),
    ],
)
def test_abbreviations_names_and_slang_stay(matcher, text):
    assert matcher.hits("verbal", text) == []


@pytest.mark.parametrize("language", ["en", "ja", "th", "pt", "es", "id", "zh", "ko", "fr"])
def test_laughter_stays_in_a_project_of_any_language(language):
    laughs = "55555|５５５５|5555+|kkkkk|KKKKKK|rsrsrs|jajaja|jsjsjs|wkwkwk|23333|hhhh|"
    laughs += "ｗｗｗｗ|ククク|ㅋㅋㅋ|хахаха|xaxaxa|mdr|XD"
    assert false_hits(Matcher(default_rules(language)), [{"verbal": text} for text in laughs.split("|")]) == []


def test_capitals_and_particles_do_not_excuse_mashing(matcher):
    assert (
        missed_junk(matcher, ["Fjdksl", "FJDKSLAJ", "ASDF", "Asdfg", "あｓｄｆがｈｊｋｌ", "ｊｄはｋ", "54555"]) == []
    )


def test_a_turn_may_be_what_would_be_a_dummy_as_a_whole_answer(matcher):
    honest = ["None.", "Nothing!", "なし", "「なし」", "N/A", "12499", "?", "A", "あ", "Test."]
    assert [text for text in honest if matcher.hits("turns", text) or not matcher.hits("verbal", text)] == []
    assert all(matcher.hits("turns", text) for text in ("asdfgh", "see example.com"))


def test_common_junk_of_both_languages_goes(matcher):
    assert missed_junk(matcher, JUNK.split("|")) == []


def test_every_way_to_type_no_response_goes(matcher):
    forms = [*text_forms._CROSSES, *text_forms._NO_RESPONSE_WORDS, "Ｘ", "ⅹ", "✖\ufe0f"]
    assert missed_junk(matcher, forms) == []


def test_at_least_95_percent_of_planted_junk_goes(matcher):
    misses = {kind: len(missed_junk(matcher, junk)) / 500 for kind, junk in generate_junk(7, 500).items()}
    assert misses.pop("dummies") <= 0.05
    assert misses.pop("URLs") <= 0.05
    assert sum(misses.values()) / len(misses) <= 0.05, misses


def test_at_least_99_5_percent_of_real_japanese_rows_stay(matcher):
    rows = [row for _, row in vfd_rows(sample(VFD))]
    assert len(rows) == 3000
    assert len(false_hits(matcher, rows)) <= 15


def test_at_least_99_5_percent_of_real_english_turns_stay(matcher):
    rows = simmc_rows(sample(SIMMC))
    assert len(rows) == 6988
    assert len(false_hits(matcher, rows)) <= 0.005 * len(rows)


@pytest.mark.parametrize("language", ["en", "ja", "pl"])
def test_defaults_are_rules_that_an_admin_could_save(language):
    rules = default_rules(language)
    assert parse_rules([rule.to_json() for rule in rules]) == rules


@pytest.mark.parametrize(("code", "language"), [("ja-jp", "ja"), ("ja_JP", "ja"), ("EN-GB", "en")])
def test_a_region_gets_the_rules_of_its_language(code, language):
    assert default_rules(code) == default_rules(language) != default_rules("jam")


def test_other_languages_keep_their_words():
    matcher = Matcher(default_rules("pl"))
    words = ["Szczęście", "wszystko", "zmrzlina", "na", "null", "tre", "Wer", "Привет", "好", "네", "نعم", "हाँ"]
    assert false_hits(matcher, [{"text": word} for word in words]) == []
    assert missed_junk(matcher, ["x", "https://example.com", "???", "asdfgh"]) == []


def test_other_than_matches_exactly_what_is_not_listed():
    pattern = re.compile(other_than("a abc bb cab ca", "abc"))
    for length in range(1, 7):
        for letters in product("abc", repeat=length):
            squeezed = "".join(letter for letter, _ in groupby(letters))
            assert bool(pattern.fullmatch("".join(letters))) == (squeezed not in {"a", "abc", "b", "cab", "ca"})


@pytest.mark.parametrize(
    ("keys", "shown"),
    [("asdf", "あｓｄｆ"), ("qawsedrftgy", "くぁｗせｄｒｆｔｇｙ"), ("kitte,kyanpu", "きって、きゃんぷ")],
)
def test_the_junk_generator_types_as_an_ime_does(keys, shown):
    assert to_kana(keys) == shown
