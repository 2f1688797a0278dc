"""The labels that a training split uses. They size a model's heads, and are saved with it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from modeling.learn.dialogs.examples import Dialog, examples_in
from modeling.learn.dialogs.states import value_text

LOOKS = ("type", "color", "pattern")
_MOST_VALUES, _MOST_SLOTS = 200, 40


@dataclass(frozen=True)
class Labels:
    acts: list[str]
    requests: list[str]
    # The values of each slot, in users' turns and in instructions.
    slots: dict[str, list[Any]]
    # The values of each of LOOKS in the catalogues.
    looks: dict[str, list[str]]
    has_failures: bool
    # For guessing: the label of each training turn, by kind.
    drawn_from: dict[str, list[Any]]

    @classmethod
    def of(cls, dialogs: Sequence[Dialog], for_guessing: bool = False) -> "Labels":
        examples = examples_in(dialogs)
        states = [one.state for one in examples if one.is_tracked]
        values, counts = defaultdict[str, dict[str, Any]](dict), defaultdict[str, Counter[str]](Counter)
        for one in examples:
            for name, value in one.state.slots.items() if one.is_tracked or one.failed is not None else ():
                values[name][value_text(value)] = value
                counts[name][value_text(value)] += 1
        names = sorted(sorted(counts, key=lambda name: -counts[name].total())[:_MOST_SLOTS])
        products = [product for dialog in dialogs for product in dialog.scene.products.values()]
        failures = [one.failed for one in examples if one.failed is not None]
        drawn_from: dict[str, list[Any]] = {
            "act": [state.act for state in states],
            "slots": [state.slots for state in states],
            "request_slots": [state.request_slots for state in states],
            "objects": [len(set(state.objects)) for state in states],
            "failed": failures,
        }
        return cls(
            sorted({state.act for state in states}),
            sorted({name for state in states for name in state.request_slots}),
            {name: [values[name][text] for text, _ in counts[name].most_common(_MOST_VALUES)] for name in names},
            {name: sorted({str(product.get(name) or "") for product in products}) for name in LOOKS},
            len(set(failures)) == 2,
            drawn_from if for_guessing else {},
        )
