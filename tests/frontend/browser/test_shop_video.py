import base64

import numpy as np
import pytest

from simulator.render.camera import Camera
from simulator.render.video import write_video
from tests.simulator.render.shops import CARDS, TURNING


def test_a_browser_seeks_to_a_frame_and_shows_its_colours(page, tmp_path):
    camera, video = Camera(CARDS, (320, 180), "software"), tmp_path / "walk.mp4"
    write_video(camera, TURNING, video)
    shown = page.evaluate(
        """async data => {
            const video = Object.assign(document.createElement("video"), {src: "data:video/mp4;base64," + data});
            await new Promise((done, fail) => Object.assign(video, {onloadeddata: done, onerror: fail}));
            await new Promise(done => Object.assign(video, {onseeked: done, currentTime: 1.75}));
            const pen = new OffscreenCanvas(320, 180).getContext("2d");
            // On a busy machine the frame can arrive after the event, and nothing is drawn until then.
            while (!pen.getImageData(0, 90, 1, 1).data[3]) {
                await new Promise(done => setTimeout(done, 50));
                pen.drawImage(video, 0, 0);
            }
            return pen.getImageData(0, 90, 320, 1).data.join();
        }""",
        base64.b64encode(video.read_bytes()).decode(),
    )
    row, drawn = np.array(shown.split(","), int).reshape(320, 4)[:, :3], camera.picture(TURNING[17])[90]
    for x, _, width, _ in camera.boxes(TURNING[17]).values():
        assert row[x + width // 2] == pytest.approx(drawn[x + width // 2], abs=10)
    assert np.abs(row - drawn).mean() < np.abs(row - camera.picture(TURNING[16])[90]).mean()
