from django.db import models

from jobs.models import Job
from modeling.learn.chance import chance_warnings
from modeling.learn.run_files import SCORES, TURNS
from modeling.learning_curves.shares import SHARES
from projects.models import Project, Staff
from releases.models import Release

UPLOADED, MAX_NAME_LENGTH = "uploaded", 100
# The runs of these recipes train nothing, and so have predictions but no model.
_WITHOUT_MODEL = (UPLOADED, "zero-shot")


class Grid(models.Model):
    """The runs that make up a table of baselines."""

    release = models.ForeignKey(Release, models.PROTECT, related_name="grids")
    recipe = models.CharField(max_length=30)
    settings = models.JSONField(default=dict, help_text="Given to each of its runs.")
    created_at = models.DateTimeField(auto_now_add=True)


class Run(models.Model):
    """A training job on a release, a test of another run's model, or predictions that were uploaded."""

    release = models.ForeignKey(Release, models.PROTECT, related_name="runs")
    task = models.CharField(max_length=30)
    recipe = models.CharField(max_length=30)
    settings = models.JSONField(help_text="As given, with the defaults filled in.")
    job = models.OneToOneField(Job, models.PROTECT)
    curves = models.JSONField(default=list, help_text="An entry an epoch: `epoch`, `train_loss`, `validation`.")
    metrics = models.JSONField(null=True, help_text="On the test split, as fractions.")
    details = models.JSONField(default=dict, help_text="Device, best epoch, versions and warnings.")
    files = models.JSONField(default=dict, help_text="The storage name of each of its files.")
    created_at = models.DateTimeField(auto_now_add=True)

    grid = models.ForeignKey(Grid, models.PROTECT, null=True, related_name="runs")
    source = models.ForeignKey(
        "self", models.PROTECT, null=True, related_name="evaluations", help_text="The run whose model this one tests."
    )
    losses = models.JSONField(default=list, help_text="Pairs of the epochs done and the mean training loss.")
    log = models.TextField(blank=True, help_text="The end of what the trainer printed.")
    expected_finish = models.DateTimeField(null=True, help_text="While it trains, if it does not stop early.")
    name = models.CharField(max_length=MAX_NAME_LENGTH, blank=True, help_text="Of the model behind an upload.")

    @property
    def has_model(self) -> bool:
        return self.recipe not in _WITHOUT_MODEL

    @property
    def is_uploaded(self) -> bool:
        return self.recipe == UPLOADED

    @property
    def is_generated(self) -> bool:
        """Whether it wrote its own responses to test questions, instead of selecting among the candidates."""
        return bool(self.details.get("predicted") == "text")

    @property
    def has_lost_responses(self) -> bool:
        """Whether an erasure has deleted the predictions of a run that trained nothing, held release or not."""
        return bool(self.metrics) and not self.has_model and self.files.keys().isdisjoint((SCORES, TURNS))

    @property
    def model_files(self) -> dict[str, str]:
        return dict((self.source or self).files)

    @property
    def releases(self) -> list[Release]:
        """Its own release and, if it tests another run's model, the one that the model was trained on."""
        return [self.release, self.source.release] if self.source else [self.release]

    @property
    def at_chance(self) -> list[str]:
        return list(self.details.get("at_chance", ()))

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys([*chance_warnings(self.at_chance), *self.details.get("warnings", ())]))


class RelevanceCheck(models.Model):
    """Scores a project's answers with models that did not train on them."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="relevance_checks")
    settings = models.JSONField(default=dict, help_text="For the recipe `fast`.")
    job = models.OneToOneField(Job, models.PROTECT)
    result = models.JSONField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)


class LearningCurve(models.Model):
    """Trainings on nested shares of a release's pictures, and what they forecast. It holds no text of the release."""

    release = models.ForeignKey(Release, models.PROTECT, related_name="learning_curves")
    task = models.CharField(max_length=30)
    recipe = models.CharField(max_length=30)
    settings = models.JSONField(help_text="As given, with the defaults filled in.")
    repeats = models.PositiveSmallIntegerField()
    job = models.OneToOneField(Job, models.PROTECT)
    points = models.JSONField(default=list, help_text="For each finished training: `share`, `rows`, `metrics`.")
    tests = models.JSONField(default=list, help_text="For each point, the questions `asked` and `right` by picture.")
    result = models.JSONField(null=True, help_text="The `verdict`, its `summary`, and the `forecasts`.")
    price = models.JSONField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def trainings(self) -> int:
        return self.repeats * len(SHARES)


class EndpointPermission(models.Model):
    """An admin's decision that a project's data may be sent to one of the operator's endpoints."""

    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="endpoint_permissions")
    endpoint = models.CharField(max_length=40, help_text="Its label.")
    digest = models.CharField(max_length=64, help_text="A salted hash of the address that the label then had.")
    created_by = models.ForeignKey(Staff, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "endpoint"], name="endpoint_allowed_once")]


class RequestState(models.TextChoices):
    # A request stays so if its process is killed before the reply comes, until the run goes on and calls it lost.
    SENT = "sent"
    ANSWERED = "answered"
    CUT_SHORT = "cut_short"
    REFUSED = "refused"
    # It may have been charged, but no reply came. Its prompt is sent again only if someone asks for that.
    LOST = "lost"
    # Its prompt may be sent again.
    FAILED = "failed"


class EndpointRequest(models.Model):
    """One request of a run to its endpoint, and the reply. A finished run keeps them only if any reply was lost."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="requests")
    job = models.ForeignKey(Job, models.PROTECT, related_name="+")
    digest = models.CharField(max_length=64, help_text="A hash of the prompt.")
    state = models.CharField(max_length=10, choices=RequestState, default=RequestState.SENT)
    reply = models.TextField(blank=True)
    prompt_tokens = models.PositiveIntegerField(null=True)
    completion_tokens = models.PositiveIntegerField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)
