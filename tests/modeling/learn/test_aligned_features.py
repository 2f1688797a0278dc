import pytest
import torch

from modeling.learn.aligned_features import load_frozen_encoder
from modeling.learn.picture_files import open_picture
from modeling.learn.pretrained import load_text_encoder
from modeling.learn.selection.fast_model import FastSelector, RegionMatcher
from modeling.learn.selection.questions import Question, VisualContext
from modeling.learn.settings import selection_settings
from testkit import files
from tests.modeling.learn import small_models
from tests.modeling.learn.folders import TINY

pytestmark = pytest.mark.torch


@pytest.fixture
def encoder(models):
    small_models.siglip(models / "own")
    return load_frozen_encoder("own")


@pytest.fixture
def photo(tmp_path):
    (path := tmp_path / "photo.jpg").write_bytes(files.marked_photo(1))
    return path


@torch.no_grad()
def test_a_cell_is_the_models_own_pooling_of_its_four_patches(encoder, photo):
    patches = []
    encoder.encoder.register_forward_hook(lambda _, __, output: patches.append(output.last_hidden_state))
    whole, *cells = encoder.encode_pictures([open_picture(photo)]).view(50, 16).float()
    grid = patches[0].view(14, 14, 16)
    assert torch.allclose(whole, encoder.encoder.head(patches[0])[0], atol=0.01)
    for row, column in ((0, 0), (2, 5), (6, 6)):
        own = grid[2 * row : 2 * row + 2, 2 * column : 2 * column + 2].reshape(1, 4, 16)
        assert torch.allclose(cells[7 * row + column], encoder.encoder.head(own)[0], atol=0.01)


def test_a_response_scores_by_the_region_that_it_fits_best():
    things = torch.eye(8)
    matcher = RegionMatcher(8, 4)
    matcher.initialise(things.repeat(50, 1))
    # The first picture is all of thing 0, but for one cell of thing 3. The second question has no picture.
    regions = torch.stack([things[[0, 0, 0, 3]], torch.full([4, 8], torch.nan)])
    scores = matcher(torch.randn(2, 4), regions, things, [torch.tensor([3, 0, 5]), torch.tensor([3, 5])]).tolist()
    assert scores[0] == pytest.approx(scores[1]) and scores[0] > 0 > scores[2]
    assert scores[3:] == [0, 0]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_scores_tie_exactly_and_ignore_the_rest_of_the_batch(encoder, photo, precision):
    settings = selection_settings("fast", {"inputs": "U+I+G", "precision": precision}, "en")
    model = FastSelector(*load_text_encoder(TINY), settings, encoder)
    candidates = ("take a photo", "nod", "", "wave " * 99, "Take a Photo")
    views = [VisualContext(photo, (0.2, 0.3), (0.8, 0.7)), VisualContext(photo), None]
    questions = [Question("look", candidates, view) for view in views]
    together = model.score(questions)
    assert len({tuple(scores) for scores in together}) == 3
    for question, scores in zip(questions, together, strict=True):
        assert scores[0] == scores[-1] != scores[1]
        assert model.score([question])[0] == pytest.approx(scores, abs=1e-4)
