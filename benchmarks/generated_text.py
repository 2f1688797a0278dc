"""Random English replies for scripted workers to submit."""

import random

WORDS = (
    "that looks heavy shall I carry it for you the red one near window would be nice today perhaps we could ask "
    "someone about those flowers they seem fresh let me take a closer look before deciding what to do next"
)


def generated_reply(rng: random.Random) -> dict[str, str]:
    return {field: " ".join(rng.choices(WORDS.split(), k=rng.randint(4, 9))) for field in ("verbal", "non_verbal")}
