"""Taking a finished simulation's dialogs as items. Their files are copied, so the simulation can be deleted."""

from functools import partial
from typing import Any

from django.db import transaction

from crowd.imports.job import add_import, import_result
from crowd.models import Import
from crowd.models.imports import recording
from formats.errors import FormatError
from formats.media_sources import MediaSource
from jobs.context import JobContext, JobFailed
from jobs.models import Job
from jobs.registry import JobType
from paraphrase.background.rendering import prepare_scenes
from paraphrase.importing.dialogs_format import SceneReader
from paraphrase.importing.store import TEMPLATE, DialogStore
from projects.content_store import read_stored
from projects.errors import Conflict
from projects.models import Project, Staff
from simulations.models import Simulation
from simulations.reading import dialogs_of, require_files


@transaction.atomic
def add_simulation(actor: Staff, project: Project, simulation: Simulation, text: str = TEMPLATE) -> Job:
    require_files(simulation)
    parameters = {"source": simulation.pk, "text": text}
    return add_import(actor, project, ADD_SIMULATION, f"Import “{simulation.name}”", parameters)


def _run(context: JobContext) -> dict[str, Any]:
    with recording(Import.objects.get(job=context.job)):
        return _take_dialogs(context)


def _take_dialogs(context: JobContext) -> dict[str, Any]:
    project, simulation = context.job.project, Simulation.objects.get(pk=context.job.parameters["source"])
    stored = dict(simulation.files.values_list("path", "storage_name"))
    scenes = SceneReader(project.pk, MediaSource(stored, lambda path: read_stored(stored[path])))
    store = DialogStore(project, context.job.parameters["text"], has_media=True)
    try:
        for done, dialog in enumerate(dialogs_of(simulation)):
            report = partial(context.progress, done / simulation.dialogs, f"{done:,} of {simulation.dialogs:,} dialogs")
            report()
            store.add(done + 1, dialog, partial(scenes.read, dialog, report))
        result = import_result(store.report())
    except (Conflict, FileNotFoundError) as error:
        raise JobFailed("The simulation's files were deleted before all of its dialogs were taken.") from error
    except FormatError as error:
        raise JobFailed(str(error)) from error
    prepare_scenes(context.job.created_by, project)
    return result


ADD_SIMULATION = JobType("import_simulation", _run)
