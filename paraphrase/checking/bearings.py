"""The directions in a text. "Left" may be a turn, a side of the view, or a relation between two things."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from paraphrase.checking.phrases import NounPhrase
from paraphrase.checking.reading import Reading
from paraphrase.checking.tokens import phrase_of
from paraphrase.checking.vocabulary import CUES

OPPOSITE = {"left": "right", "right": "left", "above": "below", "below": "above"}

SIDE_WORDS = {
    **dict.fromkeys(["left", "leftmost", "lefthand", "leftward", "leftwards"], "left"),
    **dict.fromkeys(["right", "rightmost", "righthand", "rightward", "rightwards"], "right"),
}
_BEFORE_A_SIDE = frozenset(
    ["the", "my", "your", "our", "far", "on", "top", "bottom", "upper", "lower", "back", "front"]
)
_WORDS_TO_THE_GROUND = 4


@dataclass(frozen=True)
class Bearing:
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


def bearings(reading: Reading, phrases: Sequence[NounPhrase]) -> list[Bearing]:
    found = [_sideways(reading, at, phrases) for at, word in enumerate(reading.words) if word in SIDE_WORDS]
    found += _upright(reading, phrases)
    for cue in CUES["around"]:
        found += [Bearing("turn", "around", at, at + len(phrase_of(cue))) for at in reading.find(cue)]
    return sorted(found, key=lambda bearing: (bearing.first, bearing.end))


def _sideways(reading: Reading, at: int, phrases: Sequence[NounPhrase]) -> Bearing:
    value, before, end = SIDE_WORDS[reading.word(at)], reading.word(at - 1), at + 1
    while reading.word(end) in ("hand", "side"):
        end += 1
    after = reading.word(end)
    if before in ("its", "their", "whose") or (after == "of" and reading.word(end + 1) in ("it", "them", "which")):
        return _told_from_the_ground(value, at, end, phrases)
    if after == "of" and (relation := _told_from_the_figure(value, at, end + 1, phrases)):
        return relation
    start, degrees = at, CUES["slightly"] | CUES["sharply"]
    while reading.word(start - 1) in CUES["within_a_turn"] | degrees:
        start -= 1
    # The degree may go before the turning word, as in "a sharp turn to the right".
    if reading.word(start - 1) in CUES["turning"] and reading.word(start - 2) in CUES["turns_alone"]:
        start -= 1
    lead = reading.words[max(start - 1, 0) : at]
    is_another_right = value == "right" and after in CUES["after_other_rights"] and end == at + 1
    # "Hard right" and "sharp left" are turns with no verb.
    is_turn = after == "turn" or not CUES["turning"].isdisjoint(lead) or before in CUES["turns_alone"]
    # So is "Left, sharply."
    closing = end + (after == ",")
    if reading.word(closing) in CUES["turns_alone"] and not reading.word(closing + 1).isalpha():
        is_turn |= before not in _BEFORE_A_SIDE
    if is_turn and not (is_another_right and after not in ("here", "there", "now")):
        following = [word for word in reading.words[end : end + 3] if word != ","][:2]
        near = {*lead, *following} - {"far", "well", "half"}
        # A veer is slight unless another word says otherwise.
        told = (near - CUES["turning"]) & degrees or near
        degree = next((name for name in ("slightly", "sharply") if CUES[name] & told), "")
        # "Look to your left" may as well say where something is.
        return Bearing(None if "look" in lead else "turn", value, at, end, degree)
    is_side = (before in _BEFORE_A_SIDE and not is_another_right) or end > at + 1 or reading.word(at).endswith("most")
    return Bearing("side" if is_side else None, value, at, end)


def _upright(reading: Reading, phrases: Sequence[NounPhrase]) -> Iterator[Bearing]:
    for value in ("above", "below"):
        for cue in CUES[value]:
            for at in reading.find(cue):
                end = at + len(phrase_of(cue))
                after = reading.word(end)
                if after in ("it", "them", "which") or (cue != "over" and not after.isalnum() and after != "$"):
                    yield _told_from_the_ground(value, at, end, phrases)
                elif after not in ("to", "there", "here", "on", "at", "by", "in", "and", "$") and (
                    relation := _told_from_the_figure(value, at, end, phrases)
                ):
                    yield relation


def _told_from_the_figure(value: str, at: int, end: int, phrases: Sequence[NounPhrase]) -> Bearing | None:
    """The hat left of the coat. Left of the coat is a hat."""
    later = [phrase for phrase in phrases if phrase.first >= end]
    if not later or later[0].first - end >= _WORDS_TO_THE_GROUND:
        return None
    earlier = [phrase for phrase in phrases if phrase.end <= at]
    figure = next(iter(earlier[-1:] + later[1:2]), None)
    return Bearing("relation", value, at, end, figure=figure, ground=later[0])


def _told_from_the_ground(value: str, at: int, end: int, phrases: Sequence[NounPhrase]) -> Bearing:
    """The coat with a hat on its left. See the coat? On its left is a hat."""
    earlier = [phrase for phrase in phrases if phrase.end <= at]
    later = [phrase for phrase in phrases if phrase.first >= end]
    follows_its_figure = len(earlier) > 1 and at - earlier[-1].end <= 4 and (earlier[-1].is_landmark or not later)
    pair = earlier[-2:] if follows_its_figure else earlier[-1:] + later[:1]
    ground, figure = pair if len(pair) == 2 else (None, None)
    return Bearing("relation", value, at, end, figure=figure, ground=ground)
