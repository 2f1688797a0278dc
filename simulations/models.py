from django.db import models

from jobs.models import Job
from projects.models import Project

MAX_NAME_LENGTH = 200


class Simulation(models.Model):
    """Simulated dialogs, with the files that `deixis simulate` would write."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="simulations")
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    domain = models.CharField(max_length=200, help_text="A built-in domain's name, or that of the uploaded folder.")
    catalogue = models.CharField(max_length=255, blank=True, help_text="The uploaded catalogue's file name.")
    dialogs = models.PositiveIntegerField()
    seed = models.BigIntegerField()
    dialogs_per_flow = models.PositiveSmallIntegerField()
    video = models.BooleanField()
    size = models.CharField(max_length=20)
    renderer = models.CharField(max_length=20)

    storage_folder = models.CharField(max_length=100, help_text="Holds all of its files, and no others.")
    stored_domain = models.TextField(blank=True)
    stored_catalogue = models.TextField(blank=True)

    job = models.OneToOneField(Job, models.PROTECT, help_text="The latest: resuming starts another.")
    fingerprint = models.CharField(max_length=64, blank=True, help_text="Of the domain and the simulator's code.")
    manifest = models.JSONField(null=True, help_text="Settings, versions and statistics, once it is whole.")
    created_at = models.DateTimeField(auto_now_add=True)
    deleted_at = models.DateTimeField(null=True, help_text="When its files were deleted.")

    @property
    def has_files(self) -> bool:
        return self.manifest is not None and self.deleted_at is None


class Part(models.Model):
    """A stretch of dialogs that one job makes. It outlasts the job, so that resuming loses nothing."""

    simulation = models.ForeignKey(Simulation, models.CASCADE, related_name="parts")
    first = models.PositiveIntegerField()
    count = models.PositiveIntegerField()
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+", help_text="None until it is due.")
    is_done = models.BooleanField(default=False)
    stored_lines = models.TextField(blank=True)
    renderers = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["simulation", "first"], name="one_part_a_stretch")]


class SimulationFile(models.Model):
    simulation = models.ForeignKey(Simulation, models.CASCADE, related_name="files")
    path = models.TextField(help_text="Within the simulation's folder.")
    size = models.BigIntegerField(help_text="In bytes.")
    storage_name = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["simulation", "path"], name="one_file_a_path")]


class DialogEntry(models.Model):
    """Where a dialog lies in dialogs.jsonl, and enough about it to list it."""

    simulation = models.ForeignKey(Simulation, models.CASCADE, related_name="entries")
    position = models.PositiveIntegerField()
    offset = models.BigIntegerField()
    length = models.PositiveIntegerField()
    dialog_id = models.TextField()
    opening = models.TextField()
    turns = models.PositiveIntegerField()
    frames = models.PositiveIntegerField()
    failures = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["simulation", "position"], name="one_dialog_a_position")]
