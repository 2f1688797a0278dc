"""The noun phrases of a text, and its directions. "Left" may be a turn, a side of the view, or a relation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from paraphrase.checking.parsed_text import ParsedText, Term
from paraphrase.checking.vocabulary import CUES, phrase_of

_WORDS_BEFORE_A_NOUN = 3

# The kind and the meanings of each term of a phrase.
Description = tuple[tuple[str, frozenset[str]], ...]
OPPOSITE = {"left": "right", "right": "left", "above": "below", "below": "above"}
SIDE_WORDS = {
    **dict.fromkeys(["left", "leftmost", "lefthand", "leftward", "leftwards"], "left"),
    **dict.fromkeys(["right", "rightmost", "righthand", "rightward", "rightwards"], "right"),
}
_WORDS_TO_THE_GROUND = 4


@dataclass(frozen=True)
class NounPhrase:
    """A type with its colours. A landmark is a phrase that only places another."""

    first: int
    end: int
    colours: tuple[Term, ...]
    # None for "the red one", and for a colour alone.
    type: Term | None
    is_landmark: bool
    patterns: tuple[Term, ...] = ()

    @cached_property
    def description(self) -> Description:
        """What the phrase says, wherever it stands."""
        return tuple((term.kind, term.values) for term in (*self.colours, self.type, *self.patterns) if term)


def noun_phrases(parsed: ParsedText) -> list[NounPhrase]:
    types = {term.first: term for term in parsed.terms("type")}
    found, used = [], set()
    for colours in _colour_runs(parsed):
        first, end = colours[0].first, colours[-1].end
        head = _head_after(parsed, end, types)
        if head is None and parsed.word(first - 1) == "in":
            head = next((term.first for term in types.values() if term.end == first - 1), None)
        noun = None if head is None else types.get(head)
        if head is not None and noun is None and parsed.word(head) in CUES["fixtures"]:
            continue
        if head is not None:
            used.add(head)
            first, end = min(first, head), max(end, noun.end if noun else head + 1)
        found.append(_whole_phrase(parsed, first, end, colours, noun))
    for noun in types.values():
        if noun.first not in used and noun.is_sure:
            found.append(_whole_phrase(parsed, noun.first, noun.end, (), noun))
    return sorted(found, key=lambda phrase: phrase.first)


def _whole_phrase(parsed: ParsedText, first: int, end: int, colours: tuple[Term, ...], noun: Term | None) -> NounPhrase:
    patterns = tuple(term for term in parsed.terms("pattern") if first <= term.end <= end)
    first = min([first, *(term.first for term in patterns)])
    return NounPhrase(first, end, colours, noun, _is_landmark(parsed, first), patterns)


def _colour_runs(parsed: ParsedText) -> list[tuple[Term, ...]]:
    runs: list[list[Term]] = []
    for term in parsed.terms("color"):
        if runs and CUES["between_colours"].issuperset(parsed.words[runs[-1][-1].end : term.first]):
            runs[-1].append(term)
        else:
            runs.append([term])
    return [tuple(run) for run in runs]


def _head_after(parsed: ParsedText, start: int, types: dict[int, Term]) -> int | None:
    for at in range(start, start + _WORDS_BEFORE_A_NOUN + 1):
        word = parsed.word(at)
        if word == "pair" and parsed.word(at + 1) == "of":
            return _head_after(parsed, at + 2, types) or at
        if (at in types and (types[at].is_sure or at == start)) or word in CUES["stand_ins"] | CUES["fixtures"]:
            return at
        if not word.isalpha() or word in CUES["phrase_breaks"] or word in CUES["landmark"]:
            return None
    return None


def _is_landmark(parsed: ParsedText, first: int) -> bool:
    for at in range(first - 1, max(first - 6, -1), -1):
        word, before = parsed.word(at), parsed.word(at - 1)
        if word in CUES["landmark"] or f"{before} {word}" in CUES["landmark"]:
            return True
        if not word.isalnum() or (
            word in CUES["phrase_breaks"] - {"the", "a", "an", "that"} and (before, word) != ("pair", "of")
        ):
            return False
    return False


@dataclass(frozen=True)
class Direction:
    # turn, side, relation, or None for a word that may be no direction at all.
    role: str | None
    value: str
    first: int
    end: int
    # Of a turn: slightly, sharply or nothing.
    degree: str = ""
    # Of a relation: the figure lies that way from the ground.
    figure: NounPhrase | None = None
    ground: NounPhrase | None = None


def find_directions(parsed: ParsedText, phrases: Sequence[NounPhrase]) -> list[Direction]:
    found = [_horizontal(parsed, at, phrases) for at, word in enumerate(parsed.words) if word in SIDE_WORDS]
    found += _vertical(parsed, phrases)
    for cue in CUES["around"]:
        found += [Direction("turn", "around", at, at + len(phrase_of(cue))) for at in parsed.find(cue)]
    return sorted(found, key=lambda direction: (direction.first, direction.end))


def _horizontal(parsed: ParsedText, at: int, phrases: Sequence[NounPhrase]) -> Direction:
    value, before, end = SIDE_WORDS[parsed.word(at)], parsed.word(at - 1), at + 1
    while parsed.word(end) in ("hand", "side"):
        end += 1
    after = parsed.word(end)
    if before in ("its", "their", "whose") or (after == "of" and parsed.word(end + 1) in ("it", "them", "which")):
        return _relation_after_ground(value, at, end, phrases)
    if after == "of" and (relation := _relation_before_ground(value, at, end + 1, phrases)):
        return relation
    start, degrees = at, CUES["slightly"] | CUES["sharply"]
    while parsed.word(start - 1) in CUES["within_a_turn"] | degrees:
        start -= 1
    # The degree may go before the turning word, as in "a sharp turn to the right".
    if parsed.word(start - 1) in CUES["turning"] and parsed.word(start - 2) in CUES["turns_alone"]:
        start -= 1
    lead = parsed.words[max(start - 1, 0) : at]
    is_another_right = value == "right" and after in CUES["after_other_rights"] and end == at + 1
    # "Hard right" and "sharp left" are turns with no verb.
    is_turn = after == "turn" or not CUES["turning"].isdisjoint(lead) or before in CUES["turns_alone"]
    # So is "Left, sharply."
    closing = end + (after == ",")
    if parsed.word(closing) in CUES["turns_alone"] and not parsed.word(closing + 1).isalpha():
        is_turn |= before not in CUES["before_a_side"]
    if is_turn and not (is_another_right and after not in ("here", "there", "now")):
        following = [word for word in parsed.words[end : end + 3] if word != ","][:2]
        near = {*lead, *following} - {"far", "well", "half"}
        # A veer is slight unless another word says otherwise.
        degree_words = (near - CUES["turning"]) & degrees or near
        degree = next((name for name in ("slightly", "sharply") if CUES[name] & degree_words), "")
        # "Look to your left" may as well say where something is.
        return Direction(None if "look" in lead else "turn", value, at, end, degree)
    is_side = (
        (before in CUES["before_a_side"] and not is_another_right) or end > at + 1 or parsed.word(at).endswith("most")
    )
    return Direction("side" if is_side else None, value, at, end)


def _vertical(parsed: ParsedText, phrases: Sequence[NounPhrase]) -> Iterator[Direction]:
    for value in ("above", "below"):
        for cue in CUES[value]:
            for at in parsed.find(cue):
                end = at + len(phrase_of(cue))
                after = parsed.word(end)
                if after in ("it", "them", "which") or (cue != "over" and not after.isalnum() and after != "$"):
                    yield _relation_after_ground(value, at, end, phrases)
                elif after not in ("to", "there", "here", "on", "at", "by", "in", "and", "$") and (
                    relation := _relation_before_ground(value, at, end, phrases)
                ):
                    yield relation


def _relation_before_ground(value: str, at: int, end: int, phrases: Sequence[NounPhrase]) -> Direction | None:
    """Read a relation such as "the hat left of the coat" or "left of the coat is a hat"."""
    later = [phrase for phrase in phrases if phrase.first >= end]
    if not later or later[0].first - end >= _WORDS_TO_THE_GROUND:
        return None
    earlier = [phrase for phrase in phrases if phrase.end <= at]
    figure = next(iter(earlier[-1:] + later[1:2]), None)
    return Direction("relation", value, at, end, figure=figure, ground=later[0])


def _relation_after_ground(value: str, at: int, end: int, phrases: Sequence[NounPhrase]) -> Direction:
    """Read a relation such as "the coat with a hat on its left" or "See the coat? On its left is a hat"."""
    earlier = [phrase for phrase in phrases if phrase.end <= at]
    later = [phrase for phrase in phrases if phrase.first >= end]
    follows_its_figure = len(earlier) > 1 and at - earlier[-1].end <= 4 and (earlier[-1].is_landmark or not later)
    pair = earlier[-2:] if follows_its_figure else earlier[-1:] + later[:1]
    ground, figure = pair if len(pair) == 2 else (None, None)
    return Direction("relation", value, at, end, figure=figure, ground=ground)
