"""Starting, resuming and deleting simulations. To stop one, cancel its job."""

import itertools
import secrets
from dataclasses import asdict
from pathlib import PurePosixPath
from typing import Any

from django.core.exceptions import ValidationError
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.utils import timezone

from formats.errors import FormatError
from jobs.actions import enqueue
from jobs.models import Job, JobState
from projects.actions import name_facts
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Project, Staff, audit
from simulations.job_types import DELETE_SIMULATION, SIMULATE
from simulations.models import Simulation
from simulations.storage import MAX_DOMAIN_BYTES, DomainZip
from simulator.settings import BUILT_IN_DOMAINS, MAX_CATALOGUE_BYTES, SimulationSettings


def start_simulation(
    actor: Staff,
    project: Project,
    dialogs: int,
    name: str = "",
    domain: str = "",
    domain_zip: UploadedFile | None = None,
    catalogue: UploadedFile | None = None,
    **options: Any,
) -> Simulation:
    """Enqueue a simulation, whose job checks the domain. `options` are other `SimulationSettings` fields."""
    for field, upload, most in (
        ("domain_zip", domain_zip, MAX_DOMAIN_BYTES),
        ("catalogue", catalogue, MAX_CATALOGUE_BYTES),
    ):
        if upload and (upload.size or 0) > most:
            raise invalid(field, f"The file is larger than {most // 1024**2} MB.")
    settings = SimulationSettings(_domain_name(domain, domain_zip), dialogs, **options)
    if problems := settings.problems():
        raise ValidationError({field: [cause] for field, cause in problems.items()})
    folder = f"simulations/{secrets.token_hex(16)}"
    simulation = Simulation(**asdict(settings), project=project, storage_folder=folder)
    simulation.name = name or f"{settings.domain[:100]}, seed {settings.seed}"
    simulation.catalogue = (catalogue.name or "catalogue") if catalogue else ""
    simulation.size = settings.normalised_size
    simulation.clean_fields(exclude=["job", "manifest", "deleted_at"])
    # Stored before the transaction, which on SQLite would stop every worker meanwhile.
    simulation.stored_domain = default_storage.save(f"{folder}/domain.zip", domain_zip) if domain_zip else ""
    simulation.stored_catalogue = default_storage.save(f"{folder}/catalogue", catalogue) if catalogue else ""
    with transaction.atomic():
        simulation.job = enqueue(actor, project, SIMULATE, f"Simulate “{simulation.name}”")
        simulation.save()
        Job.objects.filter(pk=simulation.job_id).update(parameters={"simulation": simulation.pk})
        audit(actor, "simulation.start", project, simulation=simulation.pk)
    return simulation


def unused_seed(project: Project) -> int:
    """Return the lowest seed that none of the project's simulations has, whose dialogs will thus be new."""
    used = set(project.simulations.values_list("seed", flat=True))
    return next(seed for seed in itertools.count() if seed not in used)


def _domain_name(domain: str, domain_zip: UploadedFile | None) -> str:
    if not domain_zip:
        if domain not in BUILT_IN_DOMAINS:
            raise invalid(
                "domain", f"Choose one of: {', '.join(BUILT_IN_DOMAINS)}; or upload your own domain as a zip."
            )
        return domain
    if domain:
        raise invalid("domain", "Give a built-in domain or a zip, not both.")
    try:
        name = DomainZip(domain_zip).folder_name or PurePosixPath(domain_zip.name or "").stem
    except FormatError as error:
        raise invalid("domain_zip", str(error)) from error
    domain_zip.seek(0)
    return name.strip(".") or "domain"


@transaction.atomic
def resume_simulation(actor: Staff, simulation: Simulation) -> Simulation:
    """Start a new job that keeps the finished parts."""
    simulation = _locked(simulation)
    if simulation.deleted_at:
        raise Conflict("deleted", "This simulation's files were deleted. Start a new one with the same settings.")
    if simulation.job.state not in (JobState.FAILED, JobState.CANCELLED):
        raise Conflict("not_stopped", f"Only a failed or cancelled simulation resumes. This is {simulation.job.state}.")
    simulation.parts.filter(is_done=False).update(job=None)
    title = f"Resume “{simulation.name}”"
    simulation.job = enqueue(actor, simulation.project, SIMULATE, title, simulation=simulation.pk)
    simulation.save(update_fields=["job"])
    audit(actor, "simulation.resume", simulation.project, simulation=simulation.pk)
    return simulation


def deletion_facts(simulation: Simulation) -> Facts:
    """Return the etag's facts. The job is one, since resuming adds dialogs that were not shown."""
    return {**name_facts(simulation), "State": simulation.job.state, "Resumed": [simulation.job_id]}


@transaction.atomic
def delete_files(actor: Staff, simulation: Simulation, etag: str | None = None) -> Job:
    """Stop offering the files, and enqueue a job to free their space. The settings and statistics stay."""
    simulation = _locked(simulation)
    require_etag(etag, deletion_facts(simulation))
    if not simulation.job.is_finished:
        raise Conflict("running", "Cancel this simulation's job before deleting its files.")
    simulation.deleted_at = simulation.deleted_at or timezone.now()
    simulation.save(update_fields=["deleted_at"])
    audit(actor, "simulation.delete_files", simulation.project, simulation=simulation.pk)
    title = f"Delete the files of “{simulation.name}”"
    return enqueue(actor, simulation.project, DELETE_SIMULATION, title, simulation=simulation.pk)


def _locked(simulation: Simulation) -> Simulation:
    return Simulation.objects.select_for_update(no_key=True).get(pk=simulation.pk)
