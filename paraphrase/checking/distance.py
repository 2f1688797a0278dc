"""How far a paraphrase is from its template."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from paraphrase.checking.vocabulary import Token, phrase_of, tokenise

Span = tuple[int, int]


def words_of(text: str) -> list[str]:
    """Return the words in lower case, without punctuation. Where a script has no spaces, each character is a word."""
    return [word for word in phrase_of(text) if word[0].isalnum()]


def distance(template: str, text: str) -> float:
    """Return 0 for the same words in the same order, up to 1 for no word in common."""
    old, new = words_of(template), words_of(text)
    return 1 - 2 * len(common_words(old, new)) / (len(old) + len(new)) if old or new else 0


def word_pairs(texts: Iterable[str]) -> list[tuple[str, str]]:
    return [pair for text in texts for pair in pairwise(words_of(text))]


def changed_spans(template: str, text: str) -> tuple[list[Span], list[Span]]:
    """Return the spans of words that are only in the template, and those only in the paraphrase."""
    old, new = ([token for token in tokenise(one) if token.text[0].isalnum()] for one in (template, text))
    common = common_words([token.text for token in old], [token.text for token in new])
    return _runs_between(old, [at for at, _ in common]), _runs_between(new, [at for _, at in common])


def _runs_between(tokens: Sequence[Token], kept: Sequence[int]) -> list[Span]:
    gaps = pairwise([-1, *kept, len(tokens)])
    return [(tokens[before + 1].start, tokens[after - 1].end) for before, after in gaps if after - before > 1]


def common_words(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Return the places, in each list, of the words of a longest common subsequence.

    A row of the usual table is held as the bits of one integer, so a word costs a few operations. difflib takes cubic
    time on text that repeats itself.
    """
    places: dict[str, int] = defaultdict(int)
    for at, word in enumerate(old):
        places[word] |= 1 << at
    # A bit of a row is 0 where that word of `old` lengthens the subsequence.
    all_bits = (1 << len(old)) - 1
    rows = [all_bits]
    for word in new:
        matched = rows[-1] & places[word]
        rows.append(((rows[-1] + matched) | (rows[-1] - matched)) & all_bits)

    common, in_old, in_new = [], len(old), len(new)
    while in_old and in_new:
        bit = 1 << (in_old - 1)
        if rows[in_new] & bit:
            in_old -= 1
        elif not rows[in_new - 1] & bit:
            in_new -= 1
        else:
            in_old, in_new = in_old - 1, in_new - 1
            common.append((in_old, in_new))
    return common[::-1]
