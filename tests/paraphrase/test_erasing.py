import json

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from annotation.models import Picture
from crowd.privacy.erasure import find_leftovers
from deixis.storage.inventory import expected_files, stored_names
from paraphrase.background import speech
from paraphrase.models import Dialog, Paraphrase, store_file
from projects.content_store import read_stored
from simulations.models import Simulation
from testkit import dialogs, files
from testkit.finished_simulation import finished_simulation
from tests.support.console import Tab, signed_in
from tests.support.paraphrasing import filmed, run_all_jobs, simmc_files, write_one


def erase(lab, name, expect=202):
    item = Dialog.objects.get(project=lab.project, name=name).pk
    return lab.api.post(f"dialogs/{item}/erase/", {"confirm": True}, expect)


def stored(suffix):
    return [name for name in stored_names() if name.endswith(suffix)]


def import_stills(lab, **stills):
    """Import a dialog of each name, with these four numbered pictures."""
    made = [
        dialogs.dialog(name, 1, media={"stills": [f"{n}.png" for n in numbers]}) for name, numbers in stills.items()
    ]
    media = files.zipped({f"{n}.png": files.picture(n) for n in range(6)})
    return lab.import_file("dialogs", dialogs.lines(*made), media, text="template")


def test_stills_go_from_every_dialog_and_picture_that_shows_them(lab):
    import_stills(lab, a=[0, 0, 1, 1], b=[1, 2, 2, 2], c=[2, 3, 3, 3])
    lab.import_pictures(1)
    page = Tab(signed_in(), f"/console/projects/{lab.project}/dialogs/{Dialog.objects.get(name='a').pk}/erase/")
    assert "Dialogs that show it 2" in page.text and "Pictures 1" in page.text
    page.press("Erase for good", confirm="on")
    run_all_jobs()

    assert {one.name for one in Dialog.objects.filter(item__erased=True)} == {"a", "b"} and Picture.objects.get().erased
    assert sorted(stored(".jpg")) == sorted(set(Dialog.objects.get(name="c").stills))
    assert all(default_storage.exists(file.name) for file in expected_files()) and not list(find_leftovers())
    assert erase(lab, "a", 409)["reason"] == "already_erased"
    assert "Its media were erased" in Tab(signed_in(), page.address.removesuffix("erase/")).text

    again = import_stills(lab, a=[4] * 4, d=[4, 4, 4, 0], e=[5] * 4)
    assert [problem["cause"][:34] for problem in again["problems"]] == [
        "Dialog a: Its media were erased fr",
        "Dialog d: 0.png: It was erased fro",
    ]


def test_simmc_cannot_bring_an_erased_picture_back(lab):
    content, media = simmc_files(images=True)
    lab.import_file("simmc", json.dumps(content), files.zipped(media))
    lab.wait(erase(lab, "77"))
    content["dialogue_data"][0]["dialogue_idx"] = 78
    assert "It was erased" in lab.import_file("simmc", json.dumps(content), files.zipped(media), "failed")
    assert not stored(".jpg")


def test_a_dialog_without_media_has_none_to_erase(lab):
    lab.import_file("dialogs", dialogs.lines(dialogs.dialog()))
    assert erase(lab, "d1", 409)["reason"] == "no_media"


def give_speech(lab, answer, video):
    made = {"video": store_file(lab.project, video, ".mp4"), "captions": store_file(lab.project, video, ".vtt")}
    turns = [{"frames": [0, 0], "key_frame": 0, "seconds": 1, "mention_frames": []}] * 4
    spoken = {"timing": "speech", "voices": {}, "fps": 10, "turns": turns, "files": made}
    Paraphrase.objects.filter(pk=answer).update(speech=spoken)
    return made["video"]


def test_the_video_goes_with_every_dubbing_but_other_dialogs_keep_theirs(lab):
    lab.import_file("dialogs", *filmed("d1", step=2), text="template")
    import_stills(lab, d2=[0] * 4)
    batch, _, own = write_one(lab)
    other = lab.worker().answer(batch, {"turns": dialogs.GOOD})
    give_speech(lab, own, b"replaced, and only in the release")
    kept = [give_speech(lab, other, b"replaced too, but the release needs it")]
    lab.release()
    give_speech(lab, own, b"present")
    kept.append(give_speech(lab, other, b"another dialog's"))

    assert lab.api.get(f"dialogs/{Dialog.objects.get(name='d1').pk}/erase/")["facts"]["Spoken videos deleted"] == 1
    lab.wait(erase(lab, "d1"))
    assert sorted(stored(".mp4")) == sorted(kept) and not list(find_leftovers())
    assert lab.api.get(f"answers/{own}/speech/")["files"] == []
    assert "a.mp4: It was erased" in lab.import_file("dialogs", *filmed("d3", step=2), state="failed")


@pytest.mark.server
def test_speech_that_ends_after_the_erasure_is_not_kept(lab, monkeypatch, settings):
    lab.import_file("dialogs", *filmed(step=2), text="template")
    write_one(lab)
    run_child = speech.run_child

    def erase_meanwhile(*arguments):
        done = run_child(*arguments)
        lab.wait(erase(lab, "d1"))
        return done

    monkeypatch.setattr(speech, "run_child", erase_meanwhile)
    lab.api.post(f"projects/{lab.project}/speech/", {})
    run_all_jobs()
    assert Dialog.objects.get().item.erased and Paraphrase.objects.get().speech is None and not stored(".mp4")


def test_a_simulation_of_the_project_loses_the_video_and_nothing_else(lab):
    lab.import_file("dialogs", *filmed(step=2), text="template")
    dialog, elsewhere = Dialog.objects.get(), lab.another_project()
    video = read_stored(dialog.files["video"])
    own, foreign = finished_simulation(lab), finished_simulation(elsewhere)
    for simulation in Simulation.objects.all():
        simulation.files.filter(path="media/a.mp4").delete()
        for path, data in {"media/a.mp4": video, "media/b.mp4": video[::-1]}.items():
            name = default_storage.save(f"{simulation.storage_folder}/files/{path}", ContentFile(data))
            simulation.files.create(path=path, size=len(data), storage_name=name)

    assert lab.api.get(f"dialogs/{dialog.pk}/erase/")["facts"]["Videos deleted from simulations"] == 1
    lab.wait(erase(lab, "d1"))
    assert [read_stored(name) for name in stored(".mp4")].count(video) == 1 and not list(find_leftovers())
    paths = [f"simulations/{pk}/files/media/{name}.mp4" for pk in (own, foreign) for name in "ab"]
    assert [lab.api.request("GET", path).status_code for path in paths] == [404, 200, 200, 200]
    page = Tab(signed_in(), f"/console/projects/{lab.project}/simulations/{own}/dialogs/1/")
    assert "Its video was erased" in page.text and not page.html.xpath("//video")
