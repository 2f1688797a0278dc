"""Driving the console."""

from playwright.sync_api import expect


def click(page, *names):
    """Press the first button or link of each name, in turn."""
    for name in names:
        page.get_by_role("button", name=name, exact=True).or_(
            page.get_by_role("link", name=name, exact=True)
        ).first.click()


def fill(page, values):
    """Set fields by their labels."""
    for label, value in values.items():
        field = page.get_by_label(label, exact=True)
        if value is True:
            field.check()
        elif field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(label=value)
        else:
            field.fill(str(value))


def keep_refreshing(page):
    """Make the pages that are opened next refresh themselves, as they do while a job runs."""
    page.add_init_script("document.addEventListener('readystatechange', () => (document.body.dataset.live = ''))")


def wait_for_a_refresh(page):
    # A reply has been shown by the time of the next request.
    for _ in range(2):
        page.wait_for_event("request", lambda request: request.url == page.url)


def open_batch(page, kind, settings):
    """Create and open a batch in the console, and return its id."""
    click(page, "Batches", f"New {kind} batch")
    fill(page, settings)
    click(page, "Create draft", "Open")
    expect(page.locator("h1 .badge").first).to_have_text("open")
    return int(page.url.split("/")[-2])


def press_in_queue(page, *keys):
    """Press these keys in the review queue, and wait until it is idle again."""
    expect(page.locator("#queue")).to_have_attribute("aria-busy", "false")
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#queue")).to_have_attribute("aria-busy", "false")
