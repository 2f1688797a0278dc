"""Writing a model's weights as safetensors, from any device."""

from pathlib import Path

from safetensors.torch import save_file
from torch import nn


def save_weights(model: nn.Module, path: Path) -> None:
    """Write every weight once, for safetensors' `load_model` to read.

    Its own `save_model` refuses weights that are parts of one buffer, which is how cuDNN holds those of an LSTM.
    """
    weights = model.state_dict(keep_vars=True)
    # Tied weights are one object under several names, of which the first in the alphabet is kept.
    names = {id(weights[name]): name for name in sorted(weights, reverse=True)}
    save_file({name: weights[name].detach().cpu().contiguous() for name in names.values()}, path)
