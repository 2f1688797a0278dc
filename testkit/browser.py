"""Starting Chromium, and opening a worker's task page in it."""

import os
import shutil

import pytest
from playwright.sync_api import ViewportSize, expect

from testkit.polling import eventually

LAPTOP: ViewportSize = {"width": 1280, "height": 720}
PHONE: ViewportSize = {"width": 360, "height": 640}
CHROMIUM_FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def chromium_program(*preferred):
    """Return the path of an installed Chromium. Without one, skip the test, or fail it in CI."""
    found = map(shutil.which, [*preferred, "chromium", "chromium-browser", "google-chrome"])
    program = os.environ.get("DEIXIS_TEST_CHROMIUM") or next(filter(None, found), None)
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("install Chromium, or set DEIXIS_TEST_CHROMIUM")
    return program


def open_task(page, worker, batch, query=""):
    page.goto(f"{worker.link}batches/{batch}/{query}")
    expect(page.locator("textarea:focus")).to_be_visible()


def open_studio(page, worker, batch):
    open_task(page, worker, batch)
    expect(page.locator(".studio-scene")).to_have_attribute("data-state", "ready")


def wait_for_video(page):
    """Wait until the studio's video has wholly arrived."""
    arrived = "performance.getEntriesByType('resource').some(({ name }) => name.endsWith('/files/video'))"
    eventually(lambda: page.evaluate(arrived), 120)


def throttle(page, latency_ms=0):
    """Return a function that sets the page's downloads to so many bytes a second. None is no limit.

    A change of speed lets through whatever is under way.
    """
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")

    def set_speed(speed):
        line = {"offline": False, "latency": latency_ms, "downloadThroughput": speed or 1e9, "uploadThroughput": -1}
        session.send("Network.emulateNetworkConditions", line)

    return set_speed


def turn(page, number):
    """Return the locator of one turn in the paraphrase studio."""
    return page.locator(".turns > .turn").nth(number)


def choose_turn(page, number):
    turn(page, number).locator(".speaker").click()
