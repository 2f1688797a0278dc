"""Junk answers, generated from models of how people type them. Nothing here knows the filter rules."""

import random
import string
from collections.abc import Callable

from testkit.ime import full_width, to_kana

ROWS = ("qwertyuiop", "asdfghjkl;", "zxcvbnm,./")
_PLACES = {key: (column + (0, 0.25, 0.75)[row], row) for row in range(3) for column, key in enumerate(ROWS[row])}
_NEIGHBOURS = {
    key: [other for other, (u, v) in _PLACES.items() if other != key and abs(u - x) <= 1 and abs(v - y) <= 1]
    for key, (x, y) in _PLACES.items()
}

_DUMMIES = (
    "x|X|ｘ|Ｘ|×|✕|✖|✖️|ⅹ|❌|xx|xxx|バツ|ばつ|罰|なし|ナシ|無し|特になし|特に無し|何もしない|とくになし|該当なし|"
    "テスト|てすと|ダミー|あいうえお|ほげほげ|n/a|N/A|NA|n.a.|none|nothing|null|nil|no response|no answer|test|TEST|"
    "testing|test test|test123|dummy|sample|abc|asdf|foo|blah blah|lorem ipsum|skip|-|.|?"
)
_HOSTS = ("example.com", "shop.example.org", "example.co.jp", "news.example.net", "example.io")


def _word(rng: random.Random, keys: str, low: int = 4, high: int = 16) -> str:
    return "".join(rng.choices(keys, k=rng.randint(low, high)))


def dummy(rng: random.Random) -> str:
    return rng.choice(("{}", "{}", "{}", "{}.", "{}。", " {} ", "{}　", "「{}」")).format(
        rng.choice(_DUMMIES.split("|"))
    )


def url(rng: random.Random) -> str:
    path = rng.choice(("", "/", "/" + _word(rng, string.ascii_letters + string.digits), f"/p?id={rng.randrange(9999)}"))
    link = rng.choice(("https://", "https://www.", "http://", "www.", "")) + rng.choice(_HOSTS) + path
    if rng.random() < 0.1:
        link = full_width(link)
    return rng.choice(("{}", "{}", "see {}", "{} を見て", "詳しくは{}")).format(link)


def row_run(rng: random.Random) -> str:
    """Return the keys of fingers rolled along a row, most often the home row, once or several times."""
    row = rng.choices(ROWS, (2, 5, 1))[0][:: rng.choice((1, 1, -1))]
    length = rng.randint(3, 9)
    start = rng.randint(0, len(row) - length)
    return row[start : start + length] * rng.randint(1 if length > 3 else 2, 3)


def home_row(rng: random.Random) -> str:
    """Return the keys of both hands drumming where they rest."""
    return _word(rng, "asdfjkl" * 3 + "gh;")


def keyboard_walk(rng: random.Random) -> str:
    """Return the keys of one hand or two, each wandering from a key to one beside it."""
    hands = [rng.choice(list(_PLACES)) for _ in range(rng.randint(1, 2))]
    typed = ""
    for _ in range(rng.randint(4, 16)):
        hand = rng.randrange(len(hands))
        typed += hands[hand]
        hands[hand] = rng.choice(_NEIGHBOURS[hands[hand]])
    return typed


def random_letters(rng: random.Random) -> str:
    return _word(rng, string.ascii_lowercase)


def _mash(rng: random.Random) -> str:
    return rng.choice((row_run, home_row, keyboard_walk, random_letters))(rng)


def spaced_mashing(rng: random.Random) -> str:
    """Return mashed keys with a thumb on the space bar."""
    return " ".join(_mash(rng)[: rng.randint(3, 9)] for _ in range(rng.randint(2, 4)))


def repeated_character(rng: random.Random) -> str:
    return rng.choice(string.ascii_lowercase + "aaaあああいうえおんっアー１0") * rng.randint(4, 16)


def digits(rng: random.Random) -> str:
    typed = _word(rng, string.digits) if rng.random() < 0.7 else "1234567890"[: rng.randint(3, 10)]
    return full_width(typed) if rng.random() < 0.3 else typed


def symbols(rng: random.Random) -> str:
    return _word(rng, rng.choice((string.punctuation, "。、・！？ー〜…「」＠＃★♪")), 1, 10)


def through_ime(keys: Callable[[random.Random], str]) -> Callable[[random.Random], str]:
    return lambda rng: to_kana(keys(rng))


KINDS: dict[str, Callable[[random.Random], str]] = {
    "dummies": dummy,
    "URLs": url,
    "row runs": row_run,
    "home row": home_row,
    "keyboard walks": keyboard_walk,
    "random letters": random_letters,
    "mashing with spaces": spaced_mashing,
    "repeated characters": repeated_character,
    "digits": digits,
    "symbols": symbols,
    "IME row runs": through_ime(row_run),
    "IME home row": through_ime(home_row),
    "IME keyboard walks": through_ime(keyboard_walk),
    "IME random letters": through_ime(random_letters),
}


def generate_junk(seed: int, each: int) -> dict[str, list[str]]:
    """Return the same number of junk answers for every kind."""
    rng = random.Random(seed)
    return {kind: [make(rng) for _ in range(each)] for kind, make in KINDS.items()}
