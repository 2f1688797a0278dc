"""A page under WebDriver, with the mouse, the keyboard and checks that wait."""

import io
from contextlib import suppress

import pytest
from PIL import Image
from selenium.common import exceptions
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

# It only keeps a broken test from hanging.
LIMIT_SECONDS = 90
_FIND = """
    const [selector, text] = arguments;
    if (document.readyState !== "complete") return null;
    const isShown = (one) => one.getClientRects().length && getComputedStyle(one).visibility === "visible";
    const has = (one) => (one.matches("textarea, input") ? one.value : one.textContent).includes(text);
    return [...document.querySelectorAll(selector)].find((one) => isShown(one) && has(one));
"""
# Where the picture itself is, within the element that it is fitted into.
_PICTURE_BOX = """
    const [picture, box] = [arguments[0], arguments[0].getBoundingClientRect()];
    const size = [picture.naturalWidth ?? picture.videoWidth, picture.naturalHeight ?? picture.videoHeight];
    const [width, height] = size.map((side) => side * Math.min(box.width / size[0], box.height / size[1]));
    return width > 0 && [box.x + (box.width - width) / 2, box.y + (box.height - height) / 2, width, height];
"""


class Page:
    def __init__(self, driver):
        self.driver = driver

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def until(self, condition, wanted):
        """Return the condition's first true value. Asking fails while one page gives way to the next."""
        with suppress(exceptions.TimeoutException):
            wait = WebDriverWait(self.driver, LIMIT_SECONDS, 0.15, [exceptions.WebDriverException])
            return wait.until(lambda driver: condition())
        pytest.fail(
            f"{self.driver.current_url} never had {wanted}. It says:\n{self.evaluate('document.body.innerText')}"
        )

    def see(self, selector, text=""):
        """Wait for a visible element that has this text or value in it, and return it."""
        return self.until(lambda: self.driver.execute_script(_FIND, selector, text), f"{selector} {text!r}")

    def open(self, url):
        self.driver.get(url)
        self.until(lambda: self.evaluate("window.isWatched"), "the script that reports errors")

    def reload(self):
        self.evaluate("window.isOld = true")
        self.driver.refresh()
        self.until(lambda: self.evaluate("!window.isOld"), "a new document")

    def click(self, selector, text=""):
        element = self.see(selector, text)
        # WebKit's driver does not scroll to an element that a pane of the page has cut off.
        self.driver.execute_script("arguments[0].scrollIntoView({ block: 'center' })", element)
        element.click()

    def type(self, keys, holding=None):
        actions = ActionChains(self.driver)
        if holding:
            actions.key_down(holding).send_keys(keys).key_up(holding)
        else:
            actions.send_keys(keys)
        actions.perform()

    def picture_box(self, selector="#picture"):
        return self.until(lambda: self.driver.execute_script(_PICTURE_BOX, self.see(selector)), "its picture")

    def mark(self, start, end=None):
        """Click a point of the picture, or drag from it to another. Points are in fractions of its sides."""
        left, top, width, height = self.picture_box()
        actions = ActionChains(self.driver, duration=0)
        mouse = actions.w3c_actions.pointer_action
        mouse.move_to_location(round(left + start[0] * width), round(top + start[1] * height)).pointer_down()
        if end:
            mouse.move_to_location(round(left + end[0] * width), round(top + end[1] * height))
        mouse.pointer_up()
        actions.perform()

    def box_of(self, selector):
        """Return an element's x, y, width and height in the window."""
        script = "const { x, y, width, height } = arguments[0].getBoundingClientRect(); return [x, y, width, height]"
        return self.driver.execute_script(script, self.see(selector))

    def screenshot(self, box):
        x, y, width, height = box
        return (
            Image.open(io.BytesIO(self.driver.get_screenshot_as_png()))
            .convert("RGB")
            .crop((x, y, x + width, y + height))
        )
