"""The form of a batch of judgments, which adds its mode, its source and the ready sets of questions."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from django import forms
from django.http import QueryDict

from crowd.batches.choice import release_names
from crowd.batches.editing import fit_default_instructions
from crowd.kinds import KINDS, TaskKind
from crowd.models import Batch
from crowd.review.search import ANSWER_STATUSES, MAX_TEXT_LENGTH
from frontend.console.base import parse_id
from frontend.console.batch_form import BatchForm, Section, blank_batch
from frontend.console.batch_items import SELECTION_FIELDS, MetadataField, metadata_lines
from judgment.consensus import STOP_EARLY
from judgment.kind import SHOW_GAZE_LINE, SHOW_PICTURE
from judgment.models import Mode
from judgment.settings import (
    BUDGET,
    DEFAULT_BUDGET,
    JUDGED_KINDS,
    READY_SETS,
    RELEASE_TASKS,
    ready_questions,
    settle_settings,
)
from modeling.learn.settings import DIALOGS
from modeling.models import Run
from projects.models import Project, Staff
from releases.frozen import FrozenRelease
from releases.models import SPLITS, Release

_SOURCES = {"answers": "A search of the project’s answers", "release": "A release’s split", "runs": "Runs’ outputs"}
# Each field's name begins with its source's, and the page shows only those of the chosen source.
_OWN_SEARCH_FIELDS = ("kind", "batch", "status", "text", "live")
_SOURCE_FIELDS = (
    *(f"answers_{name}" for name in ("kind", "batch", "status", "text", "other", "live")),
    *("release_id", "release_task", "release_split", "runs_ids", "runs_human"),
)
# The source's own field has the setting's name, so that the write's refusals are shown beside it.
_JUDGE_FIELDS = ("mode", "judge", *_SOURCE_FIELDS, "sets", BUDGET)
_SHOWING = (SHOW_PICTURE.name, SHOW_GAZE_LINE.name)
_SAMPLING = ("sample", "seed")
_MOST_RUNS_LISTED = 100


def _first_tested_task(release: Release | None) -> str:
    if release is None or not release.is_frozen:
        return RELEASE_TASKS[0]
    return next((task for task in RELEASE_TASKS if FrozenRelease(release).count(task, "test")), RELEASE_TASKS[0])


def _judge_suggested_by(project: Project, query: QueryDict) -> dict[str, Any]:
    """Return the setting that a new form starts with, for a link from a release, from runs or from a search."""
    run_ids = [one for one in map(parse_id, query.getlist("runs")) if one]
    if run_ids or query.get("source") == "runs":
        judge: dict[str, Any] = {"mode": Mode.COMPARE, "runs": run_ids, "human": len(run_ids) == 1}
    elif release_id := parse_id(query.get("release", "")):
        task = _first_tested_task(project.releases.filter(pk=release_id).first())
        judge = {"mode": Mode.RATE if task == DIALOGS else Mode.SELECT, "release": release_id, "task": task}
    else:
        search = {name: value for name, value in query.dict().items() if value and name not in ("mode", "page")}
        judge = {"mode": Mode.RATE, "answers": search}
    return judge | {"mode": query["mode"]} if query.get("mode") in Mode.values else judge


def _search_fields(project: Project, search: dict[str, Any]) -> dict[str, forms.Field]:
    batches = list(project.batches.filter(kind__in=JUDGED_KINDS).only("kind", "name", "condition").order_by("-id"))
    named = {str(batch.pk): str(batch) for batch in batches}
    kind = next((batch.kind for batch in batches if str(batch.pk) == str(search.get("batch"))), None)
    if "batch" in search:
        # Falling back to "Any" would widen the search unasked.
        named.setdefault(str(search["batch"]), f"Batch {search['batch']}, which cannot be judged")
    if kind is None:
        has_items = (name for name in JUDGED_KINDS if project.item_set.filter(kind=name).exists())
        kind = next(has_items, JUDGED_KINDS[0])
    return {
        "answers_kind": forms.ChoiceField(
            label="Kind", choices=[(name, KINDS[name].label) for name in JUDGED_KINDS], initial=search.get("kind", kind)
        ),
        "answers_batch": forms.ChoiceField(
            label="Batch", choices=[("", "Any"), *named.items()], initial=search.get("batch")
        ),
        "answers_status": forms.ChoiceField(
            label="Status",
            choices=[("", "Kept, or held for review"), *ANSWER_STATUSES.items()],
            initial=search.get("status"),
        ),
        "answers_text": forms.CharField(label="Text", max_length=MAX_TEXT_LENGTH, initial=search.get("text")),
        "answers_other": MetadataField(
            label="Other conditions",
            widget=forms.Textarea({"rows": 1, "placeholder": "worker_name = Ada"}),
            help_text="One “name = value” a line, as in the address of the Answers page.",
            initial=metadata_lines({name: one for name, one in search.items() if name not in _OWN_SEARCH_FIELDS}),
        ),
        "answers_live": forms.BooleanField(
            label="Also judge the answers that are still to come", initial=search.get("live", False)
        ),
    }


def _release_fields(project: Project, judge: dict[str, Any]) -> dict[str, forms.Field]:
    releases = release_names(project.pk)
    if "release" in judge:
        releases.setdefault(judge["release"], "A deleted release")
    return {
        "release_id": forms.TypedChoiceField(
            label="Release",
            choices=list(releases.items()) or [("", "There is none yet")],
            coerce=int,
            initial=judge.get("release"),
        ),
        "release_task": forms.ChoiceField(
            label="Task", choices=[(task, task) for task in RELEASE_TASKS], initial=judge.get("task", RELEASE_TASKS[0])
        ),
        "release_split": forms.ChoiceField(
            label="Split", choices=[(split, split) for split in SPLITS], initial=judge.get("split", "test")
        ),
    }


def _run_fields(project: Project, judge: dict[str, Any]) -> dict[str, forms.Field]:
    runs = Run.objects.filter(release__project=project).order_by("-id")
    chosen, columns = judge.get("runs", []), ("pk", "name", "recipe", "task", "release__name")
    rows = [*runs.filter(metrics__isnull=False).values_list(*columns)[:_MOST_RUNS_LISTED]]
    rows += runs.filter(pk__in=chosen).values_list(*columns) if chosen else []
    names = {pk: f"Run {pk}: {name or recipe} · {task} · {release}" for pk, name, recipe, task, release in rows}
    names |= {pk: f"Run {pk}, which is deleted" for pk in chosen if pk not in names}
    return {
        "runs_ids": forms.TypedMultipleChoiceField(
            label="Runs",
            choices=list(names.items()),
            coerce=int,
            widget=forms.CheckboxSelectMultiple,
            help_text="They must share a release and a task." if names else "No run has finished yet.",
            initial=chosen,
        ),
        "runs_human": forms.BooleanField(label="Include the human reference", initial=judge.get("human", True)),
    }


class JudgmentBatchForm(BatchForm):
    def __init__(
        self,
        staff: Staff,
        project: Project,
        kind: TaskKind,
        batch: Batch | None = None,
        query: QueryDict | None = None,
        **options: Any,
    ) -> None:
        self._judge = batch.judge if batch else _judge_suggested_by(project, query or QueryDict())
        super().__init__(staff, project, kind, batch, **options)

    def _new_batch(self, project: Project) -> Batch:
        batch = blank_batch(project, self._kind)
        batch.judge = self._judge
        fit_default_instructions(batch)
        return batch

    def _add_own_fields(self) -> None:
        judge, project = self._judge, self._shown.project
        for name in set(SELECTION_FIELDS) - set(_SAMPLING):
            del self.fields[name]
        self.fields["instructions"].help_text = "Until you edit them, workers get the default ones for the mode."
        self.fields["answers_per_item"].label = "Judgments per item"
        self.fields[STOP_EARLY.name].help_text = "The judgments per item are then the most that an item can get."
        self.fields["mode"] = forms.ChoiceField(choices=Mode.choices, initial=judge["mode"], widget=forms.RadioSelect)
        self.fields["judge"] = forms.ChoiceField(
            label="Source",
            choices=list(_SOURCES.items()),
            initial=next(name for name in _SOURCES if name in judge),
            widget=forms.RadioSelect,
        )
        fields = _search_fields(project, judge.get("answers", {}))
        fields |= _release_fields(project, judge) | _run_fields(project, judge)
        fields[BUDGET] = forms.IntegerField(
            label="Budget when stopping early (%)",
            min_value=1,
            max_value=100,
            initial=judge.get(BUDGET, DEFAULT_BUDGET),
            help_text="Once a choice has a clear lead, more judgments are bought only within this share of the most.",
        )
        asked = {question["name"] for question in self._shown.questions or ()}
        if sets := [(one["name"], one["label"]) for one in ready_questions() if one["name"] not in asked]:
            fields["sets"] = forms.MultipleChoiceField(
                label="Ready questions",
                choices=sets,
                initial=[] if self._is_edit else list(READY_SETS),
                widget=forms.CheckboxSelectMultiple,
                help_text="Each is a scale from 1 to 5. Once saved, they can be reworded under Questions.",
            )
        for field in fields.values():
            field.required = False
        self.fields.update(fields)

    def _fixed_fields(self) -> set[str]:
        return {*super()._fixed_fields(), *_JUDGE_FIELDS, *(option.name for option in self._kind.options)}

    def _sections(self) -> Iterator[Section]:
        summary = "Judges are never told where a response came from, and never get their own work."
        yield Section("What is judged", summary, (*(name for name in _JUDGE_FIELDS if name != BUDGET), *_SHOWING))
        for section in super()._sections():
            if "answers_per_item" in section.names:
                others = [option.name for option in self._kind.options if option.name not in _SHOWING]
                summary = "How many items to take from the source, and how many judges to ask about each."
                names = ("answers_per_item", *others, BUDGET, "max_items", *_SAMPLING)
                yield replace(section, summary=summary, names=names)
            elif "sample" not in section.names:
                yield section

    def clean_answers_other(self) -> dict[str, str]:
        conditions = self.cleaned_data["answers_other"]
        for name, values in conditions.items():
            if len(values) > 1 or name in _OWN_SEARCH_FIELDS:
                raise forms.ValidationError(f"“{name[:50]}” can be given only once, or has a field of its own above.")
        return {name: values[0] for name, values in conditions.items()}

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        is_read = given.keys() >= {"mode", "questions"} and not self.has_error("sets")
        # The write would fill in every ready set, which is not what was ticked.
        if is_read and given["mode"] == Mode.RATE and not (given.get("sets") or given["questions"]):
            field = "sets" if "sets" in self.fields else "questions"
            self.add_error(field, "Rating needs a question. Tick a ready one, or add your own.")
        return given

    def _judge_setting(self) -> dict[str, Any]:
        given = self.cleaned_data
        judge: dict[str, Any] = {"mode": given["mode"], BUDGET: given.get(BUDGET)}
        if given["judge"] == "answers":
            own = {name: given[f"answers_{name}"] for name in _OWN_SEARCH_FIELDS}
            judge["answers"] = given["answers_other"] | {name: value for name, value in own.items() if value}
        elif given["judge"] == "release":
            judge |= {"release": given["release_id"], "task": given["release_task"], "split": given["release_split"]}
        else:
            judge |= {"runs": given["runs_ids"], "human": given["runs_human"]}
        return judge | {"sets": given["sets"]} if given["mode"] == Mode.RATE and given.get("sets") else judge

    def _has_new_judge(self) -> bool:
        return not self._is_edit or any(name in _JUDGE_FIELDS for name in self.changed_data)

    def settings(self) -> dict[str, Any]:
        values = {name: value for name, value in super().settings().items() if name not in _JUDGE_FIELDS}
        return values | {"judge": self._judge_setting()} if self._has_new_judge() else values

    def _previewed_questions(self, batch: Batch) -> object:
        """Also give the batch its mode and source, which decide the ready questions."""
        if reasons := [reason for name in _JUDGE_FIELDS for reason in self.errors.get(name, ())]:
            raise forms.ValidationError({"judge": reasons})
        settings = {"judge": self._judge_setting()} if self._has_new_judge() else {}
        if not self._is_edit or "questions" in self.changed_data:
            settings["questions"] = self.cleaned_data["questions"]
        stored = copy.copy(self._shown)
        stored.judge = stored.judge if self._is_edit else None
        settle_settings(stored, settings)
        batch.judge = settings.get("judge", batch.judge)
        return settings.get("questions", batch.questions)
