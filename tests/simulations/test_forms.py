from django.core.files.uploadedfile import SimpleUploadedFile

from simulations.models import Simulation
from tests.support.console import Tab, signed_in


def test_each_simulation_gets_a_new_seed_unless_one_is_given(lab):
    page = Tab(signed_in(), f"/console/projects/{lab.project}/simulations/")
    for typed in ({}, {}, {"seed": "0"}, {}):
        page.press("Start simulating", **typed)
    assert list(Simulation.objects.order_by("id").values_list("seed", flat=True)) == [0, 1, 0, 2]


def test_an_oversized_catalogue_is_refused_before_it_is_stored(lab):
    page = Tab(signed_in(), f"/console/projects/{lab.project}/simulations/")
    refused = page.press("Start simulating", catalogue=SimpleUploadedFile("a.csv", bytes(20 * 1024**2 + 1)))
    assert "larger than 20 MB" in refused.text and not Simulation.objects.exists()


def test_files_are_not_deleted_from_a_page_that_showed_fewer(lab):
    started = lab.api.post("simulations/", {"project": lab.project, "domain": "fashion", "dialogs": 1})
    path = f"simulations/{started['id']}/"
    lab.api.post(f"jobs/{started['job']}/cancel/")
    stale, etag = Tab(signed_in(), f"/console/projects/{lab.project}/{path}"), lab.api.get(path)["etag"]
    lab.api.post(f"jobs/{lab.api.post(f'{path}resume/', expect=202)['job']}/cancel/")
    assert "Nothing was done" in stale.press("Delete files").text
    assert lab.api.call("DELETE", f"{path}files/?etag={etag}", expect=409)["reason"] == "changed"
    assert not lab.api.get(path)["deleted_at"]
    Tab(stale.client, stale.address).press("Delete files")
    assert lab.api.get(path)["deleted_at"]
