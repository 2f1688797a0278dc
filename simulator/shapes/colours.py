"""What colour a name stands for."""

import re

from PIL import ImageColor

Rgb = tuple[int, int, int]

WHITE: Rgb = (244, 243, 239)
# Short of true black, which would swallow folds and shading.
BLACK: Rgb = (40, 40, 44)

# Chosen to be named at a glance on cloth, which the CSS colours of the same names often are not.
_NAMED: dict[str, Rgb] = {
    "black": BLACK,
    "white": WHITE,
    "grey": (138, 140, 144),
    "red": (210, 32, 38),
    "orange": (248, 130, 22),
    "yellow": (250, 220, 40),
    "green": (42, 152, 66),
    "blue": (38, 96, 208),
    "purple": (126, 52, 172),
    "pink": (250, 146, 190),
    "brown": (116, 70, 38),
    "beige": (220, 196, 154),
    "violet": (158, 104, 226),
    "maroon": (122, 24, 44),
    "burgundy": (112, 22, 54),
    "olive": (112, 116, 42),
    "navy": (28, 42, 104),
    "navy blue": (28, 42, 104),
    "cream": (248, 238, 206),
    "charcoal": (72, 74, 80),
    "mustard": (208, 164, 36),
    "golden": (216, 170, 52),
    "wooden": (178, 128, 76),
}
_SPELLINGS = {"gray": "grey", "gold": "golden", "wood": "wooden"}
# What each word mixes in, and how much of it.
_MODIFIERS: dict[str, tuple[Rgb, float]] = {
    "light": ((255, 255, 255), 0.45),
    "pale": ((255, 255, 255), 0.6),
    "dark": ((0, 0, 0), 0.42),
    "dirty": ((104, 94, 70), 0.45),
}


def colour_code(name: str) -> str | None:
    """Return the first named colour as "#rrggbb", or None if it is unknown."""
    names = colour_names(name)
    rgb = _rgb([_SPELLINGS.get(word, word) for word in re.findall(r"[^\s_-]+", names[0].lower())]) if names else None
    return rgb and "#{:02x}{:02x}{:02x}".format(*rgb)


def colour_names(colours: str) -> list[str]:
    """Split names such as "red, white" and "black and white"."""
    return [name.strip() for name in re.split(r"[,/&]|\band\b", colours, flags=re.IGNORECASE) if name.strip()]


def mix(first: Rgb, second: Rgb, share: float) -> Rgb:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(first, second, strict=True))
    return red, green, blue


def parse_rgb(code: str) -> Rgb:
    red, green, blue = ImageColor.getrgb(code)[:3]
    return red, green, blue


def _rgb(words: list[str]) -> Rgb | None:
    if named := _NAMED.get(" ".join(words)):
        return named
    if words and words[0] in _MODIFIERS and (base := _rgb(words[1:])):
        return mix(base, *_MODIFIERS[words[0]])
    css = "".join(words)
    return parse_rgb(css) if css in ImageColor.colormap or re.fullmatch(r"#([0-9a-f]{3}){1,2}", css) else None
