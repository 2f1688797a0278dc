import os

from django.core.files.base import ContentFile

from deixis.storage.disk import DiskStorage


def test_a_file_reaches_the_disk_before_it_has_its_name_and_the_name_before_it_is_returned(tmp_path, monkeypatch):
    target, synced, fsync = tmp_path / "pictures/a.jpg", [], os.fsync

    def noting(descriptor):
        fsync(descriptor)
        synced.append((os.fstat(descriptor).st_ino, target.exists()))

    monkeypatch.setattr(os, "fsync", noting)
    assert DiskStorage(tmp_path).save("pictures/a.jpg", ContentFile(b"whole")) == "pictures/a.jpg"
    assert synced == [(target.stat().st_ino, False), (target.parent.stat().st_ino, True)]
    assert target.read_bytes() == b"whole"
