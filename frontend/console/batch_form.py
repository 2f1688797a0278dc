"""The form of a batch's settings and questions, and the sections that it is shown in."""

import copy
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.db.models import Q
from django.utils import timezone

from crowd.access import whitelists_seen_by
from crowd.batches import editing
from crowd.batches.choice import clean_selection
from crowd.batches.questions import clean_questions, why_fixed
from crowd.kinds import TaskKind
from crowd.models import Batch
from crowd.questions import DRAWN_TYPES, KEYS_BY_TYPE, Question, questions_of
from frontend.console.batch_items import SELECTION_FIELDS, selection_fields, selection_from
from frontend.console.forms import MoneyField, add_etag
from projects.languages import using_project_language
from projects.models import Project, Staff


@dataclass(frozen=True)
class Section:
    title: str
    summary: str
    names: Sequence[str]


# In a section, this stands for the task kind's switches.
_OPTIONS = "options"
_EVIDENCE_SETTINGS = ("ask_declaration", "block_pasting", "count_tab_leaves", "hold_assistant_voice")
_SECTIONS = (
    Section("Task", "What workers read before they start.", ("name", "instructions")),
    Section("Questions", "What a worker answers for each item, in this order.", ("questions",)),
    Section(
        "Items",
        "Where the batch takes its items from when it opens, and how many answers it wants for each.",
        ("follows", "answers_per_item", "max_items", _OPTIONS),
    ),
    Section("Which items", "Leave all of this empty to take every item that no other batch holds.", SELECTION_FIELDS),
    Section(
        "Longer dialogues",
        "A response can become the next item, so that a dialogue grows turn by turn.",
        ("max_turns", "max_branches", "allow_own_turns", "follows_imported"),
    ),
    Section(
        "Conditions",
        "To compare versions of a task, give their batches one experiment and a condition each. A batch that follows "
        "one of them inherits both.",
        ("experiment", "condition"),
    ),
    Section("Who may work", "Who is admitted, and what they go through first.", ("whitelist", "onboarding")),
    Section(
        "Pay and review", "What an answer earns, and when it counts.", ("rate", "lease_seconds", "hold_for_review")
    ),
    Section(
        "Human writing",
        "Evidence for the dataset card that people did the work. Typed and pasted characters are always counted.",
        _EVIDENCE_SETTINGS,
    ),
    Section(
        "Caps",
        "The most that one worker may do. Leave a cap empty for no limit.",
        ("max_answers_per_worker", "max_answers_per_day", "max_minutes_per_day"),
    ),
    Section(
        "Instalments",
        "Offer the items a few at a time, so that the work is spread over days and workers.",
        ("instalment_items", "instalment_minutes", "next_instalment_at"),
    ),
)
_CHAIN_SETTINGS = ("max_turns", "max_branches", "allow_own_turns", "follows_imported")
_PREVIEWED_SETTINGS = ("name", "instructions", "rate", "lease_seconds", "follows", *_CHAIN_SETTINGS)


class LocalTimeField(forms.DateTimeField):
    def __init__(self, time_zone: str, **options: Any) -> None:
        widget = forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")
        super().__init__(widget=widget, **options)
        self._zone = ZoneInfo(time_zone)

    def prepare_value(self, value: Any) -> Any:
        with timezone.override(self._zone):
            return super().prepare_value(value)

    def to_python(self, value: Any) -> datetime | None:
        with timezone.override(self._zone):
            return super().to_python(value)


class QuestionsField(forms.CharField):
    """The list of questions as JSON, which the editor's cards read and write. The write checks what is in it."""

    widget = forms.Textarea({"rows": 8, "spellcheck": "false", "aria-label": "The questions as JSON"})

    def clean(self, value: Any) -> Any:
        try:
            return json.loads(super().clean(value) or "null")
        except json.JSONDecodeError as error:
            raise forms.ValidationError(f"This is not valid JSON at line {error.lineno}: {error.msg}.") from error
        except (ValueError, RecursionError) as error:
            raise forms.ValidationError("This is nested too deeply, or holds a number that is too long.") from error


class BatchForm(forms.ModelForm[Batch]):
    class Meta:
        model = Batch
        fields = list(editing.SETTING_LABELS)
        labels = editing.SETTING_LABELS

    def __init__(
        self, staff: Staff, project: Project, kind: TaskKind, batch: Batch | None = None, **options: Any
    ) -> None:
        self._kind, self._is_edit = kind, batch is not None
        self._shown = shown = batch or self._new_batch(project)
        super().__init__(initial=forms.model_to_dict(shown, self.Meta.fields), **options)
        self._set_choices("whitelist", whitelists_seen_by(staff).order_by("name"), "None: admit the invited workers")
        self._set_choices("onboarding", project.onboardings.order_by("name"), "None: start at once")
        self._offer_sources()
        self.fields["rate"] = MoneyField(
            project.currency,
            self.Meta.labels["rate"],
            min_value=0,
            required=False,
            help_text="A change applies to items that are taken from then on.",
        )
        self.fields["instalment_minutes"].required = False
        # It starts empty, since the schedule moves on while the form is open: saving an old time would release again.
        self.fields["next_instalment_at"] = LocalTimeField(
            project.time_zone,
            label=f"Move the next instalment to ({project.time_zone})",
            required=False,
            help_text="The first comes when the batch opens, unless you set a time.",
        )
        for option in kind.options:
            self.fields[option.name] = forms.BooleanField(
                label=option.label, initial=shown.options[option.name], required=False
            )
        self.fields.update(selection_fields(project, shown.selection))
        lines = ",\n".join(json.dumps(one, ensure_ascii=False) for one in self._as_json(questions_of(shown)))
        self.fields["questions"] = QuestionsField(label="Questions", initial=f"[\n{lines}\n]", required=False)
        self._add_own_fields()
        if batch is not None:
            add_etag(self, editing.batch_facts(batch))
        if batch is not None and batch.items.exists():
            for name in self.fields.keys() & self._fixed_fields():
                self.fields[name].disabled = True

    def _new_batch(self, project: Project) -> Batch:
        return blank_batch(project, self._kind)

    def _add_own_fields(self) -> None:
        """Add or change fields, in the form of a kind that has settings of its own."""

    def _fixed_fields(self) -> set[str]:
        """Return the fields that cannot change once the batch has items."""
        # Raising the answers per item has a page of its own, which shows the cost first.
        return {*editing.FIXED_SETTINGS, *SELECTION_FIELDS, "answers_per_item"}

    def _sections(self) -> Iterator[Section]:
        return iter(_SECTIONS)

    def _set_choices(self, name: str, choices: Any, when_empty: str) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ModelChoiceField)
        field.queryset, field.empty_label = choices, when_empty

    def _offer_sources(self) -> None:
        kind, batch = self._kind, self._shown
        in_use = Q(archived_at=None) | Q(pk=batch.follows_id)
        sources = batch.project.batches.filter(in_use, kind__in=kind.followed_kinds()).exclude(pk=batch.pk)
        self._set_choices("follows", sources, "None: take the free items when it opens")
        if not kind.source_kind:
            del self.fields["follows"]
        if not kind.has_turns:
            for name in _CHAIN_SETTINGS:
                del self.fields[name]

    def _as_json(self, questions: Sequence[Question]) -> list[dict[str, Any]]:
        with using_project_language(self._shown.project):
            return [question.to_json() for question in questions]

    def clean_rate(self) -> int:
        return self.cleaned_data["rate"] or 0

    def clean_instructions(self) -> str:
        instructions: str = self.cleaned_data["instructions"]
        return instructions.replace("\r\n", "\n")

    def sections(self) -> Iterator[tuple[Section, list[forms.BoundField]]]:
        """Yield each section that this kind of batch has, with its fields."""
        for section in self._sections():
            names = list(section.names)
            if _OPTIONS in names:
                names += [option.name for option in self._kind.options]
            if fields := [self[name] for name in names if name in self.fields]:
                yield section, fields

    def editor(self) -> dict[str, Any]:
        """Return what the question editor needs besides the questions."""
        can_draw = self._kind.picture_path is not None
        return {
            "builtIn": self._as_json(self._kind.built_in_questions),
            "keysByType": KEYS_BY_TYPE,
            "types": [name for name in KEYS_BY_TYPE if can_draw or name not in DRAWN_TYPES],
            "whyFixed": why_fixed(self._shown),
        }

    def settings(self) -> dict[str, Any]:
        """Return the values for the write: of an edit, those that were changed on the page, and its etag."""
        values = {name: self.cleaned_data[name] for name in (self.changed_data if self._is_edit else self.fields)}
        if self._is_edit:
            values["etag"] = self.cleaned_data["etag"]
        for name in ("instalment_minutes", "next_instalment_at"):
            if values.get(name) is None:
                values.pop(name, None)
        options = {option.name: values.pop(option.name) for option in self._kind.options if option.name in values}
        if options:
            values["options"] = options
        if values.keys() & SELECTION_FIELDS:
            values = {name: value for name, value in values.items() if name not in SELECTION_FIELDS}
            values["selection"] = selection_from(self.cleaned_data)
        return values

    def previewed_batch(self) -> Batch:
        """Return a batch, never to be saved, with each valid value that a worker's page shows.

        Raises ValidationError if the questions are not valid.
        """
        if self.has_error("questions"):
            raise forms.ValidationError(self.errors["questions"].as_data())
        batch, given = copy.copy(self._shown), self.cleaned_data
        for name in given.keys() & {*_PREVIEWED_SETTINGS, *_EVIDENCE_SETTINGS}:
            setattr(batch, name, given[name])
        batch.plain_instructions &= batch.instructions == self._shown.instructions
        batch.options = {option.name: given[option.name] for option in self._kind.options}
        if given.keys() >= set(SELECTION_FIELDS):
            with suppress(forms.ValidationError):
                # Drawing a sample reads every item's id, which is too much for each keystroke.
                batch.selection = clean_selection(batch, selection_from(given | {"sample": None}), batch.experiment)
        batch.questions = clean_questions(batch, self._previewed_questions(batch))
        return batch

    def _previewed_questions(self, batch: Batch) -> object:
        return self.cleaned_data["questions"]


def blank_batch(project: Project, kind: TaskKind) -> Batch:
    batch = Batch(
        project=project,
        kind=kind.name,
        instructions=editing.default_instructions(kind, project),
        answers_per_item=kind.default_answers_per_item,
        options=kind.default_options(),
    )
    editing.fit_default_instructions(batch)
    return batch
