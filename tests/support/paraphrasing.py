"""Dialogs with media, and the steps that tests of paraphrasing share."""

import json

from jobs.models import Job
from jobs.runner import run_job
from testkit import files
from testkit.dialogs import GOOD, PRODUCTS, dialog, lines
from tests.support.videos import numbered_clip

ANOTHER = [*GOOD[:3], "I have made up my mind: one blue hat, please."]
BOX_SIZE = [320, 180]


def box_at(frame, step=10):
    """Return a frame's boxes: the hat for two turns and then the coat, each moving to the right."""
    return {"1" if frame < 2 * step else "2": [20 + 200 * frame // (4 * step), 60, 50, 90]}


def filmed(name="d1", step=10, **clip):
    """Return a dialog's file and its media, whose video has each frame's number drawn in."""
    media = {
        "clips/a.mp4": numbered_clip(4 * step, **clip),
        "a.boxes.jsonl": lines(*({"frame": n, "boxes": box_at(n, step)} for n in range(4 * step))),
        "a.poses.json": json.dumps({"fps": 10, "poses": [[n / 10, 0, 1.6, n, 0] for n in range(4 * step)]}),
    }
    named = {"video": "a.mp4", "boxes": "a.boxes.jsonl", "poses": "a.poses.json"}
    return lines(dialog(name, step, media=named)), files.zipped(media)


def import_templates(lab, count=1, **fields):
    """Import dialogs that are ready to paraphrase, with one still for all their frames."""
    dialogs = [dialog(f"d{n}", 1, media={"stills": ["a.png"] * 4}, **fields) for n in range(count)]
    return lab.import_file("dialogs", lines(*dialogs), files.zipped({"a.png": files.picture(1)}), text="template")


def simmc_files(images=False):
    """Return a SIMMC file of one two-scene dialog, and its media."""

    def side(key, text, act, objects, slots=None):
        attributes = {"slot_values": slots or {}, "request_slots": [], "objects": objects}
        return {key: text, f"{key}_annotated": {"act": act, "act_attributes": attributes}}

    pairs = [
        side("transcript", "What does the blue hat cost?", "ASK:GET", [4])
        | side("system_transcript", "It is $24.50.", "INFORM:GET", [4], {"Object ID: 4": {"price": 24.5}}),
        side("transcript", "I will take the red coat and that hat.", "REQUEST:ADD_TO_CART", [9, 4])
        | side("system_transcript", "Both are in your cart.", "CONFIRM:ADD_TO_CART", [9, 4]),
    ]
    entry = {"dialogue_idx": 77, "domain": "fashion", "scene_ids": {"0": "m_shop_1", "1": "shop_2"}}
    entry["dialogue"] = [{"turn_idx": at, **pair} for at, pair in enumerate(pairs)]

    def scene(index, prefab, box):
        return json.dumps({"scenes": [{"objects": [{"index": index, "prefab_path": prefab, "bbox": box}]}]})

    media = {
        "public/m_shop_1_scene.json": scene(4, "hat_a", [200, 100, 300, 100]),
        "public/m_shop_2_scene.json": scene(9, "coat_a", [1000, 400, 500, 250]),
        "fashion_prefab_metadata_all.json": json.dumps({"hat_a": PRODUCTS["1"], "coat_a": PRODUCTS["2"]}),
    }
    if images:
        media |= {f"images/shop_{n}.png": files.picture(n, (2000, 1000)) for n in (1, 2)}
    else:
        media["image_sizes.json"] = json.dumps({"m_shop_1": [2000, 1000], "m_shop_2": [2000, 1000]})
    return {"dialogue_data": [entry], "split": "dev", "version": "made up"}, media


def write_one(lab, texts=GOOD, **settings):
    """Have a new worker paraphrase the project's next dialog. Return the batch, the worker and the answer's id."""
    batch, worker = lab.batch("paraphrase", **settings), lab.worker()
    return batch, worker, worker.answer(batch, {"turns": texts})


def run_all_jobs():
    """Run every queued job, including the parts that `lab.wait` does not run."""
    while queued := Job.objects.filter(state="queued").order_by("id").first():
        run_job(queued.pk)


def release_file(lab, release, path):
    reply = lab.api.request("GET", f"releases/{release}/files/{path.removeprefix('../')}")
    assert reply.status_code == 200, path
    return reply.content
