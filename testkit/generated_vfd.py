"""Generated files of the VFD dataset's size and shape, or a multiple of it."""

import random
from pathlib import Path

IMAGES, ANSWERS = 34_775, 328_000
ANSWERS_PER_UTTERANCE = 5
# As in the paper, where 308,793 verbal and 81,867 non-verbal responses are left of 327,884.
VERBAL_DUMMIES, NON_VERBAL_DUMMIES, JUNK = 0.05, 0.745, 0.008

_KANJI = "写真見手食子犬花車空海山店服本水笑待座立歩走持取撮話聞読書買売作遊泳飛"
_ENDINGS = ("を", "が", "に", "で", "の", "も", "する", "した", "です", "ですね", "ましょう")


def write_vfd_files(folder: Path, scale: float) -> tuple[Path, Path]:
    """Write the gaze annotations and vfd.tsv, and return their paths."""
    rng, images, answers = random.Random(0), round(IMAGES * scale), round(ANSWERS * scale)
    words = [first + second + ending for first in _KANJI for second in _KANJI for ending in _ENDINGS]

    def text(length: int, dummies: float = 0) -> str:
        draw = rng.random()
        if draw < dummies:
            return "x"
        if draw < dummies + JUNK:
            return "asdfghjkl"
        return "".join(rng.choices(words, k=length)) + "。"

    def path_of(image: int) -> str:
        return f"train/{image // 1000:08}/{image:08}.jpg"

    marks, table = folder / "annotations.txt", folder / "vfd.tsv"
    with marks.open("w", encoding="utf-8") as file:
        for image in range(images):
            points = ",".join(f"{rng.random():.5f}" for _ in range(4))
            file.write(f"{path_of(image)},{image + 1},0,0,1,1,{points},generated,{image:08}.jpg\n")
    with table.open("w", encoding="utf-8") as file:
        file.write("utterance\timage_path\tgf_id\tverbal_response\tnon_verbal_response\n")
        for row in range(answers):
            if row % ANSWERS_PER_UTTERANCE == 0:
                utterance, image = text(4), row // ANSWERS_PER_UTTERANCE % images
            responses = text(3, VERBAL_DUMMIES), text(2, NON_VERBAL_DUMMIES)
            file.write("\t".join([utterance, path_of(image), str(image + 1), *responses]) + "\n")
    return marks, table
