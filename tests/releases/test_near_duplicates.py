import io
import random
from collections import defaultdict

import numpy as np
import pytest
from django.core.files.storage import default_storage
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from annotation.models import Picture
from deixis.demo.pictures import draw_picture
from jobs.context import no_progress
from releases import perceptual_hash
from releases.models import PictureSketch
from testkit import files
from tests.support.releases import card_of, manifest_of, report, splits_by_value


def scene(number):
    rng = random.Random(number)
    return Image.frombytes("RGB", (12, 9), rng.randbytes(12 * 9 * 3)).resize((240, 180), Image.Resampling.BICUBIC)


def jpeg(image, quality=85):
    image.save(out := io.BytesIO(), "JPEG", quality=quality)
    return out.getvalue()


def copies(numbers):
    changes = [
        lambda image: image.resize((150, 112)),
        lambda image: ImageOps.mirror(ImageEnhance.Brightness(image).enhance(1.1)),
        lambda image: ImageOps.crop(image, 2),
    ]
    return {f"{number}-copy.jpg": jpeg(changes[number % 3](scene(number)), 50) for number in numbers}


def originals(numbers):
    return {f"{number}-original.jpg": jpeg(scene(number)) for number in numbers}


def add(lab, pictures):
    rows = [(f"On {name}", name, "1", f"Yes to {name}", "") for name in pictures]
    lab.import_file("vfd", files.vfd_table(rows), files.zipped(pictures))


def splits_by_scene(lab, release):
    found = defaultdict(set)
    for name, splits in splits_by_value(lab, release).items():
        found[int(name.partition("-")[0])] |= splits
    return found


def sets_among(pictures, folder):
    return perceptual_hash.find_first_copies(map(perceptual_hash.make_sketch, pictures), folder, no_progress)


@pytest.mark.deployment
def test_copies_share_a_split_and_each_file_is_read_once(lab):
    add(lab, originals(range(20)) | copies(range(20)))
    release = lab.release()
    assert {len(splits) for splits in splits_by_scene(lab, release).values()} == {1}
    manifest = manifest_of(lab, release)
    assert sorted(one["images"] for one in manifest["tasks"]["verbal"]["splits"].values()) == [4, 4, 32]
    assert "A search of 40 pictures for near-duplicates found 20 sets, each within one split." in card_of(lab, release)

    for name in Picture.objects.values_list("storage_name", flat=True):
        default_storage.delete(name)
    assert manifest_of(lab, lab.release())["files"] == manifest["files"]
    PictureSketch.objects.all().delete()
    assert "40 pictures could not be read to look for near-duplicates." in manifest_of(lab, lab.release())["warnings"]


def test_twins_that_a_parent_divided_stay_where_they_were_and_the_release_says_so(lab):
    add(lab, originals(range(12)) | copies(range(12)))
    parent = lab.release(ratios=[0.5, 0, 0.5], group_near_duplicates=False)
    assert "Resized or recompressed copies were not looked for." in card_of(lab, parent)
    divided = [number for number, splits in splits_by_scene(lab, parent).items() if len(splits) > 1]
    add(lab, {f"{divided[0]}-third.jpg": jpeg(scene(divided[0]), 40)})
    child = lab.release(parent=parent)
    assert splits_by_value(lab, child) == splits_by_value(lab, parent) | {f"{divided[0]}-third.jpg": {"test"}}
    assert any(f"put them there: {len(divided)} sets" in one for one in manifest_of(lab, child)["warnings"])
    assert f"An earlier release had divided {len(divided)} of them" in card_of(lab, child)
    assert report(lab, child, "leaks")["result"]["shared"]["near_duplicate_images"]["train_test"] == len(divided) + 1


def test_a_new_copy_joins_its_original_even_if_that_is_now_left_out(lab):
    add(lab, originals(range(10)))
    parent = lab.release(ratios=[0.5, 0, 0.5])
    tested = [row["id"] for row in lab.rows(parent, splits=["test"])]
    lab.api.post("reviews/", {"project": lab.project, "answers": tested, "verdict": "exclude"})
    add(lab, copies(range(10)))
    assert splits_by_scene(lab, lab.release(parent=parent, ratios=[1, 0, 0])) == splits_by_scene(lab, parent)


def test_a_chain_is_one_set_and_a_set_that_skews_the_splits_is_pointed_out(lab, tmp_path):
    frames = [jpeg(Image.blend(scene(1), scene(2), step / 11)) for step in range(12)]
    assert sets_among([frames[0], frames[-1]], tmp_path) == [0, 1]
    add(lab, {f"99-{step}.jpg": frame for step, frame in enumerate(frames)} | originals(range(3, 9)))
    release = lab.release()
    assert len(splits_by_scene(lab, release)[99]) == 1
    assert any("12 of the 18 pictures are one set" in one for one in manifest_of(lab, release)["warnings"])


def test_pictures_that_only_look_alike_are_not_copies(tmp_path):
    flat = [Image.new("RGB", (64, 48), (100 + number, 100, 200)) for number in range(10)]
    ramp = Image.linear_gradient("L")
    gradients = [ImageOps.colorize(ramp, (number, 0, 0), (255, 255, 250 - number)) for number in range(10)]
    one_background, one_layout = [], []
    for number in range(8):
        one_background.append(scene(0))
        ImageDraw.Draw(one_background[-1]).ellipse((28 * number, 60, 28 * number + 20, 80), "white")
        one_layout.append(Image.new("RGB", (240, 180), (30 * number, 90, 90)))
        ImageDraw.Draw(one_layout[-1]).rectangle((60, 40, 150, 120), "white")
    pictures = [*map(jpeg, flat + gradients + one_background + one_layout), *(draw_picture(n).jpeg for n in range(20))]
    assert sets_among(pictures, tmp_path) == list(range(len(pictures)))


@pytest.mark.parametrize(
    ("scenes", "changed_cells"), [(500, 0), (1, 0), (500, 6)], ids=["pairs", "copies", "look-alikes"]
)
def test_the_comparisons_grow_with_the_pictures_and_not_with_their_pairs(tmp_path, monkeypatch, scenes, changed_cells):
    compared, are_alike = [], perceptual_hash._are_alike

    def counting(these, those):
        compared.append(len(these))
        return are_alike(these, those)

    monkeypatch.setattr(perceptual_hash, "_are_alike", counting)
    rng, size = np.random.default_rng(0), perceptual_hash.SKETCH_BYTES
    cells = rng.integers(0, 150, (scenes, size), np.uint8)
    if changed_cells:
        cells[:] = cells[0]
        cells[np.arange(scenes)[:, np.newaxis], rng.integers(0, size, (scenes, changed_cells))] = 240
    sketches = np.tile(cells, (1000 // scenes, 1)) + rng.integers(0, 2, (1000, size), np.uint8)
    first = perceptual_hash.find_first_copies(map(bytes, sketches), tmp_path, no_progress)
    assert first == [number % scenes for number in range(1000)]
    assert sum(compared) < 15 * 1000


@pytest.mark.parametrize("count", [0, 1, 2, 3000])
def test_equal_hashes_keep_their_order_so_that_the_sets_are_the_same_on_every_machine(count):
    keys = np.random.default_rng(0).integers(0, 2000, count).astype(np.uint64) << np.uint64(53)
    assert perceptual_hash._stable_order(keys).tolist() == np.argsort(keys, kind="stable").tolist()
