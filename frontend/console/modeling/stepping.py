from itertools import islice

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse

from frontend.console.pages import StaffRequest, staff_page
from frontend.console.runs import runs_in
from modeling.naming import model_name
from modeling.stepping import scene_of, tested_dialogs
from projects.models import Project
from releases.models import DIALOGS


@staff_page
def test_dialog(request: StaffRequest, project: Project, run_id: int) -> HttpResponse:
    run = get_object_or_404(runs_in(project), pk=run_id)
    context = {"project": project, "run": run, "name": model_name(run)}
    if run.task != DIALOGS or not run.files:
        return render(request, "console/modeling/dialog.html", context)
    page = Paginator(range(run.details["tested"]["dialogs"]), 1).get_page(request.GET.get("page"))
    if not (tested := next(islice(tested_dialogs(run), page.number - 1, None), None)):
        raise Http404
    steps = list(tested.steps())
    scene = scene_of(run, tested.row, {name for step in steps for name in step.get("objects", ())})

    def url_of(path: str) -> str:
        return reverse("release-file", args=[run.release_id, path])

    scene |= {"video": scene["video"] and url_of(scene["video"]), "stills": list(map(url_of, scene["stills"]))}
    scene["fps"] = tested.fps
    scene["steps"] = [
        {"frame": step["frame"], "frames": step["turn"]["frames"], "objects": step.get("objects", {})} for step in steps
    ]
    context |= {"page": page, "tested": tested, "steps": steps, "scene": scene}
    return render(request, "console/modeling/dialog.html", context)
