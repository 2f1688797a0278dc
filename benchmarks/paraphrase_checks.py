"""How often the paraphrase checks object to good text, and how often they miss a planted fault.

DEIXIS_SAMPLES=/path/to/samples python -m benchmarks.paraphrase_checks [--half tuning] [--show]
"""

import argparse
import os
import random
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.paraphrase_directions import measure_directions
from formats.simmc.catalogue import read_catalogue
from formats.simmc.dialogs import read_dialogs
from formats.simmc.scenes import SCENE_SUFFIX, find_scene, read_scene
from paraphrase.checking.checker import Checker
from paraphrase.checking.comparison import Requirements
from paraphrase.checking.facts import labelled_facts
from testkit.paper_paraphrases import PAPER, read_table_3

MAX_BLOCKED, MAX_WARNED, MIN_CAUGHT = 0.005, 0.10, 0.95
STATED_ATTRIBUTES = ("price", "size", "rating", "brand")
# Kept apart from the checks' vocabulary, so that the swaps are not drawn from what it knows best.
COLOURS = ("black", "white", "grey", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "beige")

Products = dict[int, dict[str, Any]]


def real_dialogs(folder: Path, catalogue: dict[str, dict[str, Any]], parity: int) -> Iterator[tuple[Any, Products]]:
    scenes = {path.name.removesuffix(SCENE_SUFFIX): path for path in (folder / "scenes").glob(f"*{SCENE_SUFFIX}")}
    for dialog in read_dialogs((folder / "simmc2_dials_dstc10_dev.json").read_bytes()).dialogs:
        names = [find_scene(name, scenes) for name in dialog["simmc"]["scene_ids"].values()]
        if int(dialog["id"]) % 2 == parity and all(names):
            objects = [one for name in names if name for one in read_scene(scenes[name].read_bytes()).objects]
            yield dialog, {one.index: catalogue[one.prefab] for one in reversed(objects)}


def requirements_of(turn: dict[str, Any], products: Products) -> Requirements:
    """Return what a turn with no template must do: keep what the assistant states, and contradict nothing."""
    labels = labelled_facts(turn)
    facts = [
        one
        for one in labels
        if one.object is not None and one.name in STATED_ATTRIBUTES and turn["speaker"] == "assistant"
    ]
    return Requirements("", facts, {one: products[one] for one in turn["objects"] if one in products}, labels)


def falsified_texts(
    text: str, requirements: Requirements, pools: dict[str, list[Any]], rng: random.Random
) -> Iterator[tuple[str, str]]:
    """Yield each attribute that the text spells out, with the text in which one of its values is made false."""
    for name, pool in pools.items():
        if name in STATED_ATTRIBUTES:
            true = {str(fact.value) for fact in requirements.facts if fact.name == name}
        else:
            values = [product[name] for product in requirements.products.values()]
            values += [label.value for label in requirements.labels if label.name == name]
            true = {word for value in values for word in (re.split(r"\W+", value) if name == "color" else [value])}
            true &= set(pool)
        flags = 0 if name == "size" else re.IGNORECASE
        places = [
            match.span()
            for value in sorted(true)
            for match in re.finditer(rf"(?<![\w'’.-]){re.escape(value)}(?![\w'’-]|\.\d)", text, flags)
        ]
        if places and (false := sorted(set(map(str, pool)) - true)):
            start, end = rng.choice(places)
            yield name, text[:start] + rng.choice(false) + text[end:]


def outcome_of(findings: Sequence[Any]) -> str:
    if any(one.blocks for one in findings):
        return "blocked"
    return "warned" if findings else "passed"


def measure_real(folder: Path, parity: int, show: bool) -> bool:
    catalogue = read_catalogue((folder / "fashion_prefab_metadata_all.json").read_bytes())
    pools = {name: sorted({product[name] for product in catalogue.values()}) for name in (*STATED_ATTRIBUTES, "type")}
    pools |= {"type": [name for name in pools["type"] if "," not in name], "color": list(COLOURS)}
    rng, counts = random.Random(0), Counter[str]()
    for dialog, products in real_dialogs(folder, catalogue, parity):
        checker = Checker(dialog["turns"], products)
        counts["dialogs"] += 1
        for turn in dialog["turns"]:
            requirements = requirements_of(turn, products)
            found = checker.check_against(requirements, turn["text"])
            outcome = outcome_of(found)
            counts.update(["turns", outcome])
            if show and found:
                print(outcome, turn["text"], found, file=sys.stderr)
            for name, text in falsified_texts(turn["text"], requirements, pools, rng):
                new = [
                    one for one in checker.check_against(requirements, text) if one not in found and one.name == name
                ]
                counts[name] += 1
                counts[f"{name} caught"] += bool(new)
                counts[f"{name} blocked"] += any(one.blocks for one in new)
                if show and not new:
                    print("missed", name, turn["text"], "→", text, file=sys.stderr)
    blocked, warned = (counts[outcome] / counts["turns"] for outcome in ("blocked", "warned"))
    print(f"{counts['turns']:,} real turns of {counts['dialogs']} dialogs:", end=" ")
    print(f"{counts['blocked']} blocked ({blocked:.2%}), {counts['warned']} warned of ({warned:.1%})\n")
    print("| Swapped | Planted | Caught | Blocked |\n|---|---|---|---|")
    for name in pools:
        shares = " | ".join(f"{counts[f'{name} {how}'] / counts[name]:.1%}" for how in ("caught", "blocked"))
        print(f"| {name} | {counts[name]:,} | {shares} |")
    planted = sum(counts[name] for name in pools)
    caught = sum(counts[f"{name} caught"] for name in pools) / planted
    print(f"| All | {planted:,} | {caught:.1%} | |\n")
    return blocked <= MAX_BLOCKED and warned <= MAX_WARNED and caught >= MIN_CAUGHT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--show", action="store_true", help="print each objection and each miss")
    args = parser.parse_args()
    if not (samples := os.environ.get("DEIXIS_SAMPLES")):
        parser.error("Set DEIXIS_SAMPLES to the folder that holds simmc2/, and has the paper at " + PAPER)
    is_held_out = args.half == "held-out"
    turns, products, paraphrases = read_table_3(Path(samples) / PAPER)
    checker = Checker(turns, products)
    passed = sum(not checker.check(number, text) for number, text in enumerate(paraphrases))
    print(f"Table 3: {passed} of {len(turns)} pass without a warning\n")
    met = measure_real(Path(samples) / "simmc2", int(is_held_out), args.show)
    met &= measure_directions(seed=8 if is_held_out else 7, show=args.show)
    return int(not met or passed < len(turns))


if __name__ == "__main__":
    sys.exit(main())
