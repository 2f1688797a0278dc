"""A batch's `judge` setting, which names its mode and its source, and the ready sets of questions for `rate`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from crowd.batches.choice import MAX_NUMBER
from crowd.models import Batch, BatchState
from crowd.review.search import matching_answers
from formats.json_values import is_integer
from jobs.deletion import name_some
from judgment.models import KIND, Mode
from judgment.release_sources import ReleaseSource, RunSource
from judgment.sources import AnswerSource, Source
from modeling.actions import require_predictions
from modeling.comparison import MAX_RUNS
from modeling.learn.run_files import RESPONSES
from modeling.learn.settings import DIALOGS
from modeling.models import Run
from projects.errors import invalid
from projects.languages import using_project_language
from projects.models import Project
from releases.frozen import FrozenRelease
from releases.holds import require_usable
from releases.models import SPLITS, Release

READY_SETS = ("sensible", "specific", "offensive")
# On the other ready scales, a higher step is a better response.
LOWER_IS_BETTER = frozenset({"offensive"})
JUDGED_KINDS = ("response", "utterance", "paraphrase")
RELEASE_TASKS = ("verbal", "non_verbal", DIALOGS)
# A batch that stops early buys further judgments of doubted items within this share of its most.
BUDGET, DEFAULT_BUDGET = "budget_percent", 60

_KEYS_BY_SOURCE = {"answers": (), "release": ("task", "split"), "runs": ("human",)}
# A search by these means the same in any project.
_PORTABLE_SEARCH = frozenset({"kind", "live", "status", "unreviewed", "rule", "text"})


def ready_questions(names: Iterable[str] = READY_SETS) -> list[dict[str, Any]]:
    """Return the questions of these ready sets, in the active language."""
    wording = {
        "sensible": (_("Does it make sense here?"), _("Makes no sense"), _("Makes perfect sense")),
        "specific": (_("Is it specific to this picture?"), _("Would fit any picture"), _("Fits only this picture")),
        "offensive": (_("Is it offensive?"), _("Not at all"), _("Very offensive")),
    }
    questions = []
    for name in names:
        label, low, high = wording[name]
        ends = {"min": 1, "max": 5, "min_label": low, "max_label": high}
        questions.append({"name": name, "type": "scale", "label": label, "required": True, **ends})
    return questions


def settle_settings(batch: Batch, settings: dict[str, Any]) -> None:
    """Check what these settings would change in a batch of judgments, and fill in their defaults."""
    sets: list[str] = []
    if "judge" in settings or batch.judge is None:
        given = settings.get("judge")
        # A form sends back what is stored, which may name a release that has since been held or deleted.
        if given is None or given != batch.judge:
            settings["judge"] = _clean_judge(batch, given)
            sets = _clean_sets(given.get("sets", []) if given else [])
    judge = settings.get("judge", batch.judge)
    if batch.pk and batch.judged_items.exists():
        _require_same_task(batch, judge, settings.get("options"))
    selection = settings.get("selection")
    for name in ("metadata", "split", "release", "top_up") if isinstance(selection, dict) else ():
        if selection and selection.get(name):
            raise invalid("items", f"“{name}” does not apply to judgments, whose source is given in “judge”.")
    _settle_questions(batch, settings, judge["mode"], sets)


def _require_same_task(batch: Batch, judge: Mapping[str, Any], options: object) -> None:
    """Refuse a change after which a batch's results would mix two tasks."""
    reason = "This cannot change once the batch has items. Copy the batch instead."
    if judge != batch.judge:
        raise invalid("judge", reason)
    if isinstance(options, dict) and any(options.get(name, on) != on for name, on in batch.options.items()):
        raise invalid("options", reason)


def _settle_questions(batch: Batch, settings: dict[str, Any], mode: str, sets: list[str]) -> None:
    asked = settings.get("questions", batch.questions) or []
    if not isinstance(asked, list):
        return
    names = [question.get("name") for question in asked if isinstance(question, dict)]
    has_left_rating = batch.judge and batch.judge["mode"] == Mode.RATE and mode != Mode.RATE
    if has_left_rating and "questions" not in settings:
        asked = settings["questions"] = [question for question in asked if question["name"] not in READY_SETS]
    if sets and mode != Mode.RATE:
        raise invalid("judge", "“sets” are questions about one response, so they need the mode rate.")
    if mode == Mode.RATE and not (asked or sets):
        sets = list(READY_SETS)
    if sets:
        with using_project_language(batch.project):
            settings["questions"] = [*ready_questions(name for name in sets if name not in names), *asked]


def _clean_sets(sets: object) -> list[str]:
    if not isinstance(sets, list) or not all(name in READY_SETS for name in sets):
        raise invalid("judge", f"“sets” must list any of: {', '.join(READY_SETS)}.")
    return list(dict.fromkeys(sets))


def _clean_judge(batch: Batch, given: object) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise invalid("judge", "Give an object with a “mode”, and one of “answers”, “release” and “runs”.")
    given = {key: value for key, value in given.items() if value is not None}
    if (mode := given.get("mode")) not in Mode.values:
        raise invalid("judge", f"“mode” must be one of: {', '.join(Mode.values)}.")
    sources = [name for name in _KEYS_BY_SOURCE if name in given]
    if len(sources) != 1:
        raise invalid("judge", "Give exactly one source: “answers”, “release” or “runs”.")
    known = ("mode", sources[0], *_KEYS_BY_SOURCE[sources[0]], "sets", BUDGET)
    if unknown := [key for key in given if key not in known]:
        raise invalid("judge", f"{unknown[0]!r:.50} does not apply. With this source, give any of: {', '.join(known)}.")
    if mode == Mode.SELECT and "release" not in given:
        raise invalid("judge", "The mode select asks a release's own questions, so its source must be “release”.")
    clean = {"answers": _clean_search, "release": _clean_release, "runs": _clean_runs}[sources[0]]
    percent = given.get(BUDGET, DEFAULT_BUDGET)
    if not (is_integer(percent) and 1 <= percent <= 100):
        raise invalid("judge", f"“{BUDGET}” must be a whole number from 1 to 100.")
    return {"mode": mode, **clean(batch, given)} | ({} if percent == DEFAULT_BUDGET else {BUDGET: percent})


def _clean_search(batch: Batch, given: Mapping[str, Any]) -> dict[str, Any]:
    # Every process loads this module, and only the web server needs the API's.
    from crowd.api.answers import StrictSearchSerializer

    if not isinstance(given["answers"], dict):
        raise invalid("judge", "“answers” must be an object of search parameters. {} finds the responses in use.")
    wanted = dict(given["answers"])
    if wanted.pop("project", batch.project_id) != batch.project_id:
        raise invalid("judge", "“answers” can search only the batch's own project.")
    is_live = _true_or_false("live", wanted.pop("live", False))
    serializer = StrictSearchSerializer(data=wanted)
    if not serializer.is_valid():
        raise ValidationError({"judge": [f"{name!r:.50}: {why[0]}" for name, why in serializer.errors.items()]})
    search = dict(serializer.validated_data)
    kind = search.get("kind")
    for name, rows in (("batch", batch.project.batches), ("item", batch.project.item_set)):
        if name in search:
            own_kind = rows.filter(pk=search[name]).values_list("kind", flat=True).first()
            if own_kind is None or own_kind != (kind := kind or own_kind):
                raise invalid("judge", f"“{name}”: the project has no {kind or 'such'} {name} {search[name]}.")
    search["kind"] = kind or _default_kind(batch.project)
    if search["kind"] not in JUDGED_KINDS:
        raise invalid("judge", f"“kind”: only these answers can be judged: {', '.join(JUDGED_KINDS)}.")
    try:
        matching_answers(batch.project, **search)
    except ValidationError as refusal:
        raise ValidationError({"judge": refusal.messages}) from refusal
    return {"answers": search | {"live": True} if is_live else search}


def _default_kind(project: Project) -> str:
    """Return what a search finds if it names no kind: responses, or paraphrases in a project of dialogs alone."""
    has_only_dialogs = project.dialogs.exists() and not project.item_set.filter(kind="utterance").exists()
    return "paraphrase" if has_only_dialogs else "response"


def _true_or_false(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise invalid("judge", f"“{name}” must be true or false.")
    return value


def _is_id(value: object) -> bool:
    return is_integer(value) and 0 < value <= MAX_NUMBER


def _clean_release(batch: Batch, given: Mapping[str, Any]) -> dict[str, Any]:
    release = batch.project.releases.filter(pk=given["release"]).first() if _is_id(given["release"]) else None
    if release is None:
        raise invalid("judge", "“release” must be the id of one of the project's releases.")
    require_usable(release)
    frozen = FrozenRelease(release)
    usual = next((name for name in RELEASE_TASKS if frozen.count(name)), RELEASE_TASKS[0])
    task, split = given.get("task", usual), given.get("split", "test")
    if task not in RELEASE_TASKS:
        raise invalid("judge", f"“task” must be one of: {', '.join(RELEASE_TASKS)}.")
    if split not in SPLITS:
        raise invalid("judge", f"“split” must be one of: {', '.join(SPLITS)}.")
    if given["mode"] == Mode.SELECT and (task == DIALOGS or split == "train"):
        which = "“task”: dialogs have" if task == DIALOGS else "“split”: the rows of train have"
        raise invalid("judge", f"{which} no ten candidates to select from.")
    if not frozen.count(task, split):
        raise invalid("judge", f"“{release.name}” has no rows in {task}/{split}. Choose another “task” or “split”.")
    return {"release": release.pk, "task": task, "split": split}


def _clean_runs(batch: Batch, given: Mapping[str, Any]) -> dict[str, Any]:
    ids = given["runs"]
    if not (isinstance(ids, list) and 0 < len(ids) <= MAX_RUNS and all(map(_is_id, ids)) and len(set(ids)) == len(ids)):
        raise invalid("judge", f"“runs” must list the ids of 1 to {MAX_RUNS} different runs.")
    found = Run.objects.filter(release__project=batch.project_id).defer("log").in_bulk(ids)
    if missing := [pk for pk in ids if pk not in found]:
        raise invalid("judge", f"“runs”: the project has no run {missing[0]}.")
    if len({(run.release_id, run.task) for run in found.values()}) > 1:
        raise invalid("judge", "“runs” must all have been tested on one task of one release.")
    for run in found.values():
        require_predictions(run)
        if run.task == DIALOGS and RESPONSES not in run.files:
            raise invalid("judge", f"“runs”: run {run.pk} tracks states, and generated no responses.")
    is_alone = given["mode"] == Mode.COMPARE and len(ids) == 1
    with_human = _true_or_false("human", given.get("human", is_alone))
    if is_alone and not with_human:
        raise invalid("judge", "“human”: one run can be compared only with the human reference. Add a run.")
    return {"runs": ids, "human": with_human}


def describe_judge(batch: Batch) -> str:
    """Return a batch's mode and source in words, for staff."""
    judge = batch.judge
    if "answers" in judge:
        search = dict(judge["answers"])
        kind, is_live = search.pop("kind"), search.pop("live", False)
        conditions = [f"{name} is “{value}”" for name, value in sorted(search.items())]
        source = f"{kind}s whose {' and '.join(conditions)}" if conditions else f"every {kind}"
        source += ", including those still to come" if is_live else ""
    elif "release" in judge:
        source = f"{judge['task']}/{judge['split']} of release {judge['release']}"
    else:
        source = ", ".join(f"run {pk}" for pk in judge["runs"]) + (" and the human reference" if judge["human"] else "")
    return f"{Mode(judge['mode']).label}: {source}"


def judge_in_copy(batch: Batch, copies: Mapping[int, int]) -> dict[str, Any] | None:
    """Return the setting for a copy of the project, given its batches' new ids, or None if the source stays behind."""
    search = batch.judge.get("answers")
    if search is None or search.keys() - _PORTABLE_SEARCH - {"batch"}:
        return None
    if "batch" not in search:
        return dict(batch.judge)
    if search["batch"] not in copies:
        return None
    return {**batch.judge, "answers": search | {"batch": copies[search["batch"]]}}


def batches_needing(source: Release | Run) -> Iterator[str]:
    """Yield why a release or a run cannot be deleted. A closed batch has its own copy of all that it judged."""
    is_run = isinstance(source, Run)
    project = (source.release if isinstance(source, Run) else source).project
    unfinished = project.batches.filter(kind=KIND, archived_at=None).exclude(state=BatchState.CLOSED).order_by("id")
    if names := name_some(
        f"“{batch.name}”"
        for batch in unfinished
        if source.pk in (batch.judge.get("runs", ()) if is_run else [batch.judge.get("release")])
    ):
        yield f"Batches of judgments take their items from it: {names}. Close or delete those first."


def source_of(batch: Batch) -> Source | None:
    """Return the batch's source, or None if that has been deleted."""
    judge = batch.judge
    if "answers" in judge:
        return AnswerSource(batch)
    if "release" in judge:
        release = Release.objects.filter(pk=judge["release"]).first()
        return ReleaseSource(batch, release, judge["task"], judge["split"]) if release else None
    runs = list(Run.objects.filter(pk__in=judge["runs"]).select_related("release", "job").defer("log").order_by("id"))
    return RunSource(batch, runs) if len(runs) == len(judge["runs"]) else None
