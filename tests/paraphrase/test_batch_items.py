"""Which dialogs a paraphrase batch takes."""

from paraphrase.models import Dialog
from testkit import dialogs


def test_a_default_batch_takes_text_only_dialogs_but_none_whose_video_is_to_come(lab):
    lab.import_file("dialogs", dialogs.lines(dialogs.dialog("text"), dialogs.dialog("waiting")), text="template")
    Dialog.objects.filter(name="waiting").update(awaits_scene=True)
    batch = lab.draft_batch("paraphrase")["id"]
    opened = lab.open(batch)
    assert (opened["items"], opened["items_left_out"]) == (1, 1)
    assert lab.worker().claim(batch)["item"]["id"] == Dialog.objects.get(name="text").pk
