import pytest
import torch

from modeling.learn.pretrained import load_text_encoder
from modeling.learn.selection.paper_model import DualEncoder
from modeling.learn.selection.questions import Question
from tests.modeling.learn.folders import TINY, tiny_settings

pytestmark = pytest.mark.torch


@pytest.fixture(scope="module")
def model():
    return DualEncoder(*load_text_encoder(TINY), tiny_settings())


def test_equal_candidates_tie_exactly(model):
    others = [" ".join(["wave"] * length) for length in range(1, 50)]
    [scores] = model.score([Question("look", ("take a photo", *others, "take a photo", "Take a  photo"))])
    assert scores[0] == scores[-2] == scores[-1] != scores[1]


def test_a_score_does_not_depend_on_the_rest_of_the_batch(model):
    questions = [Question(f"look {'there ' * (n % 12)}", (f"count to {n}", "nod", "")) for n in range(600)]
    together = model.score(questions)
    for place in (0, 11, 599):
        assert together[place] == pytest.approx(model.score([questions[place]])[0], abs=1e-4)


def test_text_beyond_max_tokens_is_cut(model):
    [scores] = model.score([Question("look " * 2000, ("nod " * 1000, "nod " * 1000 + "and wave"))])
    assert scores[0] == scores[1]


def test_the_papers_form_is_the_bilinear_score_of_the_cls_vectors():
    model = DualEncoder(*load_text_encoder(TINY), tiny_settings(pooling="cls", bilinear="plain")).eval()
    model.bias.data.fill_(0.25)
    tokenise = model.batcher.tokenizer
    with torch.no_grad():
        utterance = model.utterance_encoder(**tokenise("look at that", return_tensors="pt")).last_hidden_state[0, 0]
        response = model.response_encoder(**tokenise("nod", return_tensors="pt")).last_hidden_state[0, 0]
        expected = float(utterance @ model.weight @ response) + 0.25
    assert model.score([Question("look at that", ("nod", "take a photo"))])[0][0] == pytest.approx(expected, abs=1e-4)
