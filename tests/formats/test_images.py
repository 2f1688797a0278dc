import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from formats import images
from formats.errors import FormatError
from formats.images import prepare_image
from tests.formats.files import opened, saved
from tests.support.colours import display_p3_profile, error_of, stripes

HEIC = Path(__file__).with_name("heic")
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


def shown(data):
    return Image.open(opened(prepare_image(data).data))


def test_a_phones_heic_is_turned_once_and_loses_its_place():
    data = (HEIC / "phone.heic").read_bytes()
    prepared = prepare_image(data)
    assert prepared.source_size == (96, 128) and error_of(Image.open(opened(prepared.data))) <= 6
    assert b"Secret place" in data and b"Secret" not in prepared.data
    assert [name for name, _ in Image.open(opened(prepared.data)).applist] == ["APP0"]


@pytest.mark.parametrize(("name", "allowed"), [("p3", 10), ("hlg", 10), ("pq", 16)])
def test_a_ten_bit_heics_colour_codes_are_applied(name, allowed):
    # They are decoded to eight bits, in which PQ's steps are the widest.
    assert error_of(shown((HEIC / f"{name}.heic").read_bytes())) <= allowed


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_display_p3_becomes_srgb(kind):
    image = Image.fromarray((stripes(12) * 255).round().astype(np.uint8))
    assert error_of(image) > 20
    assert error_of(shown(saved(image, kind, quality=98, icc_profile=display_p3_profile()))) <= 8


def grey_ramp(black, white, dtype):
    return np.tile(np.linspace(black, white, 5).repeat(16), (64, 1)).astype(dtype)


def greys(data):
    return pytest.approx([shown(data).getpixel((x, 32))[0] for x in range(8, 80, 16)], abs=3)


@pytest.mark.parametrize(
    ("black", "white", "dtype", "kind"),
    [
        *[(0, 2**bits - 1, np.uint16, kind) for bits in (8, 10, 12, 14, 16) for kind in ("PNG", "TIFF")],
        (0, 4095, np.int32, "TIFF"),
        (-1024, 3071, np.int32, "TIFF"),
        *[(0, white, np.float32, "TIFF") for white in (0.01, 1, 1.1, 255, 1e9)],
    ],
)
def test_deep_grey_is_scaled_by_the_range_that_it_uses(black, white, dtype, kind):
    assert greys(saved(Image.fromarray(grey_ramp(black, white, dtype)), kind)) == [0, 64, 128, 191, 255]


@pytest.mark.parametrize("stray", [np.nan, np.inf, 65535])
def test_a_stray_sample_does_not_darken_the_rest(stray):
    samples = grey_ramp(0, 1, np.float32)
    samples[0, 0] = stray
    assert greys(saved(Image.fromarray(samples), "TIFF")) == [0, 64, 128, 191, 255]


def deep_png(samples):
    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    height, width, _ = samples.shape
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples)
    header = chunk(b"IHDR", struct.pack(">2I5B", width, height, 16, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def deep_tiff(samples, deflated=False):
    height, width, _ = samples.shape
    body = samples.astype("<u2").tobytes()
    body = zlib.compress(body) if deflated else body
    tags = {256: width, 257: height, 258: 16, 259: 8 if deflated else 1, 262: 2, 273: 110, 277: 3, 279: len(body)}
    entries = b"".join(struct.pack("<2H2I", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4) + body


@pytest.mark.parametrize("write", [deep_png, deep_tiff, lambda samples: deep_tiff(samples, deflated=True)])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_deep_colour_is_scaled_by_the_range_that_it_uses(bits, write):
    assert error_of(shown(write((stripes() * (2**bits - 1)).round()))) <= 4


def test_a_dark_eight_bit_picture_stays_dark():
    assert colour(prepare_image(saved(Image.new("RGB", (8, 8), (12, 12, 12))))) == (12, 12, 12)


def test_a_white_drawing_on_nothing_is_visible():
    image = Image.new("RGBA", (96, 64))
    image.paste("white", (0, 0, 32, 32))
    prepared = prepare_image(saved(image))
    assert (colour(prepared), colour(prepared, (80, 50))) == ((255, 255, 255), (96, 96, 96))


def test_stored_content_hashes_still_match():
    twelve_bits = Image.fromarray(grey_ramp(0, 4095, np.uint16))
    files = [saved(marked(), exif=exif(6)), saved(twelve_bits), deep_png((stripes() * 4095).round())]
    assert [prepare_image(data).content_hash[:12] for data in files] == ["b782907a9b60", "18da74ea215e", "3bf6cef3ff70"]


def test_faint_pictures_are_not_taken_for_copies():
    ramps = grey_ramp(0, 100, np.uint16), grey_ramp(100, 0, np.uint16)
    assert len({prepare_image(saved(Image.fromarray(ramp))).content_hash for ramp in ramps}) == 2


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
        (b"\0\0\0\x18ftypheic" + bytes(40), "damaged"),
        ((HEIC / "phone.heic").read_bytes()[:-60], "cut short"),
        (saved(kind="EPS"), "not an image"),
        (saved(marked(), "JPEG")[:20], "damaged"),
        (saved(marked(), "JPEG")[:-60], "cut short"),
        (saved(marked())[:-60], "cut short"),
        (saved(kind="BMP").replace(struct.pack("<ii", 8, 8), struct.pack("<ii", 50_000, 50_000)), "megapixels"),
    ],
    ids=range(10),
)
def test_an_unusable_file_is_refused_with_the_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        prepare_image(data)


def test_the_pixel_limit_holds_below_pillows_own(monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 63)
    with pytest.raises(FormatError, match="megapixels"):
        prepare_image(saved())
