"""A small made-up dialog with a good paraphrase, and the real SIMMC sample."""

import json

from testkit import files

PRODUCTS = {
    "1": {"type": "hat", "color": "blue", "brand": "Alder Row", "size": "M", "price": 24.5, "rating": 4.2},
    "2": {"type": "coat", "color": "red"},
}
TEMPLATES = [
    "Tell me the price of the blue hat.",
    "The blue hat costs $24.50.",
    "Turn left and you will see the red coat.",
    "Add the blue hat to my cart.",
]
GOOD = [
    "How much would that navy cap set me back?",
    "That one is yours for twenty-four fifty.",
    "Swing round to your left, and a red coat comes into view.",
    "Go on then, the blue hat is coming home with me.",
]


def dialog(name="d1", step=10, **fields):
    """Return a dialog of two static turns, a walk, and a turn about an object that is out of view by then."""
    labels = [
        {"speaker": "user", "act": "ASK:GET", "objects": [1], "request_slots": ["price"], "phase": "static"},
        {
            "speaker": "assistant",
            "act": "INFORM:GET",
            "objects": [1],
            "slots": {"Object ID: 1": {"price": 24.5}},
            "phase": "static",
        },
        {"speaker": "assistant", "act": "INFORM:DIRECTION_TURN", "objects": [2], "phase": "active", "followed": True},
        {"speaker": "user", "act": "REQUEST:ADD_TO_CART", "objects": [1], "phase": "static"},
    ]
    turns = [
        {**turn, "text": text, "frames": [at * step, at * step + step - 1], "key_frame": at * step + step // 3}
        for at, (turn, text) in enumerate(zip(labels, TEMPLATES, strict=True))
    ]
    return {"id": name, "domain": "fashion", "turns": turns, "products": PRODUCTS, **fields}


def lines(*values):
    """Return the values as the bytes of a JSON Lines file."""
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values).encode()


def real_simmc(folder):
    """Return the real SIMMC dev file, and a zip of its scenes and catalogues."""
    paths = [*folder.glob("scenes/*"), *folder.glob("*metadata*"), folder / "image_sizes.json"]
    media = files.zipped({path.relative_to(folder).as_posix(): path.read_bytes() for path in paths})
    return json.loads((folder / "simmc2_dials_dstc10_dev.json").read_bytes()), media


def decide(lab, answer, verdict, expect=200, **more):
    return lab.api.post(f"answers/{answer}/decision/", {"verdict": verdict, **more}, expect)
