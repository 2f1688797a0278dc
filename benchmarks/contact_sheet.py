"""Makes the docs' contact sheets: frames decoded from real videos, and gaze stills.

python -m benchmarks.contact_sheet
"""

import argparse
import io
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
from PIL import Image, ImageDraw, ImageFont

from simulator.dialogs.generator import DialogGenerator, SimulatedDialog
from simulator.domains.loading import load_domain
from simulator.render.camera import Camera
from simulator.render.video import write_video
from simulator.stills.generator import Still, take_stills

COLUMNS, GAP = 3, 6
MAX_BYTES = 390_000
# The dialogs shown, by domain and number.
DIALOGS = (("fashion", 0), ("fashion", 1), ("fashion", 2), ("furniture", 0))
MARK_COLOUR = "#ff1f5a"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs/images"))
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    domains = {name: load_domain(name) for name in ("fashion", "furniture")}
    simulations = {name: DialogGenerator(domain, args.seed) for name, domain in domains.items()}
    frames = [frame for name, number in DIALOGS for frame in frames_of(simulations[name].dialog(number))]
    save_sheet(frames, args.out / "shop-contact-sheet.jpg")
    stills = [
        *take_stills(domains["fashion"], 3, args.seed),
        *take_stills(domains["fashion"], 3, args.seed + 1),
        *take_stills(domains["furniture"], 3, args.seed),
    ]
    save_sheet([draw_gaze(still) for still in stills], args.out / "shop-stills.jpg")


def frames_of(dialog: SimulatedDialog) -> Iterator[Image.Image]:
    """Yield a moment of a walk, a key frame, and a later key frame with boxes on what its turn mentions."""
    turns = dialog.record["turns"]
    walking = max((turn for turn in turns if turn["phase"] == "active"), key=lambda turn: len(range(*turn["frames"])))
    standing = [turn for turn in turns if turn["phase"] == "static"]
    with Camera(dialog.shop) as camera:

        def mentioned(turn: dict) -> dict[int, tuple[int, int, int, int]]:
            boxes = camera.boxes(dialog.poses[turn["key_frame"]])
            return {one: boxes[one] for one in turn["objects"] if one in boxes}

        boxed = max(reversed(standing), key=lambda turn: len(mentioned(turn)))
        yield decode_frame(camera, dialog, sum(walking["frames"]) // 2)
        yield decode_frame(camera, dialog, standing[len(standing) // 3]["key_frame"])
        frame = decode_frame(camera, dialog, boxed["key_frame"])
        pen, font = ImageDraw.Draw(frame), ImageFont.load_default(14)
        products = {one.id: dialog.shop.products[one.product] for one in dialog.shop.objects}
        for one, (x, y, width, height) in mentioned(boxed).items():
            pen.rectangle((x, y, x + width - 1, y + height - 1), outline=MARK_COLOUR, width=2)
            words = f"{products[one].color} {products[one].type}"
            spot = min(x, frame.width - font.getlength(words)), max(y - 17, 0)
            pen.text(spot, words, "white", font, stroke_width=2, stroke_fill=MARK_COLOUR)
        yield frame


def decode_frame(camera: Camera, dialog: SimulatedDialog, frame: int) -> Image.Image:
    """Return the frame as a player shows it, from a video of the second that leads up to it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "clip.mp4")
        write_video(camera, dialog.poses[frame - frame % 10 : frame + 1], path)
        with av.open(path) as file:
            return list(file.decode(video=0))[-1].to_image()


def draw_gaze(still: Still) -> Image.Image:
    picture = Image.open(io.BytesIO(still.jpeg))
    pen = ImageDraw.Draw(picture)
    eye, gaze = ((x * picture.width, y * picture.height) for x, y in (still.eye, still.gaze))
    pen.line([eye, gaze], MARK_COLOUR, 2)
    pen.circle(gaze, 6, MARK_COLOUR, "white", 2)
    return picture.resize((600, 400), Image.Resampling.LANCZOS)


def save_sheet(pictures: Iterable[Image.Image], path: Path) -> None:
    tiles = list(pictures)
    across, down = (side + GAP for side in tiles[0].size)
    sheet = Image.new("RGB", (across * COLUMNS - GAP, down * -(-len(tiles) // COLUMNS) - GAP), "white")
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (index % COLUMNS * across, index // COLUMNS * down))
    for quality in range(85, 30, -5):
        sheet.save(path, quality=quality, optimize=True, progressive=True)
        if path.stat().st_size <= MAX_BYTES:
            break
    print(f"{path}: {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
