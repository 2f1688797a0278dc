"""Small filmed dialogs: coloured things on a wall, and a user who turns as told or the other way."""

import json
import random

from PIL import Image

from testkit import files
from testkit.dialogs import lines
from tests.support.videos import clip_of

SIZE, STEP = (96, 54), 8
COLOURS, TYPES = ["red", "blue", "green", "yellow"], ["hat", "coat"]


def toy_dialog(number, brand="Alder Row"):
    """The dialog and its media."""
    rng, name = random.Random(number), f"d{number}"
    ids = rng.sample(range(50), 4)
    products = {
        one: {"type": rng.choice(TYPES), "color": colour, "brand": brand}
        for one, colour in zip(ids, rng.sample(COLOURS, 4), strict=True)
    }
    asked, offered, other, _ = rng.sample(ids, 4)
    said = {one: f"{product['color']} {product['type']}" for one, product in products.items()}
    side, followed = rng.choice(["left", "right"]), number % 3 > 0
    labels = [
        ("user", "ASK:GET", f"How much is the {said[asked]}?", {"objects": [asked], "request_slots": ["price"]}),
        ("assistant", "INFORM:GET", "It costs $20.", {"objects": [asked]}),
        (
            "user",
            "REQUEST:GET",
            f"Show me a {products[offered]['type']} by {brand}.",
            {"slots": {"type": products[offered]["type"], "brand": brand}},
        ),
        (
            "assistant",
            "INFORM:GET",
            f"Here are the {said[offered]} and the {said[other]}.",
            {"objects": [offered, other]},
        ),
        (
            "assistant",
            "INFORM:DIRECTION_TURN",
            f"Turn slightly {side}.",
            {"slots": {"turn": f"slightly {side}"}, "followed": followed},
        ),
        ("user", "REQUEST:ADD_TO_CART", f"I will take the {said[other]} from before.", {"objects": [other]}),
        ("assistant", "CONFIRM:ADD_TO_CART", "It is in your cart.", {"objects": [other]}),
    ]
    turns = [
        {"speaker": speaker, "act": act, "text": text, "frames": [at * STEP, at * STEP + STEP - 1], **more}
        for at, (speaker, act, text, more) in enumerate(labels)
    ]
    media = {"video": f"{name}.mp4", "boxes": f"{name}.boxes.jsonl", "poses": f"{name}.poses.json"}
    contents = _filmed(rng, products, 1 if (side == "left") == followed else -1)
    dialog = {"id": name, "domain": "fashion", "turns": turns, "products": products, "media": media}
    return dialog, dict(zip(media.values(), contents, strict=True))


def _filmed(rng, products, to_the_left):
    wall = (
        Image.frombytes("L", (24, 5), rng.randbytes(120)).resize((3 * SIZE[0], SIZE[1]), Image.BICUBIC).convert("RGB")
    )
    boxes = {
        one: [6 + 22 * place, 10, 16, 14 if product["type"] == "hat" else 36]
        for place, (one, product) in enumerate(products.items())
    }
    for one, (x, y, width, height) in boxes.items():
        wall.paste(products[one]["color"], (SIZE[0] + x, y, SIZE[0] + x + width, y + height))
    shares = [min(max(frame + 1 - 4 * STEP, 0), STEP) / STEP for frame in range(7 * STEP)]
    lefts = [round(SIZE[0] - to_the_left * 48 * share) for share in shares]
    stretches = [{"frames": [0, 4 * STEP - 1], "boxes": boxes}, {"frames": [4 * STEP, 7 * STEP - 1], "boxes": {}}]
    poses = {"fps": 10, "poses": [[0, 0, 1.6, to_the_left * 45 * share, 0] for share in shares]}
    return (
        clip_of([wall.crop((left, 0, left + SIZE[0], SIZE[1])) for left in lefts]),
        lines(*stretches),
        json.dumps(poses).encode(),
    )


def toy_release(lab, count, **settings):
    dialogs, media = zip(*map(toy_dialog, range(count)), strict=True)
    lab.import_file(
        "dialogs", lines(*dialogs), files.zipped({name: data for own in media for name, data in own.items()})
    )
    return lab.release(**settings)


def toy_rows(folder, numbers, **options):
    """As a release has them, with their media written into the folder."""
    rows = []
    for dialog, media in (toy_dialog(number, **options) for number in numbers):
        media[dialog["media"]["boxes"]] = lines(
            *(json.loads(line) | {"size": SIZE} for line in media[dialog["media"]["boxes"]].splitlines())
        )
        for name, data in media.items():
            (folder / name).write_bytes(data)
        rows.append(dialog)
    return rows
