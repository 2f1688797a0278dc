"""The SIMMC-VR paper's figures for dialogs: its Table 4, and Figures 4 and 5."""

import json
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import pairwise
from typing import Any

from formats.charts.bars import bin_counts, histogram, horizontal_bars
from formats.charts.figures import Chart, Figure, ResultTable
from formats.charts.flows import flow_chart
from formats.dialogs import key_frame_of
from formats.frame_boxes import FrameBoxes, FrameSpan
from formats.words import count_words, has_unspaced_text
from paraphrase.releasing.rows import DIALOGS
from releases.frozen import Row, stored_blocks
from releases.models import SPLITS
from releases.outputs import OutputContext, Result
from releases.writers import Statistics

_SPEAKERS = {"user": "User", "assistant": "Assistant"}
_MEANS = {
    "words_per_user_turn": "Words a user turn",
    "words_per_assistant_turn": "Words an assistant turn",
    "utterances_per_dialog": "Utterances a dialog",
    "objects_mentioned_per_dialog": "Objects mentioned a dialog",
    "objects_in_key_frames": "Objects in a key frame",
    "objects_per_environment": "Objects an environment",
    "frames_per_dialog": "Frames a video",
    "seconds_per_spoken_utterance": "Seconds a spoken utterance",
}
# The paper charts four rounds.
_STEPS_CHARTED = 8
_LONGEST_DRAWN, _FARTHEST_DRAWN, _MOST_ACTS_DRAWN = 50, 20, 30


class _Tally:
    def __init__(self) -> None:
        self._sums, self._counts = defaultdict[str, float](float), Counter[str]()
        self._counts_characters = False
        self._shops: set[str] = set()
        self._histograms: dict[str, dict[str, Counter[Any]]] = defaultdict(
            lambda: {one: Counter() for one in _SPEAKERS}
        )
        self._links = Counter[tuple[int, str, str]]()

    def _add_to_mean(self, name: str, value: float) -> None:
        self._sums[name] += value
        self._counts[name] += 1

    def add(self, row: Row, boxes: FrameBoxes, objects_in_shop: int | None) -> None:
        turns = row["turns"]
        self._add_to_mean("utterances_per_dialog", len(turns))
        self._add_to_mean("objects_mentioned_per_dialog", len({one for turn in turns for one in turn["objects"]}))
        if "video" in row["media"]:
            self._add_to_mean("frames_per_dialog", max(turn["frames"][1] for turn in turns) + 1)
        if objects_in_shop is not None and row["shop"] not in self._shops:
            self._shops.add(row["shop"])
            self._add_to_mean("objects_per_environment", objects_in_shop)
        last_mention: dict[int, int] = {}
        for number, turn in enumerate(turns):
            self._add_turn(turn, boxes, row.get("speech", {}).get("timing") == "speech")
            distances = (number - last_mention[one] for one in set(turn["objects"]) & last_mention.keys())
            self._histograms["coreference_distances"][turn["speaker"]].update(distances)
            last_mention |= dict.fromkeys(turn["objects"], number)
        self._links.update((step, *pair) for step, pair in enumerate(pairwise(_steps_of(turns))))

    def _add_turn(self, turn: Row, boxes: FrameBoxes, is_spoken: bool) -> None:
        speaker, words = turn["speaker"], count_words(turn["text"])
        self._counts_characters |= has_unspaced_text(turn["text"])
        self._add_to_mean(f"words_per_{speaker}_turn", words)
        self._histograms["utterance_lengths"][speaker][words] += 1
        act, _, activity = (turn["act"] or "").partition(":")
        for name, part in (("acts", act), ("activities", activity)):
            counts = self._histograms[name][speaker]
            if part:
                counts[part] += 1
        if turn["phase"] == "static" and (seen := boxes.at(key_frame_of(turn))) and seen.boxes:
            self._add_to_mean("objects_in_key_frames", len(seen.boxes))
        if is_spoken:
            self._add_to_mean("seconds_per_spoken_utterance", turn["seconds"])

    def result(self) -> Result:
        return {
            "dialogs": self._counts["utterances_per_dialog"],
            "counts_characters": self._counts_characters,
            "utterances": int(self._sums["utterances_per_dialog"]),
            **{name: self._sums[name] / self._counts[name] if self._counts[name] else None for name in _MEANS},
            **{
                name: {one: sorted(counts.items()) for one, counts in by.items()}
                for name, by in self._histograms.items()
            },
            "transitions": sorted((*link, count) for link, count in self._links.items()),
        }


def _steps_of(turns: list[Row]) -> list[str]:
    """Return a label for each of the first turns, such as ASK:GET:U1 for the user's second."""
    spoken, steps = Counter[str](), []
    for turn in turns[:_STEPS_CHARTED]:
        steps.append(f"{turn['act'] or 'UNLABELLED'}:{turn['speaker'][0].upper()}{spoken[turn['speaker']]}")
        spoken[turn["speaker"]] += 1
    return steps


def _compute(output: OutputContext) -> Result:
    frozen = output.frozen
    stored = {f"../{entry['path']}": entry["storage_name"] for entry in frozen.media()}

    def contents(path: str) -> bytes:
        return b"".join(stored_blocks(stored[path], path))

    objects_in = lru_cache(1000)(lambda shop: len(json.loads(contents(shop))["objects"]))
    overall, domains = _Tally(), defaultdict[str, _Tally](_Tally)
    for done, row in enumerate(row for split in SPLITS for row in frozen.rows(DIALOGS, split)):
        output.context.progress(done / frozen.count(DIALOGS), "Reading the dialogs")
        # Deixis wrote these, so they need none of read_boxes's slow checks.
        lines = map(json.loads, contents(row["media"]["boxes"]).splitlines()) if "boxes" in row["media"] else ()
        boxes = FrameBoxes(FrameSpan(one["frames"][0], one["frames"][1], one["size"], one["boxes"]) for one in lines)
        for tally in (overall, domains[row["domain"] or "no domain"]):
            tally.add(row, boxes, objects_in(row["shop"]) if "shop" in row else None)
    return {"all": overall.result(), "domains": {name: tally.result() for name, tally in domains.items()}}


def _figures(result: Result) -> list[Figure]:
    overall, domains = result["all"], dict(sorted(result["domains"].items()))
    columns = [("All", overall), *domains.items()] if len(domains) > 1 else list(domains.items())
    unit = "Words or characters" if overall.get("counts_characters") else "Words"
    rows = [
        [label.replace("Words", unit), *(one[name] for _, one in columns)]
        for name, label in {"dialogs": "Dialogs", "utterances": "Utterances", **_MEANS}.items()
    ]
    note = "As Table 4 of the SIMMC-VR paper. Words are split at spaces. A dash is for what the release does not hold."
    if overall.get("counts_characters"):
        note += " Scripts without spaces are counted in characters."

    def distribution(name: str, caption: str, most: int, across: str, up: str) -> Chart:
        categories, counts = bin_counts({label: overall[name][one] for one, label in _SPEAKERS.items()}, most)
        return Chart(name.replace("_", "-"), caption, histogram(caption, categories, counts, across, up))

    def ranking(name: str) -> Chart:
        counts = {label: Counter(dict(overall[name][one])) for one, label in _SPEAKERS.items()}
        ranked = [one for one, _ in sum(counts.values(), Counter()).most_common(_MOST_ACTS_DRAWN)]
        series = {label: [own[one] for one in ranked] for label, own in counts.items()}
        return Chart(name, name.capitalize(), horizontal_bars(name.capitalize(), ranked, series))

    since = "Utterances since the object’s last mention"
    figures: list[Figure] = [
        ResultTable("dialogs", "Dialog statistics", ["", *(name for name, _ in columns)], rows, note),
        distribution("utterance_lengths", "Utterance lengths", _LONGEST_DRAWN, unit, "Utterances"),
        distribution("coreference_distances", "Coreference distances", _FARTHEST_DRAWN, since, "Mentions"),
        ranking("acts"),
        ranking("activities"),
    ]
    note = "The first eight utterances. U1 is the user’s second turn, and A1 the assistant’s."
    for number, (name, domain) in enumerate(domains.items(), 1):
        svg = flow_chart("Act transitions", domain["transitions"])
        figures.append(Chart(f"transitions-{number}", f"Act transitions in {name}", svg, note, is_wide=True))
    return figures


DIALOG_STATISTICS = Statistics("dialogs", _compute, _figures)
