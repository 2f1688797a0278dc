"""Small made-up pictures, tables and zips."""

import io
import zipfile

from PIL import Image

VFD_HEADER = "utterance\timage_path\tgf_id\tverbal_response\tnon_verbal_response"
THINGS = ["kettle", "ladder", "violin", "parrot", "bicycle", "melon", "lantern", "pillow", "anchor", "cactus"]


def picture(number, size=(48, 32), format="PNG"):
    buffer = io.BytesIO()
    Image.new("RGB", size, (number % 16 * 16, number // 16 % 16 * 16, 200)).save(buffer, format)
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def zipped_folder(folder):
    return zipped({path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.jpg")})


def gaze_table(paths):
    return "\n".join(["image,eye_x,eye_y,gaze_x,gaze_y", *(f"{path},0.25,0.5,0.75,0.2" for path in paths)]).encode()


def vfd_table(rows):
    return "\n".join([VFD_HEADER, *("\t".join(row) for row in rows)]).encode()


def dialogue(images, responses=3):
    """Return rows for `vfd_table`, in which a response names the same thing as its utterance."""
    return [
        (
            f"Look at this {THINGS[image % 10]}, number {image}.",
            f"p/{image}.png",
            str(image),
            f"What a fine {THINGS[image % 10]}, says person {image} {n}.",
            f"Pick up the {THINGS[image % 10]} {image} {n}",
        )
        for image in range(images)
        for n in range(responses)
    ]


def marked_photo(orientation):
    """Return a JPEG that is stored turned, with this EXIF orientation.

    As displayed it is 300×200, blue at (0.25, 0.3) and green at (0.8, 0.7).
    """
    upright = Image.new("RGB", (300, 200), "white")
    upright.paste((0, 0, 255), (45, 30, 105, 90))
    upright.paste((0, 160, 0), (210, 110, 270, 170))
    undo = {
        2: Image.Transpose.FLIP_LEFT_RIGHT,
        3: Image.Transpose.ROTATE_180,
        4: Image.Transpose.FLIP_TOP_BOTTOM,
        5: Image.Transpose.TRANSPOSE,
        6: Image.Transpose.ROTATE_90,
        7: Image.Transpose.TRANSVERSE,
        8: Image.Transpose.ROTATE_270,
    }
    exif = Image.Exif()
    exif[0x0112] = orientation
    exif[0x010F] = "Secret Camera Maker"
    buffer = io.BytesIO()
    (upright.transpose(undo[orientation]) if orientation in undo else upright).save(
        buffer, "JPEG", exif=exif, quality=95
    )
    return buffer.getvalue()
