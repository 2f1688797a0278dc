"""Japanese BERTs as Tohoku University publishes them: a pickle of the pretraining model, and a MeCab tokenizer."""

import json
import shutil

import pytest
import torch
from transformers import BertConfig, BertForPreTraining

from modeling.learn.saving import load_model
from tests.modeling.learn import small_models
from tests.modeling.learn.folders import recipe_folder, train

pytestmark = pytest.mark.torch

BY_IPADIC, BY_UNIDIC = ["図書館", "に", "行く"], ["図書", "館", "に", "行く"]


def published_bert(folder, tokenizer_options):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted({*BY_IPADIC, *BY_UNIDIC}), *small_models.WORDS]
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(words), tokenizer_class="BertJapaneseTokenizer", **small)
    config.save_pretrained(folder)
    weights = BertForPreTraining(config).state_dict()
    torch.save(weights, folder / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    (folder / "vocab.txt").write_text("\n".join(words) + "\n", encoding="utf-8")
    options = {"do_lower_case": False, "word_tokenizer_type": "mecab", "subword_tokenizer_type": "wordpiece"}
    (folder / "tokenizer_config.json").write_text(json.dumps(options | tokenizer_options))
    return weights


@pytest.mark.parametrize(
    ("options", "words"),
    [({}, BY_IPADIC), ({"mecab_kwargs": {"mecab_dic": "unidic_lite"}}, BY_UNIDIC)],
    ids=["the paper's, which names no dictionary", "a later one"],
)
def test_it_trains_from_its_weights_and_splits_words_as_in_pretraining(tmp_path, models, options, words):
    weights = published_bert(models / "own", options)
    *_, done = train(recipe_folder(tmp_path, "paper", {"encoder": "own", "language": "ja", "learning_rate": 1e-8}))
    assert done["event"] == "done", done
    shutil.rmtree(models)
    model = load_model(tmp_path / "output")
    assert model.batcher.tokenizer.tokenize("図書館に行く") == words
    for name, tensor in model.utterance_encoder.state_dict().items():
        torch.testing.assert_close(tensor, weights[f"bert.{name}"])
    assert not list((tmp_path / "output").glob("*.bin"))
