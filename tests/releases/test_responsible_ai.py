"""The evidence of human writing in the card, and Croissant's Responsible AI fields."""

import json
import subprocess
import sys

import pytest

from releases.models import Output, Release
from tests.support.console import signed_in
from tests.support.releases import card_of, export, import_images, unpacked

READ_CROISSANT = """
import json, sys, mlcroissant
read = mlcroissant.Dataset(sys.argv[1]).metadata
print(json.dumps([list(read.issues.warnings), read.data_biases, read.data_annotation_analysis, read.data_collection]))
"""


def checked_release(lab):
    """Return a release of a batch whose checks were turned on after its first answer."""
    lab.import_dialogue([(f"Line {n}?", f"{n}.jpg", "1", "", "") for n in range(3)])
    batch, worker = lab.batch("response", name="Replies"), lab.worker()

    def write(text, **typing):
        worker.submit(worker.claim(batch)["lease"], {"verbal": text, "non_verbal": "Nod"}, typing=typing)

    write("Before the checks.", typed=10, pasted=10)
    lab.api.call("PATCH", f"batches/{batch}/", {"ask_declaration": True, "count_tab_leaves": True})
    worker.api.post(f"batches/{batch}/declaration/")
    write("After the checks.", typed=20, pasted=0, tab_leaves=2, pastes_blocked=0)
    write("As an AI, I have no idea.", typed=0, pasted=25, tab_leaves=1)
    return lab.release(licence="CC BY 4.0")


def croissant_of(lab, release, **options):
    return json.loads(export(lab, release, "jsonl", **options).read("croissant.json"))


def test_the_card_counts_what_each_answer_records_and_says_that_it_proves_nothing(lab):
    release = checked_release(lab)
    card = card_of(lab, release)
    assert "| “Replies” | 2 | 75% | 25% | 1 | 1 | 1 of 1 | 2 |" in card
    assert "held 1 answer for review in all, and review accepted 0" in card and "None of this proves" in card

    # A release that was frozen before these records.
    stored = Release.objects.get(pk=release)
    del stored.manifest["collection"]["batches"][0]["writing"]
    stored.save()
    archive = export(lab, release, "huggingface")
    assert "uman writing" not in archive.read("README.md").decode()
    assert "rai:dataAnnotationAnalysis" not in json.loads(archive.read("croissant.json"))


@pytest.mark.any_deployment
def test_mlcroissant_reads_the_recorded_and_the_written_fields(lab, tmp_path):
    written = {"dataBiases": "Indoor <b>scenes</b> only.\n\n# Few children."}
    folder = unpacked(lab, checked_release(lab), "jsonl", tmp_path, responsible_ai=written)
    command = [sys.executable, "-c", READ_CROISSANT, folder / "croissant.json"]
    warnings, biases, analysis, collection = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert warnings == [] and biases == [written["dataBiases"]]
    assert "75% were typed" in analysis[0] and "1 worker took part" in collection
    assert "### Known biases\n\nIndoor \\<b\\>scenes\\</b\\> only.\n\n\\# Few" in (folder / "README.md").read_text()


def test_statements_are_checked_and_carry_over_to_the_next_export(lab):
    import_images(lab, range(3))
    release = lab.release()
    for wrong in ({"dataCollection": "By elves."}, {"dataBiases": "x" * 5001}, {"dataBiases": ["x"]}, "text"):
        body = {"release": release, "format": "jsonl", "responsible_ai": wrong}
        assert "responsible_ai" in lab.api.post("exports/", body, 400)
    assert not Output.objects.exists()

    page = f"/console/projects/{lab.project}/releases/{release}/"
    signed_in().post(page, {"format": "jsonl", "dataUseCases": "Research on dialogue."})
    assert "Research on dialogue." in signed_in().get(page).text
    described = croissant_of(lab, release)
    assert described["rai:dataUseCases"] == "Research on dialogue."
    assert (
        described["rai:dataCollectionType"] == ["Secondary Data analysis"] and "rai:annotationsPerItem" not in described
    )
    assert "rai:dataUseCases" not in croissant_of(lab, release, responsible_ai={})
