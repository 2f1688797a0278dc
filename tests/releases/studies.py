"""A small study that uses every added column: a table, typed questions, two conditions and a third turn."""

import csv
import io
import json
from types import SimpleNamespace

from testkit import files

SPLITS = ("train", "validation", "test")
BUILT_IN = [{"name": name, "type": "text"} for name in ("verbal", "non_verbal")]
ADDED = [
    {"name": "mood", "type": "choice", "label": "Their mood?", "choices": ["calm", "=cross"]},
    {"name": "senses", "type": "choice", "label": "What helped?", "choices": ["eyes", "ears"], "multiple": True},
    {"name": "clarity", "type": "scale", "label": "How clear?", "min": 0, "max": 4, "min_label": "Not at all"},
    {"name": "thing", "type": "box", "label": "Box the thing", "required": False},
    {"name": "why", "type": "text", "label": "Why?", "required": False},
]
FIELDS = {"mood": "=cross", "senses": ["eyes", "ears"], "clarity": 0, "thing": None, "why": None}


def import_rows(lab, rows, pictures=None, as_json=False):
    """Import rows as a table. Columns that have our own names are mapped, and `pictures` holds files by path."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    table = io.StringIO()
    if as_json:
        table.writelines(json.dumps(row) + "\n" for row in rows)
    else:
        csv.writer(table).writerows([names, *([row.get(name, "") for name in names] for row in rows)])
    columns = {name: name for name in names if name in ("id", "image", "utterance", "verbal", "split")}
    media = files.zipped(pictures) if pictures else None
    return lab.import_file("table", table.getvalue().encode(), media, columns=json.dumps(columns))


def answer_all(worker, batch, answer_to):
    """Answer whatever is offered with `answer_to(item)`, and return the answers' ids by utterance or picture."""
    ids = {}
    while (claimed := worker.claim(batch))["lease"]:
        item, wording = claimed["item"], claimed.get("wording", 0)
        submitted = worker.submit(claimed["lease"], answer_to(item), wording=wording)
        ids[item.get("utterance") or item["image"]] = submitted["id"]
    return ids


def make_study(lab):
    """Collect a response to each of three questions in each condition, and a third turn in the condition `seen`."""
    rows = [
        {"id": f"00{n}", "image": f"{n}.png", "utterance": f"What is thing {n}?", "split": split}
        | {"room.type": f"kitchen corner {n}", "taken on": "2020-01-02", "部屋": "-1", "where": "In", "it's": "Ours"}
        for n, split in enumerate(SPLITS)
    ]
    import_rows(lab, rows, {f"{n}.png": files.picture(n) for n in range(3)})
    seen, unseen = (
        lab.batch("response", answers_per_item=1, questions=BUILT_IN + ADDED, experiment="sight", condition=name)
        for name in ("seen", "unseen")
    )
    first, second, third = lab.workers(3)

    def careful(item):
        number = item["image"][0]
        drawn = {"thing": [0, 0.25, 0.5, 1], "why": "It stands by the window."} if number == "2" else {}
        return {"verbal": f"It is lamp number {number}.", "non_verbal": f"Point at lamp {number}", **FIELDS, **drawn}

    answers = answer_all(first, seen, careful)
    answer_all(second, unseen, lambda item: {"verbal": None, "non_verbal": None, **FIELDS, "mood": "calm"})
    later = lab.batch("response", follows=seen, answers_per_item=1)
    answer_all(third, later, lambda item: {"verbal": f"Thanks for picture {item['image'][0]}.", "non_verbal": None})
    return SimpleNamespace(seen=seen, later=later, first=first, second=second, third=third, answers=answers)
