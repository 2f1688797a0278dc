"""Features of pictures, of their parts and of texts in one space, from a frozen SigLIP."""

from collections.abc import Iterable, Sequence

import torch
from PIL import Image
from tokenizers import Tokenizer
from torch import Tensor
from transformers import PreTrainedModel

from modeling.learn.image_features import FrozenImageEncoder, OnProgress
from modeling.learn.pictures import as_tensor
from modeling.learn.pretrained import image_half, load_padding_tokenizer, load_weights

ALIGNED_MODEL_TYPE = "siglip"
_CELLS_ON_A_SIDE, _TEXTS_AT_ONCE = 7, 32


class AlignedEncoder(FrozenImageEncoder):
    """A whole picture's features are its own vector and then one for each cell of a grid. A crop has only its own."""

    def __init__(self, model: PreTrainedModel, tokenizer: Tokenizer) -> None:
        super().__init__(model.get_submodule("vision_model"))  # type: ignore[arg-type]
        self.config, self.tokenizer = model.config, tokenizer
        self.text_encoder = model.get_submodule("text_model").requires_grad_(False).eval()
        # This table is half of the weights, and every run saves it.
        self.text_encoder.get_submodule("embeddings.token_embedding").half()
        self._patches_on_a_side = self.side // self.encoder.config.patch_size
        self._cells_on_a_side = min(self._patches_on_a_side, _CELLS_ON_A_SIDE)
        self.cells = self._cells_on_a_side**2
        self._texts: dict[str, Tensor] = {}

    @torch.no_grad()
    def forward(self, pixels: Tensor) -> Tensor:
        return self.encoder(pixel_values=pixels.to(self.encoder.device)).pooler_output.half().cpu()

    def encode_crops(self, crops: Sequence[Image.Image]) -> Tensor:
        return self(self._pixels(crops))

    @torch.no_grad()
    def encode_pictures(self, pictures: Sequence[Image.Image]) -> Tensor:
        output = self.encoder(pixel_values=self._pixels(pictures).to(self.encoder.device))
        vectors = torch.cat([output.pooler_output[:, None], self._pool_cells(output.last_hidden_state)], dim=1)
        return vectors.flatten(1).half().cpu()

    def describe_method(self) -> str:
        return f"{super().describe_method()} aligned {self.cells} {torch.is_autocast_enabled('cpu')}"

    def _pixels(self, pictures: Sequence[Image.Image]) -> Tensor:
        return torch.stack([as_tensor(picture, self.side, mean=0.5, spread=0.5) for picture in pictures])

    def _pool_cells(self, patches: Tensor) -> Tensor:
        """Apply the model's own pooling head to each cell's patches alone: (pictures, cells, width).

        The vector of a whole picture tells little of the small things in it, and this costs no second pass.
        """
        head = self.encoder.get_submodule("head")
        along = torch.arange(self._patches_on_a_side) * self._cells_on_a_side // self._patches_on_a_side
        cell_of_patch = (along[:, None] * self._cells_on_a_side + along).flatten()
        is_outside = (cell_of_patch != torch.arange(self.cells)[:, None]).to(patches.device)  # (cells, patches)
        probes = head.get_parameter("probe").expand(len(patches), self.cells, -1)
        pooled, _ = head.get_submodule("attention")(probes, patches, patches, attn_mask=is_outside, need_weights=False)
        return pooled + head.get_submodule("mlp")(head.get_submodule("layernorm")(pooled))

    @torch.no_grad()
    def prepare_texts(self, texts: Iterable[str], on_progress: OnProgress) -> None:
        """Encode the texts that are new. They are kept in memory alone, where no erasure has to look for them."""
        new = [text for text in dict.fromkeys(map(str.lower, texts)) if text not in self._texts]
        for start in range(0, len(new), _TEXTS_AT_ONCE):
            on_progress(start / len(new))
            some = new[start : start + _TEXTS_AT_ONCE]
            ids = torch.tensor([self.tokenizer.encode(text).ids for text in some], device=self.encoder.device)
            self._texts |= zip(some, self.text_encoder(input_ids=ids).pooler_output.half().cpu(), strict=True)

    def text_vectors(self, texts: Iterable[str]) -> tuple[Tensor, Tensor]:
        """Return a vector for each distinct prepared text, and the row of each text."""
        # SigLIP was trained on text in small letters.
        lowered = list(map(str.lower, texts))
        rows = {text: row for row, text in enumerate(dict.fromkeys(lowered))}
        return torch.stack([self._texts[text] for text in rows]), torch.tensor([rows[text] for text in lowered])


def load_frozen_encoder(name: str) -> FrozenImageEncoder:
    """Return a pretrained image encoder, with its half for texts if it is a SigLIP."""
    model = load_weights(name)
    if model.config.model_type != ALIGNED_MODEL_TYPE:
        return FrozenImageEncoder(image_half(model, name))
    # Its vector of a text is that of the last position, so a text must be padded as it was in pretraining.
    return AlignedEncoder(model, load_padding_tokenizer(name, model.config.text_config.max_position_embeddings))
