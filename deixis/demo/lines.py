"""Generated things to say and do about a demo scene. The wording is in lines_en.toml and lines_ja.toml."""

import random
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from deixis.demo.scenes import Scene

LANGUAGES = ("en", "ja")


def utterance(scene: Scene, language: str, rng: random.Random) -> str:
    """What the person in the picture says."""
    # Real speakers sometimes say only "that one", and then only the picture can tell what they mean.
    return _line(scene, language, "vague" if rng.random() < 0.08 else "says", rng)


def response(scene: Scene, language: str, rng: random.Random) -> tuple[str, str | None]:
    """What a listener says, and what they do, if anything."""
    verbal = _line(scene, language, "replies", rng)
    if rng.random() < 0.2:
        return verbal, None
    action = _line(scene, language, "actions", rng)
    if rng.random() < 0.4:
        action = rng.choice(_wording(language)["any"]["lead_ins"]) + action[0].lower() + action[1:]
    return verbal, action


@cache
def _wording(language: str) -> dict[str, Any]:
    base = language.lower().replace("_", "-").split("-")[0]
    if base not in LANGUAGES:
        raise ValueError(f"The demo has lines in {' and '.join(LANGUAGES)}, not in {language!r}.")
    return tomllib.loads(files(__package__).joinpath(f"lines_{base}.toml").read_text(encoding="utf-8"))


def _line(scene: Scene, language: str, kind: str, rng: random.Random) -> str:
    wording = _wording(language)
    thing = wording["things"][scene.thing]
    template: str = rng.choice(wording["any"][kind] + thing.get(kind, []))
    line = template.format(thing=thing["name"], colour=wording["colours"][scene.colour])
    return line[0].upper() + line[1:]
