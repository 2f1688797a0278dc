from typing import Any

from django import forms
from django.utils import translation
from django.utils.translation import gettext as _

from crowd.access import whitelists_seen_by
from crowd.models import BatchState
from formats.decoding import ENCODING_CHOICES
from frontend.console.guards import guard
from frontend.console.money import MoneyField
from marketplaces.entrances import LABELS, SETTINGS, SETTLED_FIELDS, entrance_facts, is_in_use
from marketplaces.models import Entrance, EntranceKind
from marketplaces.prolific.account import CURRENCIES
from projects.models import Project, Staff

_WIDGETS: dict[str, Any] = {"closes_at": forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M")}


class EntranceForm(forms.Form):
    """Without an entrance, it makes a new one."""

    def __init__(self, project: Project, kind: str, entrance: Entrance | None = None, **options: Any) -> None:
        names = SETTINGS[kind]
        initial = forms.model_to_dict(entrance, names) if entrance else _defaults(project, kind)
        super().__init__(initial=initial | options.pop("initial", {}), **options)
        if entrance is None:
            batches = project.batches.exclude(state=BatchState.CLOSED).order_by("-id")
            self.fields["batch"] = forms.ModelChoiceField(batches, empty_label=None)
        self.fields.update(forms.fields_for_model(Entrance, names, labels=LABELS, widgets=_WIDGETS))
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
        if entrance:
            guard(self, entrance_facts(entrance))


def _defaults(project: Project, kind: str) -> dict[str, Any]:
    with translation.override(project.base_language):
        question = _("Your e-mail address, so that we can pay you")
    return {"name": EntranceKind(kind).label, "name_question": question}


class LinksForm(forms.Form):
    template = forms.FileField(
        label="The marketplace's template",
        required=False,
        help_text="Its header, and if you like one row for every row to copy. Write {link} where the link belongs.",
    )
    template_encoding = forms.ChoiceField(label="The template's encoding", required=False, choices=ENCODING_CHOICES)
    count = forms.IntegerField(label="How many links", min_value=1)
    format = forms.ChoiceField(choices=[("tsv", "TSV, for Yahoo!"), ("csv", "CSV")])
    encoding = forms.ChoiceField(
        label="The new file's encoding", choices=[("utf-8", "UTF-8"), ("shift_jis", "Shift_JIS")]
    )


class ResultsForm(forms.Form):
    file = forms.FileField(
        label="Results file",
        help_text="CSV, TSV or xlsx, with any columns. First delete any rows that you rejected on the marketplace.",
    )
    encoding = forms.ChoiceField(required=False, choices=ENCODING_CHOICES)


class TokenForm(forms.Form):
    token = forms.CharField(
        label="API token",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="It is stored encrypted, and never shown again.",
    )
    currency = forms.ChoiceField(label="The workspace pays in", choices=[(code, code) for code in CURRENCIES])


class GroupForm(forms.Form):
    group_id = forms.CharField(label="Participant group's id", help_text="From the group's address on Prolific.")

    def __init__(self, staff: Staff, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.fields["whitelist"] = forms.ModelChoiceField(whitelists_seen_by(staff).order_by("name"), empty_label=None)
        self.order_fields(["whitelist"])
