"""Videos whose frames carry their own numbers: in digits, and as a row of black and white cells along the top."""

import io
from fractions import Fraction

from PIL import Image, ImageDraw

BITS = 16


def numbered_picture(number: int, size=(320, 180)) -> Image.Image:
    width, height = size
    image = Image.new("RGB", size, (40, 90, 160))
    draw = ImageDraw.Draw(image)
    for bit in range(BITS):
        cell = (bit * width / BITS, 0, (bit + 1) * width / BITS, height / 4)
        draw.rectangle(cell, fill="white" if number >> bit & 1 else "black")
    draw.text((width / 2, height * 5 / 8), str(number), fill="white", anchor="mm", font_size=height / 3)
    return image


def number_on(image: Image.Image) -> int:
    grey = image.convert("L")
    middles = [(int((bit + 0.5) * grey.width / BITS), grey.height // 8) for bit in range(BITS)]
    return sum(1 << bit for bit, middle in enumerate(middles) if grey.getpixel(middle) > 127)


def numbered_clip(frames: int, rate=10, start: float = 0.0, size=(320, 180), b_frames=False) -> bytes:
    """Return an MP4 as a camera leaves it, with few key frames and its index at the end. 29.97 is 30000/1001."""
    rate = Fraction(30000, 1001) if rate == 29.97 else Fraction(rate).limit_denominator(1001)
    pictures = [numbered_picture(number, size) for number in range(frames)]
    options = {"x264-params": f"bframes={2 if b_frames else 0}:b-adapt=0:scenecut=0", "preset": "veryfast"}
    return clip_of(pictures, rate, [start + number / rate for number in range(frames)], options=options)


def clip_of(pictures, rate=10, times=None, format="mp4", codec="libx264", options=None, adjust=None) -> bytes:
    """Return a video of the pictures. `adjust` gets the container and the stream before the first frame."""
    import av

    out, tick = io.BytesIO(), Fraction(1, 90000) if times else 1 / Fraction(rate)
    with av.open(out, "w", format=format) as file:
        stream = file.add_stream(codec, rate=rate, options=options, time_base=tick)
        stream.width, stream.height = pictures[0].size
        stream.pix_fmt = "yuv444p" if stream.width % 2 or stream.height % 2 else "yuv420p"
        stream.thread_count = 1
        if adjust:
            adjust(file, stream)
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_image(picture)
            frame.pts, frame.time_base = round(times[number] / tick) if times else number, tick
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return out.getvalue()


def assert_seekable(data: bytes, rate) -> list[int]:
    """Check that a browser can seek in the video exactly, and return the number on each frame."""
    import av

    with av.open(io.BytesIO(data)) as file:
        stream = file.streams.video[0]
        frames = list(file.decode(stream))
        assert (stream.codec_context.name, stream.pix_fmt, stream.has_b_frames) == ("h264", "yuv420p", False)
        assert [frame.pts * stream.time_base * rate for frame in frames] == list(range(len(frames)))
        assert stream.duration * stream.time_base * rate == len(frames)
    assert [n for n, frame in enumerate(frames) if frame.key_frame] == list(range(0, len(frames), round(rate)))
    assert data.index(b"moov") < data.index(b"mdat")
    assert not any(frame.rotation for frame in frames)
    return [number_on(frame.to_image(width=160, height=90, threads=1)) for frame in frames]
