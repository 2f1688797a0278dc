import io
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from formats import video
from formats.errors import FormatError
from formats.video import prepare_video
from tests.support.colours import HLG, PQ, error_of, stripes
from tests.support.videos import assert_seekable, clip_of, numbered_clip, numbered_picture

NTSC = Fraction(30000, 1001)
PICTURES = [numbered_picture(number, (160, 90)) for number in range(12)]


def first_picture(data):
    with av.open(io.BytesIO(data)) as file:
        return next(file.decode(video=0)).to_image()


def remuxed(data, adjust=lambda file, stream: None, shift=0):
    out = io.BytesIO()
    with av.open(io.BytesIO(data)) as source, av.open(out, "w", format="mp4") as file:
        stream = file.add_stream_from_template(source.streams.video[0])
        adjust(file, stream)
        for packet in source.demux():
            if packet.size:
                ticks = round(shift / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts + ticks, packet.dts + ticks, stream
                file.mux(packet)
    return out.getvalue()


def add_sound(file, stream=None):
    sound = file.add_stream("aac", rate=8000, layout="mono")
    frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), format="fltp", layout="mono")
    frame.sample_rate, frame.pts = 8000, 0
    file.mux([*sound.encode(frame), *sound.encode()])


def sound_only():
    out = io.BytesIO()
    with av.open(out, "w", format="mp4") as file:
        add_sound(file)
    return out.getvalue()


@pytest.mark.parametrize("b_frames", [False, True])
@pytest.mark.parametrize(("rate", "start"), [(10, 0), (NTSC, 0), (NTSC, 0.066), (10, 0.066)])
def test_frame_n_is_shown_from_n_over_fps(rate, start, b_frames):
    source = numbered_clip(35, rate, start, (160, 90), b_frames)
    with av.open(io.BytesIO(source)) as file:
        assert file.streams.video[0].has_b_frames == b_frames
        assert next(file.decode()).time == pytest.approx(start, abs=0.001)
    shares = []
    clip = prepare_video(source, shares.append)
    assert (clip.width, clip.height, clip.frames, clip.fps) == (160, 90, 35, float(rate))
    assert assert_seekable(clip.data, rate) == list(range(35))
    assert shares == sorted(shares) and shares[0] < shares[-1] == 1


@pytest.mark.parametrize(
    ("format", "codec"),
    [("webm", "libvpx"), ("webm", "libvpx-vp9"), ("matroska", "libx264"), ("mov", "mpeg4"), ("avi", "libx264")],
)
def test_other_containers_keep_their_exact_rate_and_are_refused_when_cut_short(format, codec):
    source = clip_of(PICTURES, NTSC, format=format, codec=codec)
    assert assert_seekable(prepare_video(source).data, NTSC) == list(range(12))
    with pytest.raises(FormatError, match="cut short"):
        prepare_video(source[:-300])


def test_a_variable_rate_becomes_its_mean():
    clip = prepare_video(clip_of(PICTURES[:6], 30, [0, 0.03, 0.07, 0.6, 0.63, 1]))
    assert assert_seekable(clip.data, 5) == list(range(6))


def test_frames_that_an_editor_trimmed_away_are_not_counted():
    clip = prepare_video(remuxed(numbered_clip(12), shift=-0.3))
    assert (clip.frames, assert_seekable(clip.data, 10)) == (9, list(range(3, 12)))


@pytest.mark.parametrize(
    ("size", "fitted"), [((321, 181), (320, 180)), ((1920, 1080), (1280, 720)), ((200, 4608), (100, 2304))]
)
def test_the_picture_is_fitted_and_the_size_told_is_the_sources(size, fitted):
    clip = prepare_video(numbered_clip(2, size=size))
    assert ((clip.width, clip.height), first_picture(clip.data).size) == (size, fitted)
    assert assert_seekable(clip.data, 10) == [0, 1]
    assert first_picture(clip.data).getpixel((5, fitted[1] - 5))[2] == pytest.approx(160, abs=8)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_turned_or_mirrored_picture_is_set_upright(degrees, mirrored):
    shown = [one.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirrored else one for one in PICTURES[:4]]
    stored = [one.rotate(-degrees, expand=True) for one in shown]
    clip = prepare_video(clip_of(stored, adjust=lambda _, stream: stream.set_display_rotation(degrees, mirrored)))
    assert (clip.width, clip.height) == first_picture(clip.data).size == (160, 90)
    assert assert_seekable(clip.data, 10) == [0, 1, 2, 3]


def striped_clip(matrix, primaries, transfer, full_range=False, bits=8, size=(96, 32), signal=None):
    """Return an H.264 clip of the stripes. The first arguments are codes of ITU-T H.273."""
    red, blue = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}.get(matrix, (0.299, 0.114))
    if matrix == 2 and size[1] >= 720:
        red, blue = 0.2126, 0.0722
    rgb = stripes(primaries, transfer, size) if signal is None else signal
    luma = rgb @ [red, 1 - red - blue, blue]
    chroma = [(rgb[::2, ::2, at] - luma[::2, ::2]) / (2 - 2 * share) for at, share in ((2, blue), (0, red))]
    planes = [
        luma * 255 if full_range else 16 + luma * 219,
        *(128 + one * (255 if full_range else 224) for one in chroma),
    ]
    out = io.BytesIO()
    with av.open(out, "w", format="mp4") as file:
        stream = file.add_stream("libx264", rate=10, options={"crf": "4", "bf": "0", "preset": "veryfast"})
        stream.width, stream.height, stream.pix_fmt = *size, "yuv420p10le" if bits == 10 else "yuv420p"
        frame = av.VideoFrame(*size, stream.pix_fmt)
        for plane, values in zip(frame.planes, planes, strict=True):
            rows = np.frombuffer(plane, np.uint16 if bits == 10 else np.uint8).reshape(plane.height, -1)
            rows[:, : plane.width] = (values * 2 ** (bits - 8)).round()
        for tagged in (stream.codec_context, frame):
            tagged.colorspace, tagged.color_range = matrix, 2 if full_range else 1
            tagged.color_primaries, tagged.color_trc = primaries, transfer
        file.mux([*stream.encode(frame), *stream.encode()])
    return out.getvalue()


@pytest.mark.parametrize(
    "source",
    [
        {"matrix": 9, "primaries": 9, "transfer": HLG, "bits": 10},
        {"matrix": 9, "primaries": 9, "transfer": PQ, "bits": 10, "full_range": True},
        {"matrix": 9, "primaries": 9, "transfer": 14, "bits": 10},
        {"matrix": 1, "primaries": 12, "transfer": 1},
        {"matrix": 1, "primaries": 1, "transfer": 1},
        {"matrix": 1, "primaries": 1, "transfer": 1, "bits": 10},
        {"matrix": 1, "primaries": 1, "transfer": 13, "full_range": True},
        {"matrix": 6, "primaries": 1, "transfer": 6},
        {"matrix": 5, "primaries": 1, "transfer": 6, "full_range": True},
        {"matrix": 2, "primaries": 1, "transfer": 2},
        {"matrix": 2, "primaries": 1, "transfer": 2, "size": (960, 720)},
    ],
    ids=lambda source: "-".join(map(str, source.values())),
)
def test_a_converted_video_has_its_sources_colours(source):
    data = prepare_video(striped_clip(**source)).data
    with av.open(io.BytesIO(data)) as file:
        frame = next(file.decode(video=0))
    assert (frame.colorspace, frame.color_range, frame.color_primaries, frame.color_trc) == (1, 1, 1, 13)
    # A saturated colour's weakest channel moves most, and least visibly.
    assert error_of(frame.to_image()) <= (14 if source["primaries"] != 1 else 6)


@pytest.mark.parametrize("codes", [(3, 3, 3), (2, 0, 0), (0, 1, 1), (1, 1, 9)])
def test_a_video_with_odd_colour_tags_is_still_read(codes):
    data = prepare_video(striped_clip(*codes, signal=np.full((32, 96, 3), 0.5))).data
    assert first_picture(data).getpixel((8, 8)) == pytest.approx((128, 128, 128), abs=4)


def test_a_colour_space_that_cannot_be_converted_is_named_as_the_cause():
    with pytest.raises(FormatError, match="colour space"):
        prepare_video(striped_clip(matrix=8, primaries=1, transfer=1))


@pytest.mark.parametrize(
    ("aspect", "degrees", "stored", "fitted"),
    [
        (Fraction(3, 2), 0, (160, 90), (240, 90)),
        (Fraction(1, 2), 0, (160, 90), (80, 90)),
        (2, 90, (90, 160), (90, 320)),
    ],
)
def test_non_square_pixels_are_stretched_and_boxes_count_the_stored_ones(aspect, degrees, stored, fitted):
    def tag(file, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        stream.set_display_rotation(degrees)

    clip = prepare_video(clip_of(PICTURES[:2], adjust=tag))
    assert ((clip.width, clip.height), first_picture(clip.data).size) == (stored, fitted)
    with av.open(io.BytesIO(clip.data)) as file:
        assert (file.streams.video[0].sample_aspect_ratio or 1) == 1


def test_sound_and_metadata_are_dropped():
    def record_on_a_phone(file, stream):
        file.metadata["title"] = "At home"
        add_sound(file)

    source = clip_of(PICTURES, adjust=record_on_a_phone)
    data = prepare_video(source).data
    assert b"At home" in source and b"At home" not in data
    with av.open(io.BytesIO(data)) as file:
        assert [stream.type for stream in file.streams] == ["video"]


@pytest.mark.parametrize(("frames", "rate"), [(1, 10), (35, 10), (35, NTSC)])
def test_a_video_that_is_already_fit_comes_back_as_it_is(frames, rate):
    clip = prepare_video(numbered_clip(frames, rate, size=(160, 90)))
    again = prepare_video(clip.data)
    assert again == clip and again.data is clip.data


def test_a_fit_video_with_a_rotation_is_not_taken_as_it_is():
    data = prepare_video(clip_of(PICTURES)).data
    one = 0x10000
    identity, turned = (np.array(m, ">i4").tobytes() for m in ([one, 0, 0, 0, one], [0, one, 0, -one, 0]))
    at = data.index(identity, data.index(b"tkhd"))
    clip = prepare_video(data[:at] + turned + data[at + len(turned) :])
    assert first_picture(clip.data).size == (90, 160)


def test_bad_files_get_a_cause():
    picture, source = io.BytesIO(), numbered_clip(12, b_frames=True)
    PICTURES[0].save(picture, "PNG")
    middle = source.index(b"moov") // 2
    for data, cause in [
        (b"", "is empty"),
        (picture.getvalue(), "is an image"),
        (b"%PDF-1.7", "is a PDF"),
        (b"frame,x,y\n" * 50, "not a video"),
        (sound_only(), "sound but no picture"),
        (source[: len(source) // 2], "cut short"),
        (source[:20], "cut short"),
        (prepare_video(source).data[:-10], "cut short"),
        (source[:middle] + bytes(500) + source[middle + 500 :], "damaged"),
        (source.replace(b"avc1", b"abcd"), "codec cannot be read"),
    ]:
        with pytest.raises(FormatError, match=cause):
            prepare_video(data)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.mp4\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nother.mp4\n#EXT-X-ENDLIST",
    ],
)
def test_a_playlist_cannot_bring_in_another_file(playlist, tmp_path, monkeypatch):
    (tmp_path / "other.mp4").write_bytes(clip_of(PICTURES))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FormatError, match="not a video"):
        prepare_video(playlist.encode())


def test_too_many_pixels_or_frames_are_refused(monkeypatch):
    with pytest.raises(FormatError, match="is 6000×4000, which is more pixels than 4096×2304"):
        prepare_video(clip_of([Image.new("RGB", (6000, 4000))], options={"preset": "ultrafast"}))
    monkeypatch.setattr(video, "MAX_FRAMES", 11)
    with pytest.raises(FormatError, match="more than 11 frames"):
        prepare_video(clip_of(PICTURES))


def test_without_av_it_names_the_extra():
    code = "import sys; sys.modules.update(av=None, numpy=None); import formats.video as v; v.prepare_video(b'x')"
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "FormatError: Videos need the simulate or the speech extra (av is missing)" in said
