"""Steps for the tests of undoing imports and of corrected files."""

from crowd.integrity import find_violations
from testkit import files


def import_ids(lab):
    """Return the ids of the project's imports, oldest first."""
    return [one["id"] for one in lab.api.get(f"projects/{lab.project}/imports/")["results"]][::-1]


def undo(lab, nth=-1):
    """Undo one of the project's imports as it was previewed, and return the preview's facts and the job's result."""
    path = f"imports/{import_ids(lab)[nth]}/undo/"
    preview = lab.api.get(path)
    result = lab.wait(lab.api.post(path, {"etag": preview["etag"]}, 202))["result"]
    assert find_violations() == []
    return preview["facts"], result


def stored_files(settings, folder):
    return [path for path in (settings.MEDIA_ROOT / folder).rglob("*") if path.is_file()]


def gaze_rows(*rows):
    """Return a gaze table. A row is a path, an id, and the x of the eye and of the gaze."""
    lines = (f"{path},{name},{eye},0.5,{gaze},0.2" for path, name, eye, gaze in rows)
    return "\n".join(["image,id,eye_x,eye_y,gaze_x,gaze_y", *lines]).encode()


def images(count, first=0):
    """Return a zip of `p/0.png` and so on, whose pictures depend on `first`."""
    return files.zipped({f"p/{number}.png": files.picture(first + number) for number in range(count)})
