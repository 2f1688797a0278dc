import av
import numpy as np
import pytest

from simulator.errors import SimulationError
from simulator.render.camera import Camera
from simulator.render.video import write_video
from tests.simulator.render.shops import CARDS, TURNING, shop_of

pytestmark = pytest.mark.renderer


@pytest.fixture(scope="module")
def camera():
    with Camera(CARDS, (320, 180), "software") as camera:
        yield camera


@pytest.fixture(scope="module")
def video(camera, tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "walk.mp4"
    write_video(camera, TURNING, path)
    return path


def test_it_is_h264_that_starts_at_once_and_seeks_well(video):
    with av.open(video) as file:
        codec = file.streams.video[0].codec_context
        frames = list(file.decode())
        assert (codec.name, codec.pix_fmt, codec.has_b_frames) == ("h264", "yuv420p", False)
        assert file.duration / av.time_base == pytest.approx(2.3)
    assert [frame.time for frame in frames] == pytest.approx([n / 10 for n in range(23)])
    assert [n for n, frame in enumerate(frames) if frame.key_frame] == [0, 10, 20]
    assert video.read_bytes().index(b"moov") < video.read_bytes().index(b"mdat")


def test_each_frame_is_the_picture_of_its_own_pose(camera, video):
    with av.open(video) as file:
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in file.decode()], int)
    for index in (0, 9, 22):
        assert np.abs(frames - camera.picture(TURNING[index])).mean(axis=(1, 2, 3)).argmin() == index


def test_a_stopped_video_leaves_the_old_file_and_no_other(camera, tmp_path):
    path, seen = tmp_path / "walk.mp4", []
    path.write_text("old")

    def stop_at_the_third(index):
        seen.append(index)
        if index == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_video(camera, TURNING, path, stop_at_the_third)
    assert (seen, list(tmp_path.iterdir()), path.read_text()) == ([0, 1, 2], [path], "old")


def test_what_cannot_be_a_video_is_named(camera, video, tmp_path):
    with pytest.raises(SimulationError, match="no frames"):
        write_video(camera, [], tmp_path / "walk.mp4")
    with pytest.raises(SimulationError, match="even width and height, not 33×18"):
        write_video(Camera(shop_of(), (33, 18)), TURNING, tmp_path / "walk.mp4")
    with pytest.raises(SimulationError, match="could not be written"):
        write_video(camera, TURNING, video / "walk.mp4")
