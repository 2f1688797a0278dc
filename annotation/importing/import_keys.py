"""The keys by which a second import knows the answers that are already stored."""

import hashlib
from functools import lru_cache


def utterance_key(image: str, gf_id: str, utterance: str) -> str:
    return _digest(f"{image}\0{gf_id}\0{utterance}")


def response_key(of_utterance: str, verbal: str | None, non_verbal: str | None, occurrence: int) -> str:
    of_texts = _digest(f"{_dashed_utterance(of_utterance)}\0{verbal or ''}\0{non_verbal or ''}")
    return _digest(f"{_dashed(of_texts)}\0{occurrence}")


def import_key(*parts: object) -> str:
    return _digest("\0".join(map(str, parts)))


def _digest(text: str) -> str:
    """Return a UUID in hex. Stored answers are known by these keys, so their formulas can never change."""
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def _dashed(key: str) -> str:
    return f"{key[:8]}-{key[8:12]}-{key[12:16]}-{key[16:20]}-{key[20:]}"


# An utterance's responses mostly come together.
_dashed_utterance = lru_cache(maxsize=1)(_dashed)
