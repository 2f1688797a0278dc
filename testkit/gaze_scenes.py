"""Synthetic scenes in which only the gaze tells which thing is meant."""

import hashlib
import json
import random
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from deixis.demo.drawing import CENTRE, COLOURS, HEIGHT, THINGS, WALLS, WIDTH, Pen, draw_room

TASK = "verbal"
UTTERANCES = ("Look at that!", "What do you think of it?", "I like that one.", "Should I get it?", "Isn't it nice?")
RESPONSES = ("The {}? It is lovely.", "You mean the {}?", "I would take that {}.", "What a fine {}!")
_PLACES = [(x, y) for x in (160, 373, 587, 800) for y in (260, 540)]
_THINGS_IN_SCENE = 5


def draw_scene(rng: random.Random, path: Path) -> dict[str, list[float]]:
    """Save a room with five things in it, and return where each is, as fractions of the picture."""
    wall = rng.choice(WALLS)
    picture = Image.new("RGB", (WIDTH, HEIGHT), wall)
    pen, places = Pen(ImageDraw.Draw(picture)), {}
    draw_room(pen, rng, wall, shop=rng.random() < 0.5)
    things = rng.sample(sorted(THINGS), _THINGS_IN_SCENE)
    for thing, (x, y) in zip(things, rng.sample(_PLACES, _THINGS_IN_SCENE), strict=True):
        stand = pen.at(x + rng.uniform(-25, 25), y + rng.uniform(-30, 30), rng.uniform(1.2, 1.6))
        THINGS[thing](stand, rng.choice(list(COLOURS.values())))
        x_seen, y_seen = stand.locate(*CENTRE)
        # Nobody marks the very middle.
        places[thing] = [(x_seen + rng.gauss(0, 12)) / WIDTH, (y_seen + rng.gauss(0, 12)) / HEIGHT]
    picture.save(path)
    return places


def scene_rows(rng: random.Random, root: Path, name: str, negatives: int) -> list[dict[str, Any]]:
    """Return two questions about a new scene. Each negative names another thing."""
    places, eye = draw_scene(rng, root / "media" / name), [rng.uniform(0.05, 0.95), rng.uniform(0.05, 0.3)]
    shared = {"image": name, "media": f"media/{name}", "width": WIDTH, "height": HEIGHT, "eye": eye}
    rows = []
    for thing in rng.sample(sorted(places), 2):
        named = [thing, *rng.sample(sorted(set(THINGS) - {thing}), negatives)]
        response, *others = (rng.choice(RESPONSES).format(one) for one in named)
        texts = {"utterance": rng.choice(UTTERANCES), "response": response, "negatives": others}
        rows.append({"id": f"{name} {thing}", **shared, "gaze": places[thing], **texts})
    return rows


def write_release(root: Path, scenes: dict[str, int], seed: int = 0) -> Path:
    """Write a release of such scenes, with as much of a manifest as `deixis train` reads."""
    rng, files, splits = random.Random(seed), {}, {}
    for folder in ("media", TASK):
        (root / folder).mkdir(parents=True)
    for split, count in scenes.items():
        negatives = 1 if split == "train" else 9
        rows = [row for n in range(count) for row in scene_rows(rng, root, f"{split}-{n}.jpg", negatives)]
        data = "".join(json.dumps(row) + "\n" for row in rows).encode()
        (root / TASK / f"{split}.jsonl").write_bytes(data)
        files[f"{TASK}/{split}.jsonl"] = {"sha256": hashlib.sha256(data).hexdigest()}
        splits[split] = {"rows": len(rows), "without_negatives": 0}
    manifest = {"name": "Synthetic", "language": "en", "tasks": {TASK: {"splits": splits}}, "files": files}
    (root / "manifest.json").write_text(json.dumps(manifest | {"media_files": sum(scenes.values())}))
    return root
