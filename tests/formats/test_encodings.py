import tracemalloc

import pytest

from formats.decoding import detect_encoding
from formats.errors import FormatError
from formats.tables import read_table
from tests.formats.files import opened, workbook
from tests.formats.test_tables import HEADER, read, table_of

ENGLISH = ["Isn’t that café nice?", "What’s in the box?", "I don’t know."]
JAPANESE = ["これは何ですか？", "写真を撮る", "①の表を見る"]
TEXTS = [
    ("cp1252", ENGLISH),
    ("mac-roman", ENGLISH),
    ("cp1252", ["Un café, s’il vous plaît", "Où est l’école ?", "C’est très joli"]),
    ("mac-roman", ["Un café, s’il vous plaît", "Où est l’école ?", "C’est très joli"]),
    ("cp932", JAPANESE),
    ("euc_jis_2004", JAPANESE),
    ("gb18030", ["这是什么？", "看一下照片", "打开箱子"]),
    ("big5hkscs", ["這是什麼？", "看一下照片", "打開箱子"]),
    ("cp949", ["이것은 무엇입니까?", "사진을 찍는다", "상자를 연다"]),
    ("cp1250", ["Co to jest, proszę?", "Zrobić zdjęcie", "Otwórz pudełko"]),
    ("cp1251", ["Что это такое?", "Это кошка", "Открой коробку"]),
    ("cp1253", ["Τι είναι αυτό;", "Μια γάτα", "Άνοιξε το κουτί"]),
    ("cp1254", ["Bu kutuda ne var, biliyor musun?", "Fotoğraf çekmek için", "Teşekkürler, kapıyı aç"]),
    ("cp1255", ["מה זה?", "זה חתול", "פתח את הקופסה"]),
    ("cp1256", ["ما هذا؟", "هذه قطة", "افتح الصندوق"]),
    ("cp1257", ["Kas yra šioje dėžėje?", "Tai mūsų katė", "Atidaryk dėžę ir pažiūrėk į vidų"]),
    ("cp874", ["นี่คืออะไร", "นี่คือแมว", "เปิดกล่อง"]),
]


def said(data, encoding=""):
    rows, problems = read(data, encoding)
    return [row[0] for row in rows.values()], list(problems)


@pytest.mark.parametrize(("encoding", "texts"), TEXTS)
def test_a_table_is_read_in_the_encoding_that_a_spreadsheet_saved(encoding, texts):
    data = table_of(*texts).encode(encoding)
    assert (detect_encoding(opened(data)), said(data)) == (encoding, (texts, []))


WESTERN = ["I don’t know.", "It costs £20.", "Nice jalapeño", "It’s a naïve idea", "Look — a dog", "O’Brien", "Zoë"]
SPARSE = [
    *(("cp1252", [text]) for text in [*WESTERN, "‘Exit’ sign", "It’s 25°C today", "Il file è vuoto", "×", "5\xa0kg"]),
    ("cp1252", [f"España/IMG_{n}.jpg" for n in range(500)]),
    *(("mac-roman", [text]) for text in ["Sorry, I don’t.", "5\xa0kg"]),
    ("cp932", [f"写真/IMG_{n}.jpg" for n in range(500)]),
    ("cp932", ["なし", "うなずく"] * 150),
    *(("cp932", [text]) for text in ["いい写真が撮れそうだ", "Is that 寿司 on the table?", "×"]),
]


@pytest.mark.parametrize(("encoding", "texts"), SPARSE)
def test_a_few_characters_of_a_usual_encoding_are_read_among_english(encoding, texts):
    texts = ["What is on the table?"] * 200 + texts
    assert said(table_of(*texts).encode(encoding)) == (texts, [])


@pytest.mark.parametrize(("encoding", "word", "rival"), [("gb18030", "公园", "cp949")])
def test_a_file_whose_likely_readings_differ_is_refused_with_them(encoding, word, rival):
    with pytest.raises(FormatError, match=r"Line 2.*Name its encoding") as refusal:
        read(table_of(word).encode(encoding))
    assert f"“{word}” in {encoding}" in str(refusal.value) and f"in {rival}" in str(refusal.value)


@pytest.mark.parametrize(
    ("encoding", "text"), [("cp1252", "crêpe"), ("cp932", "What’s that?"), ("mac-roman", "ok\xa0then")]
)
def test_a_file_with_too_little_to_go_by_is_refused_and_not_misread(encoding, text):
    with pytest.raises(FormatError, match=r"Line 2.*too little of it is outside ASCII.*Name its encoding"):
        read(table_of(text).encode(encoding))


@pytest.mark.parametrize(("encoding", "texts"), [("utf-8", JAPANESE), ("cp932", JAPANESE), ("mac-roman", ENGLISH)])
def test_text_that_first_leaves_ascii_megabytes_in_is_still_recognised(encoding, texts):
    data = table_of(*["a" * 1000] * 3000, *texts).encode(encoding)
    assert said(data)[0][-3:] == texts


@pytest.mark.parametrize(("name", "text"), [("cp1252", "it’s"), ("ms932", "①"), ("KOI8-R", "Да")])
def test_a_named_encoding_settles_what_is_too_short_to_tell(name, text):
    assert said(table_of(text).encode(name), name) == ([text], [])


@pytest.mark.parametrize("name", ["klingon", "base64", "idna", "punycode", "a\0"])
def test_a_name_that_is_no_text_encoding_is_refused(name):
    with pytest.raises(FormatError, match="no such encoding"):
        read(table_of("a"), name)


def test_utf16_named_for_a_file_without_its_mark_is_refused():
    with pytest.raises(FormatError, match="utf-16-le"):
        read(table_of("a").encode("utf-16-le"), "utf-16")


def test_a_workbook_has_no_encoding():
    assert detect_encoding(opened(workbook([HEADER])), "cp932") == ""


def with_damage(encoding, text, bad):
    return table_of(text, "HERE", text).encode(encoding).replace("HERE".encode(encoding), bad)


DAMAGED = [
    ("utf-8", "写真を撮る", "写真".encode()[:-1] + b"!", 3),
    ("utf-8", "写真を撮る", "写真を撮る".encode("cp932"), 3),
    ("utf-8", "Isn’t that café nice?", b"caf\xe9", 3),
    ("cp932", "これは何ですか？", b"\x81", 2),
]


@pytest.mark.parametrize(("encoding", "text", "bad", "line"), DAMAGED)
def test_a_damaged_file_is_refused_with_a_line_and_not_read_as_nonsense(encoding, text, bad, line):
    with pytest.raises(FormatError, match=f"Line {line} is not UTF-8.*Name its encoding"):
        read(with_damage(encoding, text, bad))


@pytest.mark.parametrize(
    ("encoding", "text", "bad"), [*(one[:3] for one in DAMAGED), ("utf-16-le", "写真を撮る", b"\x3d\xd8")]
)
def test_in_a_named_encoding_a_damaged_line_is_the_only_one_lost(encoding, text, bad):
    assert said(with_damage(encoding, text, bad), encoding) == ([text, text], [3])


@pytest.mark.parametrize("text", ["plain", "写真を撮る"])
@pytest.mark.parametrize("bad", [b"a\0b", "あ".encode()[:-1]])
def test_a_line_with_a_nul_or_a_cell_cut_inside_a_character_is_the_only_one_lost(text, bad):
    assert said(with_damage("utf-8", text, bad)) == ([text, text], [3])


@pytest.mark.parametrize("encoding", ["utf-8", "cp932"])
def test_a_file_cut_inside_a_character_loses_only_its_last_line(encoding):
    data = (table_of(*JAPANESE) + "写真").encode(encoding)[:-1]
    assert said(data) == (JAPANESE, [5])


def test_memory_does_not_grow_with_the_file():
    def peak(megabytes):
        file = opened(table_of(*["写真, " + "a" * 1000] * 1000 * megabytes))
        tracemalloc.start()
        try:
            assert sum(1 for _ in read_table(file, lambda cells: cells == HEADER).rows) == 1000 * megabytes
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(20) < peak(3) * 1.2
