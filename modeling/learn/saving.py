"""A trained model as a folder, which reloads without the hub and holds no pickle."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors.torch import load_model as load_weights
from safetensors.torch import save_model as save_weights
from transformers import AutoConfig, AutoModel, AutoTokenizer

from modeling.learn.model import DualEncoder
from modeling.learn.settings import Settings

# Not model.safetensors: transformers would load that as one encoder, match no weight and only warn.
WEIGHTS = "weights.safetensors"


def save_model(model: DualEncoder, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save_weights(model, str(folder / WEIGHTS))
    model.utterance_encoder.config.save_pretrained(folder)
    model.batcher.tokenizer.save_pretrained(folder)
    (folder / "settings.json").write_text(json.dumps(asdict(model.settings), indent=2) + "\n", encoding="utf-8")


def load_model(folder: Path | str) -> DualEncoder:
    """The saved model, on the CPU and ready to score."""
    folder = Path(folder)
    settings = Settings(**json.loads((folder / "settings.json").read_bytes()))
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    model = DualEncoder(AutoModel.from_config(config, trust_remote_code=False), tokenizer, settings)
    load_weights(model, folder / WEIGHTS)
    return model.eval()
