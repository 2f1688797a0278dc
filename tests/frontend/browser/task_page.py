"""Driving and inspecting the worker's page."""

import io

from PIL import Image
from playwright.sync_api import expect


def answer_by_keyboard(page, *texts):
    """Type each text and press Enter, then wait for the page to move on."""
    done = int("".join(filter(str.isdigit, page.locator("#tally").inner_text().partition("·")[0])))
    for text in texts:
        page.keyboard.insert_text(text)
        page.keyboard.press("Enter")
    expect(page.locator("#tally")).to_contain_text(f"{done + 1} done")
    expect(page.locator("#task")).to_have_attribute("aria-busy", "false")


class Screen:
    """A screenshot, addressed by fractions of the picture as it is displayed."""

    def __init__(self, page, picture="#picture"):
        box = page.locator(picture).bounding_box()
        self.natural_size = tuple(page.locator(picture).evaluate("img => [img.naturalWidth, img.naturalHeight]"))
        scale = min(box["width"] / self.natural_size[0], box["height"] / self.natural_size[1])
        self.width, self.height = (side * scale for side in self.natural_size)
        self.left = box["x"] + (box["width"] - self.width) / 2
        self.top = box["y"] + (box["height"] - self.height) / 2
        self.image = Image.open(io.BytesIO(page.screenshot())).convert("RGB")

    def colour_at(self, point, dx=0, dy=0):
        return self.image.getpixel((self.left + point[0] * self.width + dx, self.top + point[1] * self.height + dy))

    def is_red(self, point, dx=0, dy=0):
        red, green, blue = self.colour_at(point, dx, dy)
        return red > 235 and green < 70 and blue < 70

    def has_square_on(self, point, reach=3):
        """Return whether a square marks the point: yellow to its corners, inside a dark outline's corners."""
        corners = [(-1, -1), (-1, 1), (1, -1), (1, 1)]

        def has_corner(dx, dy):
            return any(max(self.colour_at(point, dx * far, dy * far)) < 60 for far in (reach + 2, reach + 3))

        is_yellow = all(self.colour_at(point, dx * reach, dy * reach) == (255, 212, 0) for dx, dy in corners)
        return is_yellow and any(has_corner(dx, dy) for dx, dy in corners)

    def has_dot_on(self, point):
        # Red this far out on every side, which a dot more than about two pixels off would not be.
        return all(self.is_red(point, dx, dy) for dx, dy in [(0, 0), (4, 0), (-4, 0), (0, 4), (0, -4)])
