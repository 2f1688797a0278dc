"""Whether a short text is in another language than the project's: by its script, then by its commonest words."""

import unicodedata
from functools import cache

from babel.core import get_global

from crowd.signals.wording import Wording

# For a script's code, how the Unicode names of its letters begin.
_LETTERS = {
    "Arab": ("ARABIC",),
    "Armn": ("ARMENIAN",),
    "Beng": ("BENGALI",),
    "Cyrl": ("CYRILLIC",),
    "Deva": ("DEVANAGARI",),
    "Geor": ("GEORGIAN",),
    "Grek": ("GREEK",),
    "Hans": ("CJK",),
    "Hant": ("CJK",),
    "Hebr": ("HEBREW",),
    "Jpan": ("HIRAGANA", "KATAKANA", "CJK"),
    "Kore": ("HANGUL",),
    "Latn": ("LATIN",),
    "Taml": ("TAMIL",),
    "Thai": ("THAI",),
}

_COMMON_WORDS = {
    "de": "der die das und ist ich du nicht ein eine einen zu mit den dem es sie wir auf für was wie sehr ja bitte in "
    "so an mir dir auch aber hier",
    "en": "the a an and is are i you it to of in on at that this what with for my your me we do not so no yes have be "
    "can will here there was he she they s t",
    "es": "el la los las un una y es está que qué de del en no sí por para con mi tu me te se lo muy a al yo pero "
    "gracias esto aquí",
    "fr": "le la les un une et est je tu vous il elle de des du que ne pas ce c en pour avec mon très oui a à on me "
    "te se l d j merci",
    "id": "yang dan ini itu saya aku kamu tidak di ke dari dengan untuk ada apa sangat ya bisa akan sudah",
    "it": "il lo la le gli un una e è che di del della in non sì per con mi ti si molto a io ma questo grazie sono i",
    "nl": "de het een en is ik je jij niet van dat die dit op met voor wat zijn we ja in er ook maar heel me",
    "pt": "o a os as um uma e é está que de do da em no na não sim por para com meu você eu muito me se mas isso",
}
_WORDS = {language: frozenset(words.split()) for language, words in _COMMON_WORDS.items()}

# "OK" and a brand's name are at home in any language.
LEAST_LETTERS = 6
LEAST_WIDE_LETTERS = 3
# Japanese of this length has kana.
LEAST_HAN_ALONE = 6


@cache
def _script_of(language: str) -> str:
    base, *subtags = language.split("-")
    likely = get_global("likely_subtags").get(base, "").split("_")[1:]
    return next((tag.title() for tag in (*subtags, *likely) if len(tag) == 4), "")


def is_foreign(text: Wording, language: str) -> bool | None:
    """None if the language's script is not known here."""
    script = _script_of(language)
    if script not in _LETTERS:
        return None
    letters = [one for token in text.tokens for one in token if one.isalpha()]
    names = [unicodedata.name(one, "") for one in letters]
    if not any(name.startswith(_LETTERS[script]) for name in names):
        wide = sum(unicodedata.east_asian_width(one) == "W" for one in letters)
        return len(letters) >= LEAST_LETTERS or wide >= LEAST_WIDE_LETTERS
    if script == "Jpan":
        return len(names) >= LEAST_HAN_ALONE and all(name.startswith("CJK") for name in names)
    if own := _WORDS.get(language.partition("-")[0]):
        tokens = set(text.tokens)
        return max(len(tokens & words) for words in _WORDS.values()) >= len(tokens & own) + 2
    return False
