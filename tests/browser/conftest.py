import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.pages import LAPTOP

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]

expect.set_options(timeout=30_000)


# Not for the whole run: Playwright's event loop would make Django refuse the database in later tests.
@pytest.fixture(scope="module")
def browser():
    found = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    program = os.environ.get("DEIXIS_TEST_CHROMIUM") or next(filter(None, found), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Chromium, or set DEIXIS_TEST_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    """A fresh profile. A script error or a breach of the content security policy fails the test."""
    faults = []
    context = browser.new_context(viewport=LAPTOP)
    context.on("weberror", lambda error: faults.append(str(error.error)))
    context.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield context.new_page()
    context.close()
    assert faults == []
