import random

import pytest
import torch

from modeling.learn.image_features import FrozenImageEncoder
from modeling.learn.picture_files import open_picture
from modeling.learn.pictures import SIDE, as_tensor, pixels_and_points, region_around
from modeling.learn.pretrained import load_image_encoder
from modeling.learn.selection.questions import VisualContext
from testkit import files
from tests.modeling.learn import small_models

pytestmark = pytest.mark.torch

BLUE, GREEN = (0.25, 0.3), (0.8, 0.7)


def middle_of(pixels, channel):
    """Of the patch in which only this channel is bright, as fractions."""
    ys, xs = ((pixels[0] < -1) & (pixels[channel] > 0)).nonzero().T.float()
    return [(xs.mean().item() + 0.5) / SIDE, (ys.mean().item() + 0.5) / SIDE]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_points_stay_on_their_marks_in_the_tensor(tmp_path, orientation):
    (path := tmp_path / "photo.jpg").write_bytes(files.marked_photo(orientation))
    flips = set()
    for augment in [None, *map(random.Random, range(8))]:
        pixels, points = pixels_and_points(VisualContext(path, BLUE, GREEN), augment)
        assert pixels.shape == (3, SIDE, SIDE)
        assert [*middle_of(pixels, 2), *middle_of(pixels, 1)] == pytest.approx(points.tolist(), abs=0.02)
        flips.add(bool(points[0] > points[2]))
    assert flips == {True, False}
    assert middle_of(as_tensor(region_around(open_picture(path), GREEN)), 1) == pytest.approx([0.5, 0.5], abs=0.02)


def test_a_crop_never_loses_a_point(tmp_path):
    (path := tmp_path / "photo.jpg").write_bytes(files.marked_photo(1))
    for seed in range(20):
        for view in (VisualContext(path, (0, 0), (1, 1)), VisualContext(path, (0.02, 0.97), (0.5, 0.5))):
            points = pixels_and_points(view, random.Random(seed))[1]
            assert points.min() >= 0 and points.max() <= 1


def test_features_are_cached_by_the_pictures_content_and_the_encoders_weights(tmp_path, models):
    def look(model, name):
        eyes, passes = FrozenImageEncoder(load_image_encoder(model)), []
        eyes.encoder.register_forward_hook(lambda *_: passes.append(1))
        found = eyes.features([(tmp_path / name, None), (tmp_path / name, GREEN)], tmp_path / "cache", lambda _: None)
        return torch.stack(list(found.values())), len(passes)

    for name in ("one", "other"):
        small_models.dino(models / name)
    for name, number in (("a.png", 1), ("copy.png", 1), ("b.png", 2)):
        (tmp_path / name).write_bytes(files.picture(number))
    (first, passes), (again, passes_again) = look("one", "a.png"), look("one", "copy.png")
    assert (passes, passes_again, torch.equal(first, again)) == (2, 0, True)
    assert look("one", "b.png")[1] == look("other", "a.png")[1] == 2
