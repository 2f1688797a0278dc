import json

import pytest
from playwright.sync_api import expect, sync_playwright

from testkit import files
from testkit.browser import CHROMIUM_FLAGS, LAPTOP, chromium_program

expect.set_options(timeout=30_000)


# Not for the whole run: Playwright's event loop would make Django refuse the database in later tests.
@pytest.fixture(scope="package")
def browser():
    # The same engine without the browser's own windows, which cost more to open than most tests take.
    program = chromium_program("chromium-headless-shell")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)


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


@pytest.fixture
def responses(live):
    """An open response batch of three pictured utterances."""
    live.import_pictures(3)
    live.import_dialogue([(*row[:3], "", "") for row in files.dialogue(3, responses=1)])
    return live.batch("response")


@pytest.fixture
def page_without_storage(browser, tmp_path):
    """A profile whose settings refuse every site both cookies and storage. Only the whole browser has settings."""
    profile = tmp_path / "profile"
    (profile / "Default").mkdir(parents=True)
    settings = {"profile": {"cookie_controls_mode": 1, "default_content_setting_values": {"cookies": 2}}}
    (profile / "Default" / "Preferences").write_text(json.dumps(settings))
    options = {"executable_path": chromium_program(), "args": CHROMIUM_FLAGS, "viewport": LAPTOP}
    with browser.browser_type.launch_persistent_context(profile, **options) as context:
        yield context.new_page()
