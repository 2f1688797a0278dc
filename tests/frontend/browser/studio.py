"""Driving and inspecting the paraphrase studio."""

import io
import random

import pytest
from PIL import Image
from playwright.sync_api import expect

from testkit import dialogs, files
from testkit.browser import choose_turn
from tests.support.videos import clip_of, numbered_picture


def expect_frame(page, frame):
    expect(page.locator(".studio-scene")).to_have_attribute("data-frame", str(frame))


def scene_screenshot(page):
    """Return the studio's picture as it is on the screen, without the boxes."""
    page.locator("[data-part=boxes]").evaluate("layer => layer.hidden = true")
    shot = page.locator(".picture").screenshot()
    page.locator("[data-part=boxes]").evaluate("layer => layer.hidden = false")
    return Image.open(io.BytesIO(shot)).convert("RGB")


def assert_boxed(page, object_id, box, size):
    """Check that an object's box is drawn within a pixel and a half of where it belongs."""
    whole = page.locator(".picture").bounding_box()
    drawn = page.locator(f".box[data-object='{object_id}']").bounding_box()
    across, down = whole["width"] / size[0], whole["height"] / size[1]
    assert across == pytest.approx(down, rel=0.01)
    found = [drawn["x"] - whole["x"], drawn["y"] - whole["y"], drawn["width"], drawn["height"]]
    assert found == pytest.approx(
        [box[0] * across, box[1] * down, max(box[2] * across, 6), max(box[3] * down, 6)], abs=1.5
    )


def write_turns(page, texts):
    """Type a text into each turn, from the first. The last Enter is left to the caller."""
    choose_turn(page, 0)
    for number, text in enumerate(texts):
        if number:
            page.keyboard.press("Enter")
        page.keyboard.insert_text(text)


def import_heavy_video(live):
    """Import a dialog whose video is light for two turns, and then weighs megabytes."""
    pictures = [numbered_picture(number, (640, 360)) for number in range(80)]
    for number, picture in enumerate(pictures[50:]):
        picture.paste(Image.frombytes("L", (640, 260), random.Random(number).randbytes(640 * 260)), (0, 100))
    dialog = dialogs.lines(dialogs.dialog("d1", 20, media={"video": "a.mp4"}))
    live.import_file("dialogs", dialog, files.zipped({"a.mp4": clip_of(pictures)}), text="template")
