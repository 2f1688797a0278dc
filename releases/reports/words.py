"""Text as tokens, for counting."""

from formats.words import Tokeniser, base_language, word_splitter
from releases.outputs import require_publish_extra

__all__ = ["Tokeniser", "tokeniser_for"]


def tokeniser_for(language: str) -> tuple[str, Tokeniser]:
    """With its name."""
    if base_language(language) == "ja":
        require_publish_extra("fugashi", "ipadic")
    return word_splitter(language)
