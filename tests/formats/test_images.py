import struct

import pytest
from PIL import Image, ImageCms, ImageOps

from formats import images
from formats.images import prepare_image
from formats.problems import FormatError
from tests.formats.files import opened, saved

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def marked():
    image = Image.new("RGB", (96, 64), "white")
    image.paste("red", (0, 0, 32, 32))
    return image


def exif(orientation):
    tags = Image.Exif()
    tags.update({0x0112: orientation, 0x010F: "Secret camera"})
    return tags


def colour(prepared, at=(4, 4)):
    return pytest.approx(Image.open(opened(prepared.data)).getpixel(at), abs=6)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "corner"),
    [(1, (8, 8)), (2, (88, 8)), (3, (88, 56)), (4, (8, 56)), (5, (8, 8)), (6, (56, 8)), (7, (56, 88)), (8, (8, 88))],
)
def test_every_orientation_comes_out_as_displayed(kind, orientation, corner):
    prepared = prepare_image(saved(marked(), kind, exif=exif(orientation)))
    assert (prepared.width, prepared.height) == ((96, 64) if orientation < 5 else (64, 96))
    assert colour(prepared, corner) == (255, 0, 0)


def test_no_metadata_is_left():
    data = saved(marked(), "JPEG", exif=exif(6), comment="Secret", xmp=b"<x>Secret</x>", icc_profile=SRGB)
    prepared = prepare_image(data + b"Secret")
    assert b"Secret" not in prepared.data
    assert [name for name, _ in Image.open(opened(prepared.data)).applist] == ["APP0"]


def test_broken_metadata_does_not_cost_the_picture():
    prepared = prepare_image(saved(marked(), "JPEG", exif=b"Exif\0\0broken", icc_profile=b"broken"))
    assert colour(prepared) == (255, 0, 0)


def test_a_colour_profile_is_applied():
    swapped = SRGB.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    assert colour(prepare_image(saved(icc_profile=swapped))) == (0, 0, 255)


@pytest.mark.parametrize(
    ("image", "kind", "expected"),
    [
        (Image.new("L", (8, 8), 100), "JPEG", (100, 100, 100)),
        (Image.new("1", (8, 8), 1), "BMP", (255, 255, 255)),
        (Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "JPEG", (0, 255, 255)),
        (Image.new("RGB", (8, 8), "blue").quantize(), "GIF", (0, 0, 255)),
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "PNG", (255, 255, 255)),
        (Image.new("LA", (8, 8), (0, 128)), "PNG", (127, 127, 127)),
        (Image.new("I;16", (8, 8), 100 * 257), "PNG", (100, 100, 100)),
        (Image.new("I;16B", (8, 8), 100 * 257), "TIFF", (100, 100, 100)),
        (Image.new("F", (8, 8), 0.5), "TIFF", (128, 128, 128)),
    ],
)
def test_every_colour_mode_keeps_its_look(image, kind, expected):
    assert colour(prepare_image(saved(image, kind))) == expected


@pytest.mark.parametrize(("size", "expected"), [((2000, 1000), (1600, 800)), ((1, 5000), (1, 1600)), ((9, 7), (9, 7))])
def test_large_pictures_shrink_and_small_ones_stay(size, expected):
    prepared = prepare_image(saved(Image.new("RGB", size)))
    assert (prepared.width, prepared.height) == Image.open(opened(prepared.data)).size == expected


def test_copies_match_whatever_their_metadata_or_container():
    copies = [
        saved(marked()),
        saved(marked(), "BMP"),
        saved(marked().convert("RGBA"), "WEBP", lossless=True),
        saved(marked().quantize(), icc_profile=SRGB),
        saved(marked().rotate(90, expand=True), exif=exif(6)),
    ]
    assert len({prepare_image(data).content_hash for data in copies}) == 1


def test_other_pixels_or_another_shape_do_not_match():
    pictures = [marked(), ImageOps.mirror(marked()), Image.new("RGB", (2, 8)), Image.new("RGB", (8, 2))]
    assert len({prepare_image(saved(image)).content_hash for image in pictures}) == 4


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"hello", "not an image"),
        (b"<svg></svg>", "HTML or XML"),
        (b"\0\0\0\x18ftypheic" + bytes(40), "HEIC"),
        (saved(kind="EPS"), "not an image"),
        (saved(marked(), "JPEG")[:20], "damaged"),
        (saved(marked(), "JPEG")[:-60], "cut short"),
        (saved(marked())[:-60], "cut short"),
        (saved(kind="BMP").replace(struct.pack("<ii", 8, 8), struct.pack("<ii", 50_000, 50_000)), "megapixels"),
    ],
    ids=range(9),
)
def test_an_unusable_file_is_refused_with_the_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        prepare_image(data)


def test_the_pixel_limit_holds_below_pillows_own(monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 63)
    with pytest.raises(FormatError, match="megapixels"):
        prepare_image(saved())
