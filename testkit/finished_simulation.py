"""A finished simulation for tests of routes and pages, written directly to spare them the simulator's processes."""

import json

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from jobs.models import Job
from simulations.models import Simulation

VIDEO = bytes(range(256)) * 2500


def finished_simulation(lab, text="Is that coat wool?", files=None):
    started = lab.api.post("simulations/", {"project": lab.project, "name": text, "domain": "fashion", "dialogs": 1})
    simulation = Simulation.objects.get(pk=started["id"])
    turn = {"speaker": "user", "text": text, "act": "ASK:GET", "phase": "static", "frames": [0, 9]}
    dialog = {"id": text, "turns": [turn], "shop": "shops/a.json", "media": {"video": "media/a.mp4"}}
    line = json.dumps(dialog, ensure_ascii=False).encode() + b"\n"
    simulation.manifest = {"statistics": {"dialogs": 1, "walks": 0, "agendas": {text: 1}}}
    simulation.save()
    contents = {"dialogs.jsonl": line, "manifest.json": b"{}", "shops/a.json": b"{}", "media/a.mp4": VIDEO}
    for path, content in (files or contents).items():
        name = default_storage.save(f"{simulation.storage_folder}/files/{path}", ContentFile(content))
        simulation.files.create(path=path, size=len(content), storage_name=name)
    sizes = {"offset": 0, "length": len(line), "turns": 1, "frames": 10, "failures": 0}
    simulation.entries.create(position=0, dialog_id=text, opening=text, **sizes)
    Job.objects.filter(pk=started["job"]).update(state="done", finished_at=timezone.now())
    return simulation.pk
