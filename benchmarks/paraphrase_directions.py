"""The direction checks on simulated dialogs. Each direction is reworded by rule, once truly and once falsely."""

import random
import sys
from collections import Counter
from dataclasses import asdict
from typing import Any

from paraphrase.checking.checker import Checker
from simulator.dialogs.generator import DialogGenerator
from simulator.domains.loading import load_domain

DIALOGS_PER_DOMAIN = 100
OPPOSITE = {"left": "right", "right": "left", "above": "below", "below": "above"}
TURNS = ("turn {}", "turn to your {}", "take a {}", "head {}", "make a {} turn")
SIDES = ("on the {}", "over on the {}", "to the {}", "on the {}-hand side", "at the far {}")
FROM_THE_FIGURE = {
    "left": ("just left of", "on the left of"),
    "right": ("just right of", "on the right side of"),
    "above": ("over", "right above"),
    "below": ("under", "underneath"),
}
FROM_THE_GROUND = {"left": "on its left", "right": "to its right", "above": "above it", "below": "beneath it"}


def reword_direction(turn: dict[str, Any], fact: dict[str, Any], is_true: bool, rng: random.Random) -> tuple[str, str]:
    """Return the kind of rewording, and the turn's text with the direction reworded."""
    text, (start, end) = turn["text"], fact["span"]
    *degree, value = fact["value"].split()
    if fact["name"] == "turn":
        value = value if is_true else OPPOSITE.get(value, "left")
        plain = f"turn {' '.join([*degree, value])}"
        wording = plain if degree or value == "around" else rng.choice(TURNS).format(value)
        return "Turn", text[: start - len("turn ")] + wording + text[end:]
    value = value if is_true else OPPOSITE[value]
    if fact["name"] == "side":
        return "Side", text[:start] + rng.choice(SIDES).format(value) + text[end:]
    if rng.random() < 0.5:
        return "Relation", text[:start] + rng.choice(FROM_THE_FIGURE[value]) + text[end:]
    first, last = next(one["span"] for one in turn["mentions"] if one.get("anchor") and one["span"][0] >= end)
    wording = f"with {text[first:last]} {FROM_THE_GROUND[OPPOSITE[value]]}"
    return "Relation, from the other side", text[:start] + wording + text[last:]


def measure_directions(seed: int, show: bool = False) -> bool:
    rng, counts = random.Random(seed), Counter[tuple[str, bool, bool]]()
    for domain in ("fashion", "furniture"):
        simulation = DialogGenerator(load_domain(domain, None), seed)
        for simulated in map(simulation.dialog, range(DIALOGS_PER_DOMAIN)):
            record, shop = simulated.record, simulated.shop
            products = {one.id: asdict(shop.products[one.product]) for one in shop.objects}
            checker = Checker(record["turns"], products, record["nouns"])
            for number, turn in enumerate(record["turns"]):
                for fact in (one for one in turn["facts"] if one["name"] in ("turn", "side", "relation")):
                    for is_true in (True, False):
                        how, text = reword_direction(turn, fact, is_true, rng)
                        if text == turn["text"]:
                            continue
                        found = [one for one in checker.check(number, text) if one.code != "barely_changed"]
                        counts[how, is_true, bool(found)] += 1
                        if show and bool(found) == is_true:
                            print(how, is_true, turn["text"], "→", text, found, file=sys.stderr)
    print("| Direction | True rewordings | Warned of | False ones | Caught |\n|---|---|---|---|---|")
    met = True
    for how in sorted({how for how, _, _ in counts}):
        true, false = (counts[how, kind, True] + counts[how, kind, False] for kind in (True, False))
        warned, caught = counts[how, True, True] / true, counts[how, False, True] / false
        print(f"| {how} | {true:,} | {warned:.1%} | {false:,} | {caught:.1%} |")
        met &= warned <= 0.1 and caught >= 0.95
    return met
