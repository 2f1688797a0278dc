"""Splitting text into words, in scripts with spaces and without. The Japanese tokeniser needs fugashi and ipadic."""

import gzip
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import msgpack
from babel import Locale, UnknownLocaleError

_TOKEN = re.compile(r"\w+(?:['’]\w+)*|[^\w\s]")

# Once in ten million words. Most mashing that has found its way into text is rarer.
_LEAST_ZIPF_FREQUENCY = 2

Tokeniser = Callable[[str], list[str]]


def base_language(code: str) -> str:
    return re.split("[-_]", code.strip().lower())[0]


@lru_cache(maxsize=100)
def locale_of(code: str) -> Locale:
    """Return a language's conventions for numbers, dates and plurals, or those of English if they are unknown."""
    try:
        return Locale.parse(code, sep="-")
    except (UnknownLocaleError, ValueError):
        return Locale("en")


def is_known_word(text: str) -> bool:
    """Return whether a text is one word, name or abbreviation that is in use in English, by wordfreq's counts."""
    word = text.rstrip(".!?")
    if not (word.isascii() and word.isalpha()):
        return False
    return f" {word.lower()} " in _known_words().get((len(word), word[0].lower()), "")


@cache
def _known_words() -> dict[tuple[int, str], str]:
    """Return the known words between spaces, by length and initial. That takes 1 MB, and wordfreq's own reader 50."""
    package = find_spec("wordfreq")
    assert package and package.origin
    words = defaultdict[tuple[int, str], bytearray](bytearray)
    with gzip.open(Path(package.origin).parent / "data/large_en.msgpack.gz") as file:
        # It is a header, and then a list of words for each hundredth of the Zipf scale, from 9 downwards.
        lists = msgpack.Unpacker(file)
        lists.read_array_header()
        for listed in islice(lists, 1, 2 + 100 * (9 - _LEAST_ZIPF_FREQUENCY)):
            for word in filter(str.isascii, listed):
                words[len(word), word[:1]] += f" {word}".encode()
    return {key: f"{own.decode()} " for key, own in words.items()}


def word_tokeniser(language: str) -> tuple[str, Tokeniser]:
    """Return the name of a language's tokeniser, and the tokeniser. Punctuation marks are words, as in MeCab."""
    if base_language(language) != "ja":
        return "words and punctuation marks, in lower case", lambda text: _TOKEN.findall(text.lower())
    import ipadic
    from fugashi import GenericTagger

    tagger = GenericTagger(f"{ipadic.MECAB_ARGS} -Owakati")
    return "MeCab with IPADIC", lambda text: str(tagger.parse(text)).split()


# As ranges for a character class: Thai and Lao, Tibetan, Myanmar, Khmer, kana and Han.
_WITHOUT_SPACES = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U0003134f"
)
# Korean has spaces, but joins particles to names.
UNSPACED = _WITHOUT_SPACES + "\uac00-\ud7a3"


@cache
def token_pattern() -> re.Pattern[str]:
    """Match a run of letters and digits, or one character of a script in which a name has no space after it."""
    return re.compile(_word(UNSPACED))


@cache
def counting_pattern() -> re.Pattern[str]:
    """Match a word with its apostrophes, one character of a script without spaces, or a punctuation mark."""
    return re.compile(rf"{_word(_WITHOUT_SPACES, joiners=chr(39) + '’_')}|\S")


def has_unspaced_text(text: str) -> bool:
    return bool(re.search(f"[{_WITHOUT_SPACES}]", text))


def count_words(text: str) -> int:
    """Count the words between spaces. In a script without spaces, count its characters."""
    return sum(len(token_pattern().findall(part)) if has_unspaced_text(part) else 1 for part in text.split())


def _word(singly: str, joiners: str = "") -> str:
    # \w leaves out combining marks, such as the vowel signs of Hindi and Thai.
    marks = "".join(one for one in map(chr, range(0x300, 0x10000)) if unicodedata.category(one).startswith("M"))
    run = rf"[^\W_{singly}]+(?:[{marks}]+[^\W_{singly}]*)*"
    joined = rf"{run}(?:[{joiners}]{run})*" if joiners else run
    return rf"{joined}|[^\W_][{marks}\uff9e\uff9f]*"
