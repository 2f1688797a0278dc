from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.utils import timezone

from crowd import batches
from crowd.kinds import TaskKind
from crowd.models import Batch, Whitelist
from frontend.console.money import MoneyField
from projects.models import Project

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
    whitelist = forms.ModelChoiceField(
        Whitelist.objects.order_by("name"), required=False, empty_label="None: admit every invited worker"
    )

    class Meta:
        model = Batch
        fields = [
            *["name", "follows", "answers_per_item", "max_items", "lease_seconds", "instructions"],
            *["whitelist", "onboarding", "rate", "hold_for_review"],
            *["max_answers_per_worker", "max_answers_per_day", "max_minutes_per_day"],
            *["instalment_items", "instalment_minutes"],
        ]
        labels = {
            "max_items": "Most items",
            "lease_seconds": "Lease time, in seconds",
            "follows": "Follow a batch",
            "hold_for_review": "Hold answers until they are reviewed",
            "max_answers_per_worker": "Most answers",
            "max_answers_per_day": "Most answers a day",
            "max_minutes_per_day": "Most minutes a day",
            "instalment_items": "Items an instalment",
            "instalment_minutes": "Minutes between instalments",
        }

    def __init__(self, project: Project, kind: TaskKind, batch: Batch | None = None, **options: Any) -> None:
        initial: dict[str, Any] = {"instructions": batches.default_instructions(kind, project), "rate": 0}
        initial["answers_per_item"] = kind.default_answers_per_item
        super().__init__(initial=forms.model_to_dict(batch, self.Meta.fields) if batch else initial, **options)
        self._kind = kind
        self._offer("onboarding", project.onboardings.order_by("name"), "None: start at once")
        self._offer("follows", project.batches.filter(kind=kind.source_kind), "None: take the free items when it opens")
        if not kind.source_kind:
            del self.fields["follows"]
        self.fields["rate"] = MoneyField(
            project.currency,
            "Pay for an answer",
            min_value=0,
            required=False,
            help_text="A change applies to later answers.",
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
        for field in self.fields.values():
            field.show_hidden_initial = self._is_edit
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
        """Of an edit, only what was changed on the page: a tab left open must not take back a later whitelist."""
        values = {name: self.cleaned_data[name] for name in (self.changed_data if self._is_edit else self.fields)}
        for name in ("instalment_minutes", "next_instalment_at"):
            if values.get(name) is None:
                values.pop(name, None)
        if "instructions" in values:
            values["instructions"] = values["instructions"].replace("\r\n", "\n")
        options = {option.name: values.pop(option.name) for option in self._kind.options if option.name in values}
        return {**values, **({"options": options} if options else {})}
