"""Through real Celery workers."""

import io
import zipfile

import pytest

from testkit.polling import eventually
from testkit.server import is_alive
from tests.simulations.domain_uploads import domain_zip, upload
from tests.simulator.pipeline.folders import SHORT_SEED, SMALL_DOMAIN, contents


@pytest.mark.any_deployment
def test_the_parts_of_several_workers_make_the_commands_folder(live, server, tmp_path):
    options = {"dialogs": "2", "seed": str(SHORT_SEED), "size": "64x36", "renderer": "software"}
    started = upload(live, domain_zip(), **options)
    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    server.output_of("simulate", "--domain", SMALL_DOMAIN, "--out", tmp_path, "--processes", "1", *words)
    live.wait(started)
    archive = zipfile.ZipFile(
        io.BytesIO(live.api.request("GET", f"simulations/{started['id']}/simulation.zip").content)
    )
    assert {name: archive.read(name) for name in archive.namelist()} == contents(tmp_path)
    assert sum(name.endswith(".mp4") for name in archive.namelist()) == 2
    assert live.api.get(f"jobs/?project={live.project}")["count"] == 1

    def libraries(processes):
        return " ".join(area.path for child in processes if is_alive(child) for area in child.memory_maps())

    # The other processes load numpy for work of their own, such as converting videos and comparing pictures.
    simulators = libraries(server.children("simulator@"))
    assert simulators and "numpy" not in simulators
    assert "panda3d" not in libraries(server.children())


@pytest.mark.any_deployment
def test_an_import_does_not_wait_and_a_killed_worker_or_a_cancel_leaves_no_process(live, server):
    started = upload(live, domain_zip(), dialogs=4075)
    eventually(lambda: live.api.get(f"jobs/{started['job']}/")["progress"])
    assert live.import_pictures(1)["people_added"] == 1
    orphan, *_ = server.children("simulations.child")
    orphan.parent().kill()
    eventually(lambda: not is_alive(orphan))
    eventually(lambda: server.children("simulations.child"))
    assert live.api.post(f"jobs/{started['job']}/cancel/")["state"] == "cancelled"
    eventually(lambda: not server.children("simulations.child"))
