"""Rendering the boxes of simulated dialogs, and the video of those that came without one."""

from pathlib import Path

from django.db import transaction

from crowd.batches.selection import offer_items
from crowd.models import Batch, BatchState
from jobs.actions import enqueue
from jobs.context import JobContext
from jobs.models import UNFINISHED, Job
from paraphrase.background.child_process import BOXES_FILE, POSES_FILE, SHOP_FILE, VIDEO_FILE
from paraphrase.background.dialog_jobs import per_dialog_job_types, run_child
from paraphrase.kind import REQUIRE_SCENE
from paraphrase.models import BOXES, KIND, MODEL, POSES, SHOP, VIDEO, Dialog, Pictures, store_file
from projects.actions import lock_project
from projects.content_store import adding_files
from projects.models import Project, Staff, audit


@transaction.atomic
def prepare_scenes(actor: Staff, project: Project) -> Job | None:
    """Queue the dialogs that await their scene and are in no job yet."""
    lock_project(project.pk)
    under_way = project.jobs.filter(type=RENDER.name, state__in=UNFINISHED)
    taken = {row for job in under_way for row in job.parameters["rows"]}
    waiting = project.dialogs.filter(awaits_scene=True, item__withdrawn=False).order_by("pk")
    if not (rows := [row for row in waiting.values_list("pk", flat=True) if row not in taken]):
        return under_way.order_by("id").last()
    job = enqueue(actor, project, RENDER, "Render the dialogs’ scenes", rows=rows)
    audit(actor, "scenes.start", project, job=job.pk)
    return job


def _render(context: JobContext, item_id: int, folder: Path) -> str:
    dialog = Dialog.objects.get(pk=item_id)
    if not dialog.awaits_scene:
        return ""
    files = {name.removeprefix(MODEL): stored for name, stored in dialog.files.items() if name.startswith(MODEL)}
    files |= {SHOP_FILE: dialog.files[SHOP], POSES_FILE: dialog.files[POSES]}
    done = run_child(context, folder, files, {"step": "render", "video": not dialog.pictures})
    with adding_files():
        boxes = store_file(dialog.project_id, (folder / BOXES_FILE).read_bytes(), ".jsonl")
        video = None if dialog.pictures else store_file(dialog.project_id, (folder / VIDEO_FILE).read_bytes(), ".mp4")
        with context.commit():
            lock_project(dialog.project_id)
            # An import may have brought some of it meanwhile or been undone, or its media may have been erased.
            dialog = Dialog.objects.select_related("item").get(pk=item_id)
            if dialog.item.erased or not dialog.awaits_scene:
                return ""
            dialog.files.setdefault(BOXES, boxes)
            if not dialog.pictures:
                dialog.files[VIDEO] = video
                dialog.pictures, dialog.fps, dialog.frame_count = Pictures.VIDEO, done["fps"], done["frames"]
            dialog.awaits_scene, dialog.scene_error = False, ""
            dialog.save()
            _add_to_waiting_batch(dialog)
    return ""


def _add_to_waiting_batch(dialog: Dialog) -> None:
    """Offer a dialog to the live batches that wait for scenes, oldest first."""
    live = Batch.objects.filter(project=dialog.project_id, kind=KIND, state__in=[BatchState.OPEN, BatchState.PAUSED])
    for batch in live.order_by("id"):
        if batch.options.get(REQUIRE_SCENE.name):
            offer_items(batch, [dialog.pk])


def _record_failure(item_id: int, cause: str) -> str:
    Dialog.objects.filter(pk=item_id).update(scene_error=cause)
    return f"Dialog {Dialog.objects.get(pk=item_id).name}"


RENDER, RENDER_PART = per_dialog_job_types("render_scenes", "rendered", _render, _record_failure)
