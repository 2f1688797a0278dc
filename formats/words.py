"""Text as words. Japanese needs fugashi and ipadic."""

import re
from collections.abc import Callable

_TOKEN = re.compile(r"\w+(?:['’]\w+)*|[^\w\s]")

Tokeniser = Callable[[str], list[str]]


def base_language(code: str) -> str:
    return re.split("[-_]", code.strip().lower())[0]


def word_splitter(language: str) -> tuple[str, Tokeniser]:
    """With its name. Punctuation marks are words, as they are to MeCab."""
    if base_language(language) != "ja":
        return "words and punctuation marks, in lower case", lambda text: _TOKEN.findall(text.lower())
    import ipadic
    from fugashi import GenericTagger

    tagger = GenericTagger(f"{ipadic.MECAB_ARGS} -Owakati")
    return "MeCab with IPADIC", lambda text: str(tagger.parse(text)).split()
