"""The picture, points, utterance and history of items, for the download of current answers."""

from collections.abc import Collection

from annotation.histories import turns_so_far
from annotation.models import Photo, Speaker, point
from annotation.releasing.rows import HISTORY_COLUMNS, history_columns
from crowd.models import Item, WorkerState
from crowd.review.usable import USABILITY_COLUMNS, why_unusable
from releases.frozen import Row
from releases.writers import ItemContext

ITEM_COLUMNS = {
    "gaze": ("image",),
    "utterance": ("image", "eye", "gaze"),
    "response": ("image", "eye", "gaze", *HISTORY_COLUMNS, "utterance_id", "utterance"),
}


def describe_items(kind: str, item_ids: Collection[int]) -> dict[int, ItemContext]:
    if kind == "gaze":
        photos = Photo.objects.filter(pk__in=item_ids).values_list("pk", "picture__path")
        return {item_id: ItemContext({"image": path}) for item_id, path in photos}
    return _speakers(item_ids) if kind == "utterance" else _dialogues(item_ids)


def _speakers(item_ids: Collection[int]) -> dict[int, ItemContext]:
    marks = Speaker.marks.through.objects.filter(speaker__in=item_ids, answer__worker__state=WorkerState.WITHDRAWN)
    revoked, contexts = set(marks.values_list("speaker", flat=True)), {}
    columns = "pk", "item__withdrawn", "picture__path", "eye_x", "eye_y", "gaze_x", "gaze_y"
    for item_id, is_unusable, path, *points in Speaker.objects.filter(pk__in=item_ids).values_list(*columns):
        values = {"image": path or None, "eye": point(*points[:2]), "gaze": point(*points[2:])}
        causes = {"mark_withdrawn": item_id in revoked, "mark_unusable": is_unusable}
        contexts[item_id] = ItemContext(values, [cause for cause, applies in causes.items() if applies])
    return contexts


def _dialogues(item_ids: Collection[int]) -> dict[int, ItemContext]:
    columns = ["pk", "root", *(f"root__{name}" for name in ("item", "data", *USABILITY_COLUMNS))]
    items = list(Item.objects.filter(pk__in=item_ids).values_list(*columns))
    speakers, turns, contexts = _speakers({item[2] for item in items}), turns_so_far(item_ids), {}
    for item_id, root_id, speaker_id, data, *usability in items:
        speaker, unusable = speakers[speaker_id], [why_unusable(usability)]
        values: Row = speaker.values | {"utterance_id": root_id, "utterance": data.get("text"), "history": []}
        if so_far := turns.get(item_id):
            values |= {"utterance_id": so_far[-1].answer_id, "utterance": so_far[-1].said, **history_columns(so_far)}
            unusable = [turn.unusable for turn in so_far]
        causes = [f"history_{cause}" for cause in unusable[:-1] if cause]
        causes += [f"utterance_{cause}" for cause in unusable[-1:] if cause]
        contexts[item_id] = ItemContext(values, [*causes, *speaker.left_out])
    return contexts
