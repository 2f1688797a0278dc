"""Grids: every baseline of a recipe, started by one request."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product

from django.db import transaction
from django.db.models import Prefetch, QuerySet

from crowd.kinds import KINDS
from jobs.access import may_cancel
from jobs.actions import cancel_job
from jobs.models import JobState
from modeling.actions import start_run
from modeling.learn.release_checks import has_gaze, has_pictures
from modeling.learn.settings import DIALOGS, SELECTION_RECIPES
from modeling.models import Grid, Run
from projects.errors import Conflict, invalid
from projects.etags import Facts, require_etag
from projects.models import Staff
from releases.frozen import FrozenRelease
from releases.holds import require_usable
from releases.models import Release

MAX_TASKS = 10
# In the order of the SIMMC-VR paper's Table 5, with ours after it.
_DIALOG_MODELS: list[tuple[str, dict[str, str]]] = [
    ("guess", {}),
    ("last-mentioned", {}),
    ("mm-dst", {}),
    ("mm-dst", {"descriptions": "pixels"}),
    ("video", {}),
    ("fast", {}),
    ("fast", {"descriptions": "pixels"}),
]


def response_tasks(frozen: FrozenRelease) -> list[str]:
    """Return the release's tasks of response selection that have rows."""
    selection_tasks = {task for kind in KINDS.values() for task in kind.release_tasks}
    return [task for task in frozen.tasks if task in selection_tasks and frozen.count(task)]


def selection_variants(recipe: str, with_pictures: bool, with_gaze: bool = True) -> list[dict[str, str]]:
    """Return the models of the VFD paper's Table 3, in its order."""
    inputs = ["U", "U+I", *(["U+I+G"] if with_gaze else [])] if with_pictures else ["U"]
    if recipe != "paper":
        return [{"inputs": one} for one in inputs]
    texts, images = ("lstm", "bert"), ("vgg16", "resnet50")
    return [
        *({"inputs": "U", "text_model": text} for text in texts),
        *(
            {"inputs": one, "text_model": text, "image_model": image}
            for one, text, image in product(inputs[1:], texts, images)
        ),
    ]


def _grid_models(frozen: FrozenRelease, tasks: Sequence[str], recipe: str) -> list[tuple[str, dict[str, str]]]:
    """Return each model's recipe and settings, less those that need pictures or gaze if there are none."""
    if DIALOGS not in tasks:
        with_gaze = any(has_gaze(frozen.manifest, task) for task in tasks if task in frozen.tasks)
        return [(recipe, variant) for variant in selection_variants(recipe, has_pictures(frozen.manifest), with_gaze)]
    rows = frozen.rows(DIALOGS, "test") if frozen.count(DIALOGS) else ()
    is_filmed = any({"video", "stills"} & row["media"].keys() for row in rows)
    models = [(name, given) for name, given in _DIALOG_MODELS if recipe in ("paper", name)]
    return [(name, given) for name, given in models if is_filmed or not (given or name == "video")]


def _settings_by_recipe(settings: Mapping[str, object], recipes: Sequence[str]) -> dict[str, dict[str, object]]:
    """Return each recipe's settings. `video.minutes` is for that recipe alone, and wins over `minutes`."""
    found = {recipe: {name: value for name, value in settings.items() if "." not in name} for recipe in recipes}
    for full_name in (name for name in settings if "." in name):
        recipe, _, name = full_name.partition(".")
        if recipe not in found:
            raise invalid("settings", f"{full_name}: Before the dot, name a recipe of this grid: {', '.join(found)}.")
        found[recipe][name] = settings[full_name]
    return found


def start_grid(
    actor: Staff,
    release: Release,
    recipe: str = "paper",
    tasks: Sequence[str] = (),
    settings: Mapping[str, object] | None = None,
) -> Grid:
    require_usable(release)
    frozen, settings = FrozenRelease(release), dict(settings or {})
    if len(tasks) > MAX_TASKS:
        raise invalid("tasks", f"Give at most {MAX_TASKS}.")
    if recipe not in SELECTION_RECIPES:
        raise invalid("recipe", f"Choose one of: {', '.join(SELECTION_RECIPES)}.")
    varied = ["inputs", "text_model", "image_model", "descriptions", "recipe"]
    tasks = list(dict.fromkeys(tasks)) or response_tasks(frozen) or [DIALOGS]
    if recipe == "paper" and DIALOGS not in tasks:
        varied.append("image_encoder")
    if fixed := [name for name in settings if name.rpartition(".")[2] in varied]:
        raise invalid("settings", f"{fixed[0]}: It differs from row to row, so the grid chooses it.")
    if DIALOGS in tasks and len(tasks) > 1:
        raise invalid("tasks", "Dialogs have other models and settings, so they need a grid of their own.")
    models = _grid_models(frozen, tasks, recipe)
    by_recipe = _settings_by_recipe(settings, [name for name, _ in models])
    with transaction.atomic():
        grid = Grid.objects.create(release=release, recipe=recipe)
        for task, (own_recipe, variant) in product(tasks, models):
            start_run(actor, release, task, own_recipe, by_recipe[own_recipe] | variant, grid)
        # The settings are stored last, once the runs have checked them.
        grid.settings = settings
        grid.save(update_fields=["settings"])
    return grid


def cancelling_facts(runs: Iterable[Run]) -> Facts:
    """Return the facts for a grid's etag. A run that ends keeps them, but one that is resumed has a new job."""
    return {"Runs started again": sorted(run.job_id for run in runs)}


@transaction.atomic
def cancel_grid(actor: Staff, grid: Grid, etag: str | None = None) -> None:
    runs = runs_of(grid)
    require_etag(etag, cancelling_facts(runs))
    jobs = [run.job for run in runs if not run.job.is_finished and may_cancel(actor, run.job)]
    if not jobs:
        raise Conflict("finished", "This grid has no unfinished run that you may cancel.")
    for job in jobs:
        try:
            cancel_job(actor, job)
        except Conflict:
            continue


def with_runs(grids: QuerySet[Grid]) -> QuerySet[Grid]:
    return grids.prefetch_related(Prefetch("runs", Run.objects.select_related("job").defer("log").order_by("id")))


def runs_of(grid: Grid) -> list[Run]:
    return list(grid.runs.select_related("job").defer("log", "losses").order_by("id"))


def grid_state(runs: Sequence[Run]) -> str:
    states = {run.job.state for run in runs}
    if JobState.QUEUED in states and len(states) > 1:
        return JobState.RUNNING
    order = (JobState.RUNNING, JobState.QUEUED, JobState.FAILED, JobState.CANCELLED, JobState.DONE)
    return next(state for state in order if state in states)
