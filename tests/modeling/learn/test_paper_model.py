import pytest
import torch

from modeling.learn.pretrained import load_text_encoder
from modeling.learn.selection.paper_model import FEATURE_LENGTH, DualEncoder, pretrained_convnet
from modeling.learn.selection.questions import Question, VisualContext
from testkit import files
from tests.modeling.learn import small_models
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


@pytest.mark.parametrize("frozen", [True, False])
def test_image_features_are_centred_and_scaled_by_the_training_pictures(tmp_path, models, frozen):
    small_models.resnet(models / "own")
    settings = tiny_settings(inputs="U+I", image_model="resnet50", image_encoder="own", freeze_image=frozen)
    net = pretrained_convnet(settings)
    net.body.classifier[1].weight.data *= 1000
    model, questions = DualEncoder(*load_text_encoder(TINY), settings, net), []
    for number in range(6):
        (path := tmp_path / f"{number}.png").write_bytes(files.picture(number))
        questions.append(Question("look", ("nod", "wave"), VisualContext(path)))
    model.prepare_pictures(questions, None, lambda _: None)
    model.initialise(questions)
    features = net.eval()(model.make_batch(questions).images).detach()
    assert features.mean(0).abs().max() < 0.01
    assert features.square().sum(1).mean().sqrt().item() == pytest.approx(FEATURE_LENGTH, rel=0.01)
    assert len(model.score([Question("look", ("nod", "wave")), questions[0]])) == 2


def test_a_row_without_a_picture_is_read_the_same_when_the_other_pictures_are_cached(tmp_path, models):
    small_models.vgg(models / "own")
    settings = tiny_settings(inputs="U+I", image_encoder="own")
    (path := tmp_path / "photo.png").write_bytes(files.picture(0))
    questions = [Question("look", ("nod", "wave"), view) for view in (VisualContext(path), None)]

    def features():
        model = DualEncoder(*load_text_encoder(TINY), settings, pretrained_convnet(settings))
        model.prepare_pictures(questions, tmp_path / "cache", lambda _: None)
        return model.make_batch(questions).images

    assert torch.equal(features(), features())
