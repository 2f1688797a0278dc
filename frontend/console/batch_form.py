from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.utils import timezone

from crowd import batches
from crowd.access import whitelists_seen_by
from crowd.kinds import TaskKind
from crowd.models import Batch
from frontend.console.guards import guard
from frontend.console.money import MoneyField
from projects.models import Project, Staff

# Each heading stands above the field that it is keyed by.
_HEADINGS = {
    "whitelist": "Who may work",
    "rate": "Pay and review",
    "max_answers_per_worker": "Caps for each worker",
    "instalment_items": "Instalments",
}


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


class BatchForm(forms.ModelForm[Batch]):
    class Meta:
        model = Batch
        fields = list(batches.SETTING_LABELS)
        labels = batches.SETTING_LABELS

    def __init__(
        self, staff: Staff, project: Project, kind: TaskKind, batch: Batch | None = None, **options: Any
    ) -> None:
        initial: dict[str, Any] = {"instructions": batches.default_instructions(kind, project), "rate": 0}
        initial["answers_per_item"] = kind.default_answers_per_item
        super().__init__(initial=forms.model_to_dict(batch, self.Meta.fields) if batch else initial, **options)
        self._kind = kind
        self._offer("whitelist", whitelists_seen_by(staff).order_by("name"), "None: admit the invited workers")
        self._offer("onboarding", project.onboardings.order_by("name"), "None: start at once")
        self._offer("follows", project.batches.filter(kind=kind.source_kind), "None: take the free items when it opens")
        if not kind.source_kind:
            del self.fields["follows"]
        self.fields["rate"] = MoneyField(
            project.currency,
            "Pay for an answer",
            min_value=0,
            required=False,
            help_text="A change applies to items that are taken from then on.",
        )
        self.fields["instalment_minutes"].required = False
        # Left empty, since the schedule moves on while the form is open: saving an old time would release again.
        self.fields["next_instalment_at"] = LocalTimeField(
            project.time_zone,
            label=f"Move the next instalment to ({project.time_zone})",
            required=False,
            help_text="The first comes when the batch opens, unless you set a time.",
        )
        chosen = batch.options if batch else kind.default_options()
        for option in kind.options:
            self.fields[option.name] = forms.BooleanField(
                label=option.label, initial=chosen[option.name], required=False
            )
        self.order_fields([*self.Meta.fields[:6], *chosen])
        for name, heading in _HEADINGS.items():
            self.fields[name].heading = heading  # type: ignore[attr-defined]
        self._is_edit = batch is not None
        if batch is not None:
            guard(self, batches.batch_facts(batch))
        if batch is not None and batch.items.exists():
            for name in self.fields.keys() & batches.SETTLED_FIELDS:
                self.fields[name].disabled = True

    def _offer(self, name: str, choices: Any, when_empty: str) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ModelChoiceField)
        field.queryset, field.empty_label = choices, when_empty

    def clean_rate(self) -> int:
        return self.cleaned_data["rate"] or 0

    def settings(self) -> dict[str, Any]:
        """Return the values for the write: of an edit, those that were changed on the page, and its etag."""
        values = {name: self.cleaned_data[name] for name in (self.changed_data if self._is_edit else self.fields)}
        if self._is_edit:
            values["etag"] = self.cleaned_data["etag"]
        for name in ("instalment_minutes", "next_instalment_at"):
            if values.get(name) is None:
                values.pop(name, None)
        if "instructions" in values:
            values["instructions"] = values["instructions"].replace("\r\n", "\n")
        options = {option.name: values.pop(option.name) for option in self._kind.options if option.name in values}
        return {**values, **({"options": options} if options else {})}
