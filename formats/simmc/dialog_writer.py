"""Writing a dialog in SIMMC 2's layout. For one that was read from such a file, this undoes `read_dialogs`."""

from collections.abc import Mapping, Sequence
from typing import Any

from formats.frame_boxes import FrameSpan
from formats.simmc.dialogs import TRANSCRIPT_KEYS, USER_SILENT

Turn = Mapping[str, Any]


def pair_turns(turns: Sequence[Turn]) -> list[list[Turn]]:
    """Group turns into SIMMC's pairs of user and assistant. Where they do not alternate, a pair has one turn."""
    pairs: list[list[Turn]] = []
    for turn in turns:
        is_reply = turn["speaker"] == "assistant" and pairs and [one["speaker"] for one in pairs[-1]] == ["user"]
        if is_reply:
            pairs[-1].append(turn)
        else:
            pairs.append([turn])
    return pairs


def simmc_dialog(dialog: Mapping[str, Any], number: int | str, scene_ids: Mapping[str, str] | None) -> dict[str, Any]:
    """Return a dialog's entry in a SIMMC file. Without `scene_ids`, it keeps those that it was read with."""
    pairs = [_pair(turns) for turns in pair_turns(dialog["turns"])]
    entry = {**dialog.get("simmc", {}), "dialogue": pairs, "dialogue_idx": number}
    if dialog["domain"] is not None:
        entry["domain"] = dialog["domain"]
    if scene_ids is None and "simmc" in dialog:
        return entry
    for place, pair in enumerate(pairs):
        pair["turn_idx"] = place
    mentioned = sorted({one for turn in dialog["turns"] for one in turn["objects"]})
    return entry | {"dialogue_id": dialog["id"], "mentioned_object_ids": mentioned, "scene_ids": scene_ids or {}}


def _pair(turns: Sequence[Turn]) -> dict[str, Any]:
    pair: dict[str, Any] = {}
    for turn in turns:
        pair |= turn.get("simmc", {})
    for turn in turns:
        key = TRANSCRIPT_KEYS[turn["speaker"]]
        pair[key] = turn["text"]
        if labels := _labels(turn, _fields(pair.get(f"{key}_annotated"))):
            pair[f"{key}_annotated"] = labels
    if not any("simmc" in turn for turn in turns):
        for key in sorted(set(TRANSCRIPT_KEYS.values()) - pair.keys()):
            pair |= {key: "", f"{key}_annotated": {"act": "", "act_attributes": _attributes({})}}
    return pair | ({USER_SILENT: True} if turns[0]["speaker"] == "assistant" else {})


def _labels(turn: Turn, others: Mapping[str, Any]) -> dict[str, Any]:
    labels, attributes = dict(others), _attributes(turn)
    if turn["act"] is not None:
        labels["act"] = turn["act"]
    if turn["act"] is not None or any(attributes.values()):
        labels["act_attributes"] = attributes | _fields(labels.get("act_attributes"))
    if "simmc" not in turn:
        labels |= {name: turn[name] for name in ("phase", "frames", "followed") if name in turn}
    return labels


def _fields(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _attributes(turn: Turn) -> dict[str, Any]:
    return {
        "slot_values": turn.get("slots", {}),
        "request_slots": turn.get("request_slots", []),
        "objects": turn.get("objects", []),
    }


def simmc_scene(span: FrameSpan, prefabs: Mapping[str, str]) -> dict[str, Any]:
    objects = [
        {"prefab_path": prefabs[name], "unique_id": int(name), "index": int(name), "bbox": [x, y, height, width]}
        for name, (x, y, width, height) in span.boxes.items()
    ]
    return {"scenes": [{"objects": objects, "relationships": {}}], "size": span.size}
