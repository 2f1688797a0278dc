from typing import Any

from django import forms

from crowd.kinds import KINDS
from crowd.models import Worker
from crowd.review.search import STATUSES
from projects.errors import invalid
from projects.models import Project


def hidden_id() -> forms.IntegerField:
    return forms.IntegerField(required=False, min_value=1, max_value=2**63 - 1, widget=forms.HiddenInput)


def worker_of(project: Project, worker_id: int | None) -> Worker | None:
    """Return the worker whom a search names, if they have worked in the project."""
    return Worker.objects.filter(pk=worker_id, seat__batch__project=project).first() if worker_id else None


class ScopeForm(forms.Form):
    """Its fields are arguments of `matching_answers`."""

    kind = forms.ChoiceField(
        required=False, choices=lambda: [("", "Any"), *((name, kind.label) for name, kind in KINDS.items())]
    )
    batch = forms.TypedChoiceField(required=False, coerce=int)

    def __init__(self, *args: Any, project: Project, **options: Any) -> None:
        super().__init__(*args, **{"label_suffix": "", **options})
        batch = self.fields["batch"]
        assert isinstance(batch, forms.ChoiceField)
        batch.choices = [("", "Any"), *project.batches.order_by("-id").values_list("pk", "name")]


class SearchForm(ScopeForm):
    field_order = ["text", "worker_name", "status"]

    text = forms.CharField(required=False, max_length=500, widget=forms.SearchInput)
    worker_name = forms.CharField(label="Worker", required=False, max_length=200)
    status = forms.ChoiceField(required=False, choices=[("", "Any"), *STATUSES.items()])
    rule = forms.CharField(required=False, widget=forms.HiddenInput)
    worker = hidden_id()
    item = hidden_id()
    review = hidden_id()

    def search(self) -> dict[str, Any]:
        """Refuses a faulty search: to leave out one of its conditions would widen a bulk decision."""
        if not self.is_valid():
            field, reasons = next(iter(self.errors.items()))
            raise invalid("search", f"The search’s {field} is not valid. {reasons[0]}")
        return {name: value for name, value in self.cleaned_data.items() if value}
