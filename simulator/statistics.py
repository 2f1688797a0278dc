"""A simulation's statistics, as in Table 4 of the SIMMC-VR paper."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from simulator.errors import SimulationError, report_os_errors
from simulator.pose import FPS
from simulator.shop import read_shop


def summarise(folder: Path) -> dict[str, Any]:
    """Return the statistics as JSON. Objects in key frames need pixels, so `verification` counts those."""
    path = folder / "dialogs.jsonl"
    tally = _Tally()
    with report_os_errors(path), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    tally.add(json.loads(line))
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                cause = f"{type(error).__name__}: {error}"
                raise SimulationError(f"{path}, line {number} is not a dialog: {cause}") from error
    return tally.figures(folder)


class _Tally:
    def __init__(self) -> None:
        self.sums: Counter[str] = Counter()
        self.uses: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, dialog: dict[str, Any]) -> None:
        turns = dialog["turns"]
        self.sums["dialogs"] += 1
        self.sums["objects"] += len({one for turn in turns for one in turn["objects"]})
        self.sums["frames"] += turns[-1]["frames"][1] + 1 if turns else 0
        self.sums["walks"] += len(dialog.get("walks", ()))
        self.uses["flows"][dialog["flow"]] += 1
        if "shop" in dialog:
            self.uses["shops"][dialog["shop"]] += 1
        if agenda := dialog.get("agenda"):
            self.uses["agendas"][agenda["name"]] += 1
        for turn in turns:
            self._add_turn(turn)

    def _add_turn(self, turn: dict[str, Any]) -> None:
        self.sums[f"{turn['speaker']} turns"] += 1
        self.sums[f"{turn['speaker']} words"] += len(turn["text"].split())
        for field in ("act", "goal", "phase"):
            if turn.get(field):
                self.uses[field][turn[field]] += 1
        for mention in turn.get("mentions", ()):
            self.uses["mentions"][mention["kind"]] += 1
            self.sums["ambiguous"] += bool(mention.get("ambiguous"))
        if "followed" in turn:
            kind = "remedial" if "REMEDIAL" in turn["act"] else "planned"
            self.sums[kind] += 1
            self.sums[f"failed {kind}"] += not turn["followed"]

    def figures(self, folder: Path) -> dict[str, Any]:
        sums, uses = self.sums, self.uses
        dialogs, utterances = sums["dialogs"], sums["user turns"] + sums["assistant turns"]
        instructions = sums["planned"] + sums["remedial"]
        return {
            "dialogs": dialogs,
            "utterances": utterances,
            "user_turns": sums["user turns"],
            "assistant_turns": sums["assistant turns"],
            "words_per_user_turn": _mean(sums["user words"], sums["user turns"]),
            "words_per_assistant_turn": _mean(sums["assistant words"], sums["assistant turns"]),
            "utterances_per_dialog": _mean(utterances, dialogs),
            "objects_mentioned_per_dialog": _mean(sums["objects"], dialogs),
            "shops": len(uses["shops"]),
            "objects_per_shop": _mean(
                sum(len(read_shop(folder / name).objects) for name in uses["shops"]), len(uses["shops"])
            ),
            "frames_per_dialog": _mean(sums["frames"], dialogs),
            "seconds_per_utterance": _mean(sums["frames"] / FPS, utterances),
            "flows": len(uses["flows"]),
            "most_dialogs_per_flow": max(uses["flows"].values(), default=0),
            "walks": sums["walks"],
            "instructions": instructions,
            "remedial_instructions": sums["remedial"],
            "failure_rate": _mean(sums["failed planned"] + sums["failed remedial"], instructions),
            "planned_failure_rate": _mean(sums["failed planned"], sums["planned"]),
            "ambiguous_mentions": sums["ambiguous"],
            "agendas": _commonest_first(uses["agendas"]),
            "goals": _commonest_first(uses["goal"]),
            "acts": _commonest_first(uses["act"]),
            "phases": _commonest_first(uses["phase"]),
            "mention_kinds": _commonest_first(uses["mentions"]),
        }


def _mean(total: float, count: int) -> float | None:
    return round(total / count, 3) if count else None


def _commonest_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])))
