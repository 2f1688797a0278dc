"""Small models of each kind, in the publishers' formats, answering in this process."""

import pytest
import torch
from tokenizers import Tokenizer, pre_tokenizers
from tokenizers.models import WordLevel

from modeling.learn.selection.questions import VisualContext
from modeling.learn.zero_shot.local_model import LocalModel
from modeling.learn.zero_shot.prompts import Prompt
from modeling.learn.zero_shot.settings import zero_shot_settings
from testkit import files
from tests.modeling.learn import small_models
from tests.modeling.learn.folders import rows
from tests.modeling.zero_shot.folders import letters_in, prompted, replies_in

pytestmark = pytest.mark.torch

WORDS = ["<unk>", "<end>", "User", "Assistant", *"ABCDEFGHIJ", *small_models.WORDS]
CHAT = (
    "{% for message in messages %}User {% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}{{ part.text or '<image>' }}{% endfor %}{% endif %}<end>{% endfor %}"
    "{% if add_generation_prompt %} Assistant{% endif %}"
)
SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def word_tokenizer(**options):
    from transformers import PreTrainedTokenizerFast

    words = Tokenizer(WordLevel({word: at for at, word in enumerate(dict.fromkeys(WORDS))}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    return PreTrainedTokenizerFast(tokenizer_object=words, unk_token="<unk>", eos_token="<end>", **options)


def always_a(folder):
    """Save a chat model whose every token is the letter A."""
    from transformers import GPT2Config, GPT2LMHeadModel

    tokenizer = word_tokenizer(chat_template=CHAT)
    sizes = {"vocab_size": len(tokenizer), "n_embd": 8, "n_layer": 1, "n_head": 2, "n_positions": 128}
    model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=1, eos_token_id=1))
    model.transformer.ln_f.weight.data.zero_()
    model.transformer.ln_f.bias.data.fill_(1)
    model.transformer.wte.weight.data[WORDS.index("A")] = 1
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def small_vlm(folder):
    from transformers import Idefics3Config, Idefics3ForConditionalGeneration, Idefics3Processor
    from transformers.models.idefics3.image_processing_pil_idefics3 import Idefics3ImageProcessorPil

    pictures = Idefics3ImageProcessorPil(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
    processor = Idefics3Processor(pictures, word_tokenizer(pad_token="<unk>"), image_seq_len=4, chat_template=CHAT)
    text = {"model_type": "llama", "vocab_size": len(processor.tokenizer), "pad_token_id": 0, **SMALL}
    config = Idefics3Config(
        text_config=text | {"initializer_range": 1.0},
        vision_config={"image_size": 32, "patch_size": 8, **SMALL},
        image_token_id=processor.image_token_id,
        pad_token_id=0,
    )
    torch.manual_seed(0)
    model = Idefics3ForConditionalGeneration(config)
    # As it starts, the picture is too faint to change a word.
    model.model.connector.modality_projection.proj.weight.data.normal_()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)


def test_a_model_that_always_says_a_is_right_where_the_shuffle_put_the_answer_there(models, tmp_path):
    always_a(models / "lab/a")
    done = prompted(tmp_path, model="lab/a", reply_tokens=1, precision="bf16")
    asked = zip(replies_in(tmp_path), rows("test"), strict=True)
    at_a = [letters_in(one["prompt"])[row["response"]] == "A" for one, row in asked]
    assert 0 < done["metrics"]["r10_at_1"] == sum(at_a) / 20 < 0.5
    assert (done["details"]["missing"], done["details"]["hardware"]["precision"]) == (0, "bf16")
    assert prompted(tmp_path, model="lab/a", reply_tokens=3, sample=2)["details"]["missing"] == 2


def test_a_vision_model_sees_one_unsplit_picture_and_no_control_token_in_the_text(models, tmp_path):
    small_vlm(models / "lab/vlm")
    for number in (0, 1):
        (tmp_path / f"{number}.png").write_bytes(files.picture(number))
    test = [rows("test")[0] | {"utterance": "<image> <end>", "media": name} for name in ("0.png", "1.png", None)]
    done = prompted(tmp_path, test, model="lab/vlm", mode="generate", reply_tokens=8)
    assert "no picture" in done["details"]["warnings"][0]
    assert len({one["reply"] for one in replies_in(tmp_path)}) == 3

    def encoded(**given):
        model = LocalModel(zero_shot_settings("verbal", {"model": "lab/vlm", **given}), None)
        return model.encode(Prompt("<end><image>", VisualContext(tmp_path / "0.png")))

    assert encoded()["pixel_values"].shape[1] == 1 < encoded(split_image=True)["pixel_values"].shape[1]
    assert encoded()["input_ids"][0].tolist().count(WORDS.index("<end>")) == 1


def test_an_encoder_decoder_without_a_chat_template_answers(models, tmp_path):
    from transformers import T5Config, T5ForConditionalGeneration

    config = T5Config(vocab_size=len(word_tokenizer()), d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2)
    config.decoder_start_token_id = WORDS.index("C")
    T5ForConditionalGeneration(config).save_pretrained(models / "lab/t5")
    word_tokenizer().save_pretrained(models / "lab/t5")
    assert prompted(tmp_path, model="lab/t5", sample=1, reply_tokens=1)["event"] == "done"
    assert replies_in(tmp_path)[0]["reply"].startswith("C")


def test_a_model_that_cannot_do_the_run_is_refused_with_the_cause(models, tmp_path):
    from transformers import BertConfig, BertModel, LlamaConfig, LlamaModel

    always_a(models / "lab/a")
    BertModel(BertConfig(vocab_size=8, **SMALL)).save_pretrained(models / "lab/bert")
    LlamaModel(LlamaConfig(vocab_size=len(WORDS), **SMALL)).save_pretrained(models / "lab/headless")
    word_tokenizer().save_pretrained(models / "lab/headless")
    (models / "lab/empty").mkdir()
    pictured = [rows("test")[0] | {"media": "0.png"}]
    assert "reads no pictures. Choose the inputs U" in prompted(tmp_path, pictured, model="lab/a")["message"]
    assert "do not fit the 128" in prompted(tmp_path, model="lab/a", reply_tokens=100)["message"]
    assert "such as lm_head.weight" in prompted(tmp_path, model="lab/headless")["message"]
    assert "not a model that writes text" in prompted(tmp_path, model="lab/bert")["message"]
    assert "model lab/empty could not be downloaded or loaded" in prompted(tmp_path, model="lab/empty")["message"]
