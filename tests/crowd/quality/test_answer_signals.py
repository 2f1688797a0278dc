import pytest

from crowd.quality.answer_checks import AnswerChecker, AnswerContent, is_foreign, tokenize


def said(text, worker=1, item=1, **more):
    return AnswerContent(worker, item, "line", {"text": text}, **more)


def last_marks(*works, language="en"):
    reader = AnswerChecker(1, language)
    return [reader.read(work) for work in works][-1].marks


@pytest.mark.parametrize(
    ("first", "second", "repeated"),
    [
        ("What a nice day!", "ｗhat a NICE day", True),
        ("Nice one 1", "Nice one 2", True),
        ("写真を撮る", "写真を撮るよ", True),
        ("!!!", "!!!", True),
        ("Pick up the kettle", "Pick up the ladder and climb", False),
        ("写真を撮る", "写真を見せる", False),
    ],
)
def test_a_line_repeats_despite_small_changes(first, second, repeated):
    assert last_marks(said(first), said(second, item=2))["repeated"] is repeated


def test_a_text_in_ascii_is_split_as_any_other():
    for character in map(chr, range(128)):
        for text in (character, f"It{character}s 2nd{character}"):
            assert tokenize(text) == tokenize(f"{text}\N{ZERO WIDTH SPACE}")


def test_each_field_is_judged_apart_and_no_response_is_not_repetition():
    works = [AnswerContent(1, item, "pair", {"say": text, "do": None}) for item, text in enumerate(["Hello", "Hello"])]
    marks = last_marks(*works)
    assert {mark for mark, met in marks.items() if met} == {"repeated:say", "declined:do"}
    assert last_marks(said(None), said(None)) == {"empty": True}


@pytest.mark.parametrize(("eye", "repeated"), [([0.51, 0.49], True), ([0.6, 0.5], False), (None, False)])
def test_a_kind_without_text_repeats_when_its_numbers_do(eye, repeated):
    works = [
        AnswerContent(1, 1, "marks", {}, {"eye": point, "gaze": None}, typed=0, pasted=0) for point in ([0.5, 0.5], eye)
    ]
    assert last_marks(*works) == {"repeated": repeated}


@pytest.mark.parametrize(
    ("prompt", "text", "echoed"),
    [
        ("Do you have a spare film?", "do you have a spare film", True),
        ("Do you have a spare film?", "I say: do you have a spare film? That is all.", True),
        ("予備のフィルムある?", "予備のフィル", True),
        ("予備のフィルムある?", "フィルムを渡す。", False),
        ("Do you have a spare film?", "I do", False),
        ("撮って", "撮ってあげようとカメラを出す", False),
    ],
)
def test_copying_the_prompt_is_more_than_sharing_its_words(prompt, text, echoed):
    assert last_marks(said(text, prompts=[prompt]))["echoed"] is echoed


def test_only_the_later_writer_of_an_uncommon_text_has_copied():
    reader = AnswerChecker(1, "en")
    works = [said("Hold the door", 7), said("hold the door.", 8), said("Hold the door", 9, item=2)]
    assert [reader.read(work).copied_from for work in works] == [None, 7, None]
    works = [said("Hold the door open for her", worker, item=worker) for worker in (7, 8)]
    assert [reader.read(work).copied_from for work in works] == [None, 7]


def test_a_stock_phrase_is_not_a_copy_but_a_long_text_always_is():
    for text, copied in (("写真を撮る", False), ("鞄からカメラを取り出して写真を何枚も撮る", True)):
        crowd = [said(text, worker, item=worker) for worker in range(1, 9)]
        assert last_marks(*crowd, said(text, 9, item=1), language="ja")["copied"] is copied


@pytest.mark.parametrize(
    ("typed", "pasted", "met"),
    [(10, 0, set()), (25, 0, set()), (6, 4, set()), (1, 9, {"pasted"}), (0, 0, {"untyped"})],
)
def test_text_is_typed_pasted_or_neither(typed, pasted, met):
    marks = last_marks(said("ten chars.", typed=typed, pasted=pasted))
    assert {mark for mark in ("pasted", "untyped") if marks[mark]} == met


def test_unknown_typing_is_not_judged():
    assert not {"pasted", "untyped"} & last_marks(said("Sent by a client")).keys()


@pytest.mark.parametrize(
    ("language", "text", "foreign"),
    [
        ("ja", "take a picture", True),
        ("ja", "给他拍一张照片", True),
        ("ja", "拍手", False),
        ("ja", "OK", False),
        ("ja", "iPhoneで撮る", False),
        ("en", "写真を撮る", True),
        ("en", "Привет, как дела", True),
        ("en-gb", "Qué bonito es el perro", True),
        ("en", "Order the chili con carne", False),
        ("en", "12345 😀", False),
        ("de", "What is that over there?", True),
        ("de", "Was ist das?", False),
        ("sr-latn", "Dobar dan", False),
        ("ko", "사진을 찍는다", False),
        ("zz", "anything at all", None),
    ],
)
def test_wrong_language(language, text, foreign):
    assert is_foreign(tokenize(text), language) is foreign
