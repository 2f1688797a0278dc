"""Piper's voices. Piper is under the GPL, so only the speech job's own process imports it."""

import re
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simulator.errors import SimulationError

REPOSITORY = "rhasspy/piper-voices"
ENGLISH = {"user": "en_US-john-medium", "assistant": "en_US-ljspeech-medium"}
SAMPLE_RATE = 22050

_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(\w+)")
_PRICE = re.compile(r"\$(\d{1,3}(?:,\d{3})+|\d+)(?:\.(\d\d))?(?![\d.]\d)")


def choose_voices(language: str, chosen: Mapping[str, str]) -> tuple[dict[str, str], str]:
    """Return a voice for each speaker, or none and the reason."""
    if not (find_spec("piper") and find_spec("huggingface_hub")):
        return {}, "The speech extra is not installed, so the video is silent and timed by word count."
    voices = {speaker: chosen.get(speaker) or (name if language == "en" else "") for speaker, name in ENGLISH.items()}
    if not all(voices.values()):
        return {}, (
            f"No voices are set for the language {language}, so the video is silent and timed by word count. "
            "Set DEIXIS_VOICE_USER and DEIXIS_VOICE_ASSISTANT."
        )
    return voices, ""


def spoken_form(text: str) -> str:
    """Rewrite what eSpeak would misread, such as $12.50 as "dollar twelve point five zero"."""

    def in_words(price: re.Match[str]) -> str:
        cents = int(price[2] or 0)
        dollars = "1 dollar" if price[1] == "1" else f"{price[1]} dollars"
        return f"{dollars} {cents}" if cents else dollars

    # Piper takes what stands in double square brackets as phonemes.
    return _PRICE.sub(in_words, text).replace("[", "(").replace("]", ")")


class Voice:
    def __init__(self, name: str) -> None:
        """Load one of the repository's voices, or an .onnx file with its .onnx.json beside it."""
        from piper import PiperVoice

        try:
            model, settings = _voice_files(name)
            self._voice = PiperVoice.load(model, settings)
        except Exception as error:  # The hub's client and ONNX Runtime each have their own.
            raise SimulationError(
                f"The voice {name} could not be loaded ({type(error).__name__}: {str(error)[:200]}). Without access to "
                "Hugging Face, set DEIXIS_VOICE_USER and DEIXIS_VOICE_ASSISTANT to the paths of .onnx files."
            ) from error
        self._is_english = self._voice.config.espeak_voice.startswith("en")

    def say(self, text: str) -> NDArray[np.float32]:
        chunks = [
            chunk.audio_float_array for chunk in self._voice.synthesize(spoken_form(text) if self._is_english else text)
        ]
        sound = np.concatenate([np.zeros(1), *chunks])
        # Voices of low quality have 16 kHz.
        step = self._voice.config.sample_rate / SAMPLE_RATE
        return np.interp(np.arange(0, len(sound), step), np.arange(len(sound)), sound).astype(np.float32)


def _voice_files(name: str) -> list[str]:
    if not (parts := _NAME.fullmatch(name)):
        return [str(Path(name + ending).expanduser()) for ending in ("", ".json")]
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    paths = [f"{parts[2]}/{parts[1]}/{parts[3]}/{parts[4]}/{name}.onnx{ending}" for ending in ("", ".json")]
    # Each dialog has a process of its own, and none but the first need ask the hub.
    cached = [try_to_load_from_cache(REPOSITORY, path) for path in paths]
    return [
        one if isinstance(one, str) else hf_hub_download(REPOSITORY, path)
        for one, path in zip(cached, paths, strict=True)
    ]
