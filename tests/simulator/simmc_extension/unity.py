"""A made-up shop, photographed as Unity would and saved as SIMMC's files are."""

import itertools
import json
import math

import numpy as np

IMAGE = (1900, 950)
FOCAL = IMAGE[1] / 2 / math.tan(math.radians(30))
# Position, degrees turned right from +z, and degrees looked down.
CAMERAS = {"m_shop_0": ((0.3, 2.0, -0.6), 10, 7), "m_shop_1": ((2.6, 2.0, 0.4), 172, 12)}
COLOURS = ["red", "dark blue", "yellow, black", "green", "pink", "white"]

# Index: type, asset type, the middle of its box, and that box's sides along x, y and z.
CLOTHES = {
    **{10 + n: ("shirt", "tshirt_hanging", (-1.5 + 0.8 * n, 1.9, 2.5), (0.6, 0.84, 0.1)) for n in range(5)},
    20: ("jeans", "trousers_display", (-0.7, 0.8, 2.5), (0.46, 1.1, 0.1)),
    21: ("coat", "jacket_hanging", (2.5, 1.8, 2.5), (0.62, 1.15, 0.1)),
    **{30 + n: ("dress", "dress_hanging", (1.2 + 0.9 * n, 1.6, -3.0), (0.6, 1.15, 0.1)) for n in range(4)},
    **{40 + n: ("sweater", "tshirt_folded", (2.4 + 0.5 * n, 0.88, -1.8), (0.34, 0.16, 0.36)) for n in range(2)},
}
FURNITURE = {
    1: ("Sofa", None, (-0.8, 0.43, 3.5), (2.1, 0.86, 0.9)),
    2: ("Lamp", None, (1.2, 0.8, 3.5), (0.5, 1.6, 0.5)),
    3: ("EndTable", None, (2.5, 0.29, 3.5), (0.48, 0.58, 0.45)),
    4: ("AreaRug", None, (2.6, 0.015, -2.4), (2.0, 0.03, 1.4)),
    5: ("Shelves", None, (4.2, 0.9, -3.8), (1.0, 1.8, 0.36)),
    6: ("Chair", None, (0.9, 0.48, -3.4), (0.48, 0.95, 0.5)),
}
# The coat's model has its pivot under the floor, metres away.
PIVOTS = {21: (0.4, -2.4, 4.6)}


def axes(turn, tilt):
    turn, tilt = math.radians(turn), math.radians(tilt)
    right = np.array([math.cos(turn), 0, -math.sin(turn)])
    forward = np.array([math.sin(turn) * math.cos(tilt), -math.sin(tilt), math.cos(turn) * math.cos(tilt)])
    return right, forward, np.cross(forward, right)


def photograph(scene, stock):
    """Left, top, right and bottom of each object in view."""
    eye, *angles = CAMERAS[scene]
    right, forward, up = axes(*angles)
    boxes = {}
    for index, (_, _, middle, sides) in stock.items():
        corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * sides + middle - eye
        if (corners @ forward > 0).all():
            pixels = np.array([corners @ right, -corners @ up]).T / (corners @ forward)[:, None] * FOCAL
            pixels = np.clip(pixels + np.divide(IMAGE, 2), 1, np.subtract(IMAGE, 2)).round()
            boxes[index] = [*pixels.min(axis=0), *pixels.max(axis=0)]
    return boxes


def write_shop(folder, stock=CLOTHES):
    (folder / "scenes").mkdir()
    for scene, (eye, *angles) in CAMERAS.items():
        objects = [
            {
                "prefab_path": f"Prefabs/{index}",
                "unique_id": 0,
                "index": index,
                "bbox": [left, top, bottom - top, right - left],
                "position": PIVOTS.get(index, stock[index][2]),
            }
            for index, (left, top, right, bottom) in photograph(scene, stock).items()
        ]
        vectors = zip(("camera", "camera_right", "camera_forward", "camera_up"), (eye, *axes(*angles)), strict=True)
        items = [{"name": name, "bbox": [-1] * 4, "position": list(vector)} for name, vector in vectors]
        (folder / f"scenes/{scene}_scene.json").write_text(json.dumps({"scenes": [{"objects": objects}]}))
        (folder / f"scenes/{scene}_bbox.json").write_text(json.dumps({"Items": items}))
    products = {
        f"Prefabs/{index}": {"type": kind, "assetType": asset, "color": COLOURS[index % 6], "price": "$49"}
        for index, (kind, asset, _, _) in stock.items()
    }
    (folder / "catalogue.json").write_text(json.dumps(products))


def dialog(number, scene_ids=None, objects=(11, 31)):
    def labels(act, mentioned):
        return {"act": act, "act_attributes": {"slot_values": {}, "request_slots": ["price"], "objects": mentioned}}

    pairs = [
        {
            "turn_idx": turn,
            "transcript": "How much is  that {one}?",
            "transcript_annotated": labels("ASK:GET", [index]),
            "system_transcript": "It’s $49.",
            "system_transcript_annotated": labels("INFORM:GET", [index, objects[0]]),
            "disambiguation_label": 0,
        }
        for turn, index in enumerate(objects)
    ]
    scene_ids = scene_ids or {"0": "m_shop_0", "1": "m_shop_1"}
    return {"dialogue_idx": number, "domain": "fashion", "dialogue": pairs, "scene_ids": scene_ids}
