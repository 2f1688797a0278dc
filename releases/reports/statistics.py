"""Text as tokens, for counting."""

from formats.words import Tokeniser, base_language, counting_pattern, word_tokeniser
from releases.outputs import require_publish_extra

__all__ = ["Tokeniser", "tokeniser_for"]


def tokeniser_for(language: str) -> tuple[str, Tokeniser]:
    """Return the name of the language's tokeniser, and the tokeniser."""
    if base_language(language) == "ja":
        require_publish_extra("fugashi", "ipadic")
        return word_tokeniser(language)
    name = "words and punctuation marks, in lower case; characters in scripts without spaces, such as Chinese and Thai"
    return name, lambda text: counting_pattern().findall(text.lower())
