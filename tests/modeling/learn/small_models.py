"""Models in the publishers' formats, with few and random weights."""

import torch
from safetensors.torch import save_file

from tests.modeling.learn.folders import ACTIONS, OPENINGS, THINGS

WORDS = sorted({word for text in [*THINGS, *ACTIONS, *OPENINGS["train"], *OPENINGS["test"]] for word in text.split()})


def vgg(folder):
    weights, place, width = {}, 0, 3
    for count in (2, 2, 3, 3, 3):
        for _ in range(count):
            weights[f"features.{place}"] = torch.randn(4, width, 3, 3) / 4
            place, width = place + 2, 4
        place += 1
    weights |= {"pre_logits.fc1": torch.randn(16, 4, 7, 7) / 10, "pre_logits.fc2": torch.randn(16, 16, 1, 1) / 4}
    tensors = {f"{name}.weight": one for name, one in weights.items()}
    folder.mkdir(parents=True)
    save_file(
        tensors | {f"{name}.bias": torch.rand(len(one)) / 9 for name, one in weights.items()},
        folder / "model.safetensors",
    )


def resnet(folder):
    from transformers import ResNetConfig, ResNetForImageClassification

    config = ResNetConfig(embedding_size=4, hidden_sizes=[8, 8], depths=[1, 1], num_labels=12)
    ResNetForImageClassification(config).save_pretrained(folder)


def dino(folder):
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, patch_size=28)
    Dinov2Model(config).save_pretrained(folder)


def clip(folder):
    from transformers import CLIPConfig, CLIPModel

    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    CLIPModel(CLIPConfig(text_config=small, vision_config=small)).save_pretrained(folder)


def siglip(folder):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, SiglipConfig, SiglipModel

    words = ["<pad>", "<unk>", *WORDS]
    tokenizer = Tokenizer(models.WordLevel({word: place for place, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = {"vocab_size": len(words), "max_position_embeddings": 8, "bos_token_id": None, "eos_token_id": None}
    SiglipModel(SiglipConfig(text_config=small | text, vision_config=small)).save_pretrained(folder)


def fasttext_binary(folder):
    from gensim.models.fasttext import FastText, save_facebook_model

    folder.mkdir(parents=True)
    save_facebook_model(FastText([WORDS], vector_size=300, min_count=1, bucket=50), str(folder / "model.bin"))


def fasttext_text(folder):
    folder.mkdir(parents=True)
    lines = [" ".join([word, *map(str, torch.randn(300).tolist())]) for word in WORDS]
    (folder / "model.vec").write_text("\n".join([f"{len(WORDS)} 300", *lines, ""]))


def japanese_bert(folder):
    from transformers import BertConfig, BertJapaneseTokenizer, BertModel

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "写真", "を", "撮る", *WORDS]
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(words), **small)).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(words) + "\n", encoding="utf-8")
    mecab = {"word_tokenizer_type": "mecab", "mecab_kwargs": {"mecab_dic": "ipadic"}}
    BertJapaneseTokenizer(str(folder / "vocab.txt"), **mecab).save_pretrained(folder)


def gpt2(folder, texts):
    from transformers import GPT2Config, GPT2LMHeadModel, GPT2Tokenizer

    tokenizer = GPT2Tokenizer().train_new_from_iterator(texts, 400, show_progress=False)
    tokenizer.save_pretrained(folder)
    ends = dict.fromkeys(["bos_token_id", "eos_token_id"], tokenizer.eos_token_id)
    drops = dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], 0.0)
    config = GPT2Config(vocab_size=len(tokenizer), n_embd=48, n_layer=2, n_head=2, **ends, **drops)
    GPT2LMHeadModel(config).save_pretrained(folder)
