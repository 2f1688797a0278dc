"""The console's pages of simulations."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from frontend.console.base import StaffRequest, admin_page, paginate, require_admin, staff_page
from frontend.console.forms import bind_form, errors_shown_in, posted_etag
from projects.models import Project
from simulations.actions import delete_files, deletion_facts, resume_simulation, start_simulation, unused_seed
from simulations.models import MAX_NAME_LENGTH, Simulation
from simulations.reading import read_dialog
from simulator.pose import FPS
from simulator.settings import BUILT_IN_DOMAINS, DEFAULT_SIZE, MAX_DIALOGS, MAX_DIALOGS_PER_FLOW, SimulationSettings

_HEADLINES = ("dialogs", "utterances_per_dialog", "objects_mentioned_per_dialog", "flows", "shops")


class SimulationForm(forms.Form):
    name = forms.CharField(
        required=False, max_length=MAX_NAME_LENGTH, widget=forms.TextInput({"placeholder": "Optional"})
    )
    domain = forms.ChoiceField(
        choices=[*((name, name.capitalize()) for name in BUILT_IN_DOMAINS), ("", "My own")], required=False
    )
    domain_zip = forms.FileField(label="The domain’s folder, as a zip", required=False)
    catalogue = forms.FileField(required=False, help_text="Optional, in place of the domain’s own. SIMMC’s files load.")
    dialogs = forms.IntegerField(initial=12, min_value=1, max_value=MAX_DIALOGS)
    dialogs_per_flow = forms.IntegerField(
        initial=SimulationSettings.dialogs_per_flow,
        min_value=1,
        max_value=MAX_DIALOGS_PER_FLOW,
    )
    seed = forms.IntegerField(
        required=False,
        widget=forms.NumberInput({"placeholder": "A new one"}),
        help_text="The same seed gives the same dialogs again.",
    )
    size = forms.ChoiceField(
        label="Video",
        choices=[*((size, size.replace("x", " × ")) for size in ("320x180", DEFAULT_SIZE, "1280x720")), ("", "None")],
        initial=DEFAULT_SIZE,
        required=False,
        help_text="Most of the work.",
    )

    def __init__(self, **options: Any) -> None:
        super().__init__(initial={"domain": next(iter(BUILT_IN_DOMAINS))}, **options)

    def choices(self, project: Project) -> dict[str, Any]:
        chosen = self.cleaned_data
        # The page hides the zip's field when a built-in domain is chosen, but a file may still be in it.
        zipped = None if chosen["domain"] else chosen["domain_zip"]
        seed = unused_seed(project) if chosen["seed"] is None else chosen["seed"]
        video = {"video": bool(chosen["size"]), "size": chosen["size"] or DEFAULT_SIZE}
        return {**chosen, **video, "domain_zip": zipped, "seed": seed}


@staff_page
def simulation_list(request: StaffRequest, project: Project) -> HttpResponse:
    if request.method == "POST":
        require_admin(request)
    form = bind_form(SimulationForm, request)
    if form.is_valid():
        with errors_shown_in(form):
            simulation = start_simulation(request.user, project, **form.choices(project))
            return redirect("console:simulation", project.pk, simulation.pk)
    page = paginate(request, project.simulations.select_related("job").defer("manifest").order_by("-id"))
    return render(request, "console/simulations/list.html", {"project": project, "page": page, "form": form})


@staff_page
def simulation_detail(request: StaffRequest, project: Project, simulation_id: int) -> HttpResponse:
    simulation = _simulation(project, simulation_id)
    statistics = simulation.manifest["statistics"] if simulation.manifest else {}
    # By name, since PostgreSQL does not keep the order of a JSON object.
    rest = sorted((name, value) for name, value in statistics.items() if name not in _HEADLINES)
    context = {
        "project": project,
        "simulation": simulation,
        "facts": deletion_facts(simulation),
        "headlines": [(name, statistics[name]) for name in _HEADLINES if name in statistics],
        "figures": [(name, value) for name, value in rest if isinstance(value, int | float)],
        "tallies": [(name, _commonest_first(value)) for name, value in rest if isinstance(value, dict)],
        "kept": simulation.parts.filter(is_done=True).aggregate(sum=Sum("count", default=0))["sum"],
        "bytes": simulation.files.aggregate(sum=Sum("size", default=0))["sum"],
    }
    if simulation.has_files:
        page = paginate(request, simulation.entries.order_by("position"), 25)
        context |= {"page": page, "rows": [(entry, _clock(entry.frames)) for entry in page]}
    return render(request, "console/simulations/detail.html", context)


@staff_page
def dialog_detail(request: StaffRequest, project: Project, simulation_id: int, position: int) -> HttpResponse:
    """Show the dialog at a position, counted from 1."""
    simulation = _simulation(project, simulation_id)
    if not simulation.has_files:
        return redirect("console:simulation", project.pk, simulation.pk)
    dialog = read_dialog(get_object_or_404(simulation.entries, position=position - 1))
    is_erased = "video" in dialog["media"] and not simulation.files.filter(path=dialog["media"]["video"]).exists()
    if is_erased:
        del dialog["media"]["video"]
    context = {
        "project": project,
        "simulation": simulation,
        "position": position,
        "dialog": dialog,
        "is_erased": is_erased,
        "turns": [(turn, _clock(turn["frames"][0])) for turn in dialog["turns"]],
        "fps": FPS,
    }
    return render(request, "console/simulations/dialog.html", context)


@admin_page
@require_POST
def resume(request: StaffRequest, project: Project, simulation_id: int) -> HttpResponse:
    resume_simulation(request.user, _simulation(project, simulation_id))
    return redirect("console:simulation", project.pk, simulation_id)


@admin_page
@require_POST
def delete(request: StaffRequest, project: Project, simulation_id: int) -> HttpResponse:
    delete_files(request.user, _simulation(project, simulation_id), posted_etag(request))
    messages.success(request, "A job is freeing the files’ space.")
    return redirect("console:simulation", project.pk, simulation_id)


def _simulation(project: Project, simulation_id: int) -> Simulation:
    return get_object_or_404(project.simulations.select_related("job"), pk=simulation_id)


def _commonest_first(counts: dict[str, int]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))


def _clock(frames: int) -> str:
    return "{}:{:02}".format(*divmod(frames // FPS, 60))
