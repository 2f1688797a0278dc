"""Starting Chromium, and opening a worker's task page in it."""

import os
import shutil

import pytest
from playwright.sync_api import ViewportSize, expect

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


def turn(page, number):
    """Return the locator of one turn in the paraphrase studio."""
    return page.locator(".turns > .turn").nth(number)


def choose_turn(page, number):
    turn(page, number).locator(".speaker").click()
