"""The paper's other text encoder: words, fastText vectors and an LSTM."""

from collections.abc import Iterable, Sequence
from functools import cache

import torch
from torch import Tensor, nn

from formats.words import Tokeniser, word_tokeniser
from modeling.learn.image_features import cache_path
from modeling.learn.pretrained import explaining_load_errors, model_file
from modeling.learn.selection.questions import Question, Splits
from modeling.learn.selection.word_vectors import read_word_vectors
from modeling.learn.settings import RANDOM_VECTORS, Settings

WORD_WIDTH, STATE_WIDTH = 300, 100
# Kept besides the release's own words, so that the saved model can read other text.
COMMON_WORDS = 20_000
_PADDING, _UNKNOWN, _RESERVED = 0, 1, 2


class WordTokenizer:
    """A tokenizer of whole words, with as much of transformers' interface as a Batcher uses."""

    pad_token_id, model_max_length, sep_token = _PADDING, 512, None

    def __init__(self, words: Sequence[str], language: str) -> None:
        self.words, self._language = list(words), language
        self._ids = {word: number for number, word in enumerate(words, _RESERVED)}

    def __len__(self) -> int:
        return len(self.words) + _RESERVED

    def __call__(self, texts: list[str], *, truncation: bool, max_length: int) -> dict[str, list[list[int]]]:
        split = _splitter(self._language)
        ids = [[self._ids.get(word, _UNKNOWN) for word in split(text)] or [_UNKNOWN] for text in texts]
        return {"input_ids": [row[:max_length] for row in ids] if truncation else ids}


class LstmEncoder(nn.Module):
    def __init__(self, words: int) -> None:
        super().__init__()
        self.embeddings = nn.Embedding(words, WORD_WIDTH, padding_idx=_PADDING)
        self.lstm = nn.LSTM(WORD_WIDTH, STATE_WIDTH, batch_first=True)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Return the state after each text's last word: (texts, STATE_WIDTH)."""
        states, _ = self.lstm(self.embeddings(ids))  # (texts, tokens, STATE_WIDTH)
        return states[torch.arange(len(ids)), mask.sum(1) - 1]

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embeddings

    def set_input_embeddings(self, embeddings: nn.Module) -> None:
        assert isinstance(embeddings, nn.Embedding)
        self.embeddings = embeddings


def new_lstm(settings: Settings, splits: Splits) -> tuple[LstmEncoder, WordTokenizer]:
    """Build the encoder and its tokenizer. A word outside the training split is known only if it has a vector."""
    trained, vectors = _words(splits.train, settings), {}
    if settings.word_vectors != RANDOM_VECTORS:
        vectors = _read_vectors(settings.word_vectors, _words(splits.questions, settings))
    tokenizer = WordTokenizer(sorted({*trained, *vectors}), settings.language)
    encoder = LstmEncoder(len(tokenizer))
    table = encoder.embeddings.weight.data
    table[_UNKNOWN] = 0
    if vectors:
        table *= torch.stack(list(vectors.values())).std()
    for row, word in enumerate(tokenizer.words, _RESERVED):
        if word in vectors:
            table[row] = vectors[word]
    return encoder, tokenizer


@cache
def _splitter(language: str) -> Tokeniser:
    return word_tokeniser(language)[1]


def _words(questions: Iterable[Question], settings: Settings) -> set[str]:
    texts = {text for question in questions for text in (*question.turns(settings.history), *question.candidates)}
    return {word for text in texts for word in _splitter(settings.language)(text)}


def _read_vectors(name: str, wanted: set[str]) -> dict[str, Tensor]:
    needs = f"It must hold fastText's model.bin or model.vec. To do without, set word_vectors to {RANDOM_VECTORS}."
    with explaining_load_errors(f"word vectors {name}", needs):
        path = model_file(name, ["model.bin", "model.vec"])
        vectors = read_word_vectors(path, wanted, COMMON_WORDS, WORD_WIDTH, cache_path().with_name("word_indexes"))
    return {word: torch.from_numpy(vector) for word, vector in vectors.items()}
