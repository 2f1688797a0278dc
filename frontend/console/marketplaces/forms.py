from typing import Any

from django import forms

from crowd.models import BatchState, Whitelist
from frontend.console.money import MoneyField
from marketplaces.entrances import SETTINGS, SETTLED_FIELDS, is_in_use
from marketplaces.models import Entrance, EntranceKind
from projects.models import Project

_LABELS = {
    "is_open": "Open to new workers",
    "closes_at": "Closes at (UTC)",
    "max_sign_ups": "Most sign-ups",
    "name_question": "Question at sign-up",
    "answers_per_visit": "Answers a visit",
    "study_id": "Study id",
    "verification": "Verify entry by",
    "completed_code": "Code for finished work",
    "no_consent_code": "Code for no consent",
    "failed_check_code": "Code for a failed check",
    "people_per_link": "People a link",
    "hold_minutes": "Time limit, in minutes",
}
_WIDGETS: dict[str, Any] = {"closes_at": forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")}


class EntranceForm(forms.Form):
    """Without an entrance, it makes a new one."""

    def __init__(self, project: Project, kind: str, entrance: Entrance | None = None, **options: Any) -> None:
        names = SETTINGS[kind]
        initial = forms.model_to_dict(entrance, names) if entrance else {"name": EntranceKind(kind).label}
        super().__init__(initial=initial | options.pop("initial", {}), **options)
        if entrance is None:
            batches = project.batches.exclude(state=BatchState.CLOSED).order_by("-id")
            self.fields["batch"] = forms.ModelChoiceField(batches, empty_label=None)
        self.fields.update(forms.fields_for_model(Entrance, names, labels=_LABELS, widgets=_WIDGETS))
        for name in self.fields.keys() & {"answers_per_visit", "study_id", "completed_code"}:
            self.fields[name].required = True
        if "reward" in names:
            advice = "A change counts for new visits." if entrance else "Leave empty if it is what the answers earn."
            self.fields["reward"] = MoneyField(
                project.currency,
                "Reward",
                min_value=0,
                required=False,
                help_text=f"What the marketplace pays a worker for one visit, without its fees. {advice}",
            )
        if entrance and is_in_use(entrance):
            for name in self.fields.keys() & SETTLED_FIELDS:
                self.fields[name].disabled = True


class LinksForm(forms.Form):
    template = forms.FileField(
        label="The marketplace's template",
        required=False,
        help_text="Its header, and if you like one row for every row to copy. Write {link} where the link belongs.",
    )
    count = forms.IntegerField(label="How many links", min_value=1)
    format = forms.ChoiceField(choices=[("tsv", "TSV, for Yahoo!"), ("csv", "CSV")])
    encoding = forms.ChoiceField(choices=[("utf-8", "UTF-8"), ("shift_jis", "Shift_JIS")])


class ResultsForm(forms.Form):
    file = forms.FileField(
        label="Results file",
        help_text="CSV, TSV or xlsx, with any columns. First delete any rows that you rejected on the marketplace.",
    )


class TokenForm(forms.Form):
    token = forms.CharField(
        label="API token",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="It is stored encrypted, and never shown again.",
    )
    currency = forms.ChoiceField(label="The workspace pays in", choices=[("GBP", "GBP"), ("USD", "USD")])


class GroupForm(forms.Form):
    whitelist = forms.ModelChoiceField(Whitelist.objects.order_by("name"), empty_label=None)
    group_id = forms.CharField(label="Participant group's id", help_text="From the group's address on Prolific.")
