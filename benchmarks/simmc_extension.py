"""How many real two-scene dialogs can be extended, and how closely the stand-in shops match the real scenes.

DEIXIS_SAMPLES=/path/to/samples python -m benchmarks.simmc_extension
"""

import argparse
import json
import math
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from formats.simmc.scenes import PixelBox
from simulator.environment import available_cores
from simulator.pose import HEIGHT, WIDTH, Pose
from simulator.render.camera import Camera
from simulator.shop import read_shop
from simulator.simmc_extension.extend import ONE_SCENE, Extension, dialog_snapshots
from simulator.verification.verify import verify

# Left, top, right and bottom.
Rectangle = np.ndarray


def real_rectangles(boxes: list[PixelBox], image: tuple[int, int], field_of_view: float) -> Iterator[Rectangle]:
    """Yield each real box's place in our picture, by the image's true size, which `deixis extend` estimates."""
    scale = WIDTH / math.tan(math.radians(field_of_view / 2)) / (image[1] / math.tan(math.radians(30)))
    real_centre, our_centre = np.tile(image, 2) / 2, np.tile((WIDTH, HEIGHT), 2) / 2
    for x, y, width, height in boxes:
        yield (np.array([x, y, x + width, y + height]) - real_centre) * scale + our_centre


def intersection_over_union(first: Rectangle, second: Rectangle) -> float:
    shared = (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(0).prod()
    if not shared:
        return 0.0
    areas = sum((one[2:] - one[:2]).prod() for one in (first, second))
    return float(shared / (areas - shared))


class SceneComparison:
    """Counts of how well the stand-in shops' boxes and fields of view match those of the real scenes."""

    def __init__(self, extension: Extension, sizes: dict[str, tuple[int, int]], pictures: Path | None) -> None:
        self.extension, self.sizes, self.pictures = extension, sizes, pictures
        self.sources = {dialog["id"]: dialog for dialog in extension.dialogs}
        self.overlaps: list[float] = []
        self.lens_errors: list[float] = []
        self.counts: Counter[str] = Counter()

    def add(self, folder: Path, dialog: dict[str, Any]) -> None:
        poses = json.loads((folder / dialog["media"]["poses"]).read_bytes())["poses"]
        shop = read_shop(folder / dialog["shop"])
        real = [turn for turn in dialog["turns"] if "template" not in turn]
        self.counts["real turns"] += len(real)
        self.counts["generated turns"] += len(dialog["turns"]) - len(real)
        seen, listed = {}, {}
        with Camera(shop, renderer="software") as camera:
            for scene, snapshot in dialog_snapshots(self.sources[dialog["id"]], self.extension.scenes).items():
                pose = Pose(*poses[next(turn["key_frame"] for turn in real if turn["scene"] == scene)])
                seen[scene], listed[scene] = camera.boxes(pose), [one.index for one in snapshot.objects]
                width, height = self.sizes[snapshot.name]
                true_field = 2 * math.degrees(math.atan(width / height * math.tan(math.radians(30))))
                self.lens_errors.append(abs(shop.field_of_view - true_field))
                boxes = [PixelBox(0, 0, width, height), *(one.box for one in snapshot.objects)]
                frame, *rectangles = real_rectangles(boxes, (width, height), shop.field_of_view)
                for index, rectangle in zip(listed[scene], rectangles, strict=True):
                    x, y, across, down = seen[scene].get(index, (0, 0, 0, 0))
                    # Our picture is taller than the real image.
                    ours = np.clip([x, y, x + across, y + down], np.tile(frame[:2], 2), np.tile(frame[2:], 2))
                    self.overlaps.append(intersection_over_union(ours, rectangle))
                    self.counts["boxes visible"] += index in seen[scene]
                if self.pictures:
                    save_with_rectangles(
                        camera.picture(pose), rectangles, self.pictures / f"{dialog['id']}-{scene}.png"
                    )
        for turn in real:
            for index in set(turn["objects"]):
                self.counts["mentions"] += 1
                self.counts["visible in the turn"] += index in seen[turn["scene"]]
                self.counts["visible in either"] += any(index in boxes for boxes in seen.values())
                if index in listed[turn["scene"]]:
                    self.counts["own scene"] += 1
                    self.counts["own scene, visible"] += index in seen[turn["scene"]]

    def report(self) -> None:
        counts, overlaps = self.counts, np.array(self.overlaps)
        print(f"Turns: {counts['real turns']:,} real, {counts['generated turns']:,} generated")
        median, worst = np.percentile(self.lens_errors, (50, 100))
        print(f"Error of the field of view: median {median:.1f}°, worst {worst:.1f}°")
        print(f"Real boxes: {len(overlaps):,}, with a visible stand-in: {counts['boxes visible'] / len(overlaps):.1%}")
        print(
            f"  intersection over union: median {np.median(overlaps):.2f}, 0.5 or more {np.mean(overlaps >= 0.5):.1%}"
        )
        print(f"Mentions in real turns: {counts['mentions']:,}, in the turn's real scene: {counts['own scene']:,}")
        for label, part, whole in (
            ("visible in the turn's key frame", "visible in the turn", "mentions"),
            ("the same, of those in its real scene", "own scene, visible", "own scene"),
            ("visible from either viewpoint", "visible in either", "mentions"),
        ):
            print(f"  {label}: {counts[part] / counts[whole]:.1%}")


def save_with_rectangles(pixels: np.ndarray, rectangles: list[Rectangle], path: Path) -> None:
    image = Image.fromarray(pixels)
    for rectangle in rectangles:
        ImageDraw.Draw(image).rectangle(rectangle.tolist(), outline="lime")
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int)
    parser.add_argument("--processes", type=int, default=available_cores())
    parser.add_argument("--out", type=Path, help="keep the extended dialogs here")
    parser.add_argument("--pictures", type=Path, help="save each viewpoint here, with the real boxes drawn on")
    args = parser.parse_args()
    if "DEIXIS_SAMPLES" not in os.environ:
        parser.error("Set DEIXIS_SAMPLES to the folder that holds simmc2/.")
    data = Path(os.environ["DEIXIS_SAMPLES"]) / "simmc2"
    catalogues = sorted(data.glob("*_prefab_metadata_all.json"))
    extension = Extension(data / "simmc2_dials_dstc10_dev.json", data / "scenes", catalogues, args.limit)
    with TemporaryDirectory() as scratch:
        folder = args.out or Path(scratch)
        made = extension.write(folder, seed=0, video=False, processes=args.processes, progress=lambda _: None)
        skips = Counter(skip.kind for skip in extension.skips if skip.kind != ONE_SCENE)
        print(f"Two-scene dialogs: {made + skips.total()}, extended: {made}")
        for kind, count in skips.most_common():
            print(f"  skipped, {kind}: {count}")
        comparison = SceneComparison(extension, json.loads((data / "image_sizes.json").read_bytes()), args.pictures)
        for line in (folder / "dialogs.jsonl").read_bytes().splitlines():
            comparison.add(folder, json.loads(line))
        comparison.report()
        findings = verify(folder, args.processes)
        print(*findings.violations, findings.summary(), sep="\n")


if __name__ == "__main__":
    main()
