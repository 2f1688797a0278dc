"""What a Japanese IME in romaji mode shows for a run of keys, before any conversion to kanji."""

_SYLLABLES = {
    "": "あ い う え お",
    "k": "か き く け こ",
    "c": "か し く せ こ",
    "q": "くぁ くぃ く くぇ くぉ",
    "g": "が ぎ ぐ げ ご",
    "s": "さ し す せ そ",
    "z": "ざ じ ず ぜ ぞ",
    "j": "じゃ じ じゅ じぇ じょ",
    "t": "た ち つ て と",
    "d": "だ ぢ づ で ど",
    "n": "な に ぬ ね の",
    "h": "は ひ ふ へ ほ",
    "f": "ふぁ ふぃ ふ ふぇ ふぉ",
    "b": "ば び ぶ べ ぼ",
    "p": "ぱ ぴ ぷ ぺ ぽ",
    "v": "ゔぁ ゔぃ ゔ ゔぇ ゔぉ",
    "m": "ま み む め も",
    "y": "や い ゆ いぇ よ",
    "r": "ら り る れ ろ",
    "w": "わ うぃ う うぇ を",
    "l": "ぁ ぃ ぅ ぇ ぉ",
    "x": "ぁ ぃ ぅ ぇ ぉ",
    "sh": "しゃ し しゅ しぇ しょ",
    "ch": "ちゃ ち ちゅ ちぇ ちょ",
    "ts": "つぁ つぃ つ つぇ つぉ",
    "th": "てゃ てぃ てゅ てぇ てょ",
    "dh": "でゃ でぃ でゅ でぇ でょ",
}
_KANA = {
    onset + vowel: kana for onset, row in _SYLLABLES.items() for vowel, kana in zip("aiueo", row.split(), strict=True)
}
_KANA |= {
    f"{onset}y{vowel}": _KANA[f"{onset}i"] + small
    for onset in "kgszjtdnhbpmr"
    for vowel, small in zip("aiueo", "ゃぃゅぇょ", strict=True)
}
_KANA |= {"nn": "ん", ",": "、", ".": "。", "/": "・", "-": "ー"}


def full_width(text: str) -> str:
    return "".join(chr(ord(key) + 0xFEE0) if "!" <= key <= "~" else key for key in text)


def to_kana(keys: str) -> str:
    shown = ""
    while keys:
        size = next((size for size in (3, 2, 1) if keys[:size] in _KANA), 0)
        if size:
            shown += _KANA[keys[:size]]
        elif keys[0] == "n" and len(keys) > 1:
            shown += "ん"
        elif keys[0].isalpha() and keys[1:2] == keys[0]:
            shown += "っ"
        else:
            shown += full_width(keys[0])
        keys = keys[size or 1 :]
    return shown
