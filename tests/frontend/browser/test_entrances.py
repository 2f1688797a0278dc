import re

from playwright.sync_api import expect


def write(page, text):
    expect(page.locator("textarea:focus")).to_be_visible()
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def test_a_framed_link_works_in_place_and_in_a_new_window_and_keeps_its_code(live, server, page):
    """Rows 14 and 26. To a browser, localhost and 127.0.0.1 are two sites, so the frame gets no cookie."""
    body = {"batch": live.batch(pictures=2), "kind": "links", "answers_per_visit": 1}
    entrance = live.api.post("entrances/", body)["id"]
    file = live.api.post("link-files/", {"entrance": entrance, "count": 2})["id"]
    links = re.findall(r"http\S+", live.api.request("GET", f"link-files/{file}/download/").text)

    def open_marketplace(link):
        # Any page of the other site will do that has no content security policy.
        page.goto(f"http://localhost:{server.port}/static/frontend/base.css")
        page.set_content(f'<iframe src="{link}" width="1000" height="650"></iframe>')
        return page.frame_locator("iframe")

    frame = open_marketplace(links[0])
    frame.get_by_role("button", name="Start").click()
    frame.locator("textarea").fill("Look at that, in a frame.")
    frame.locator("#submit").click()
    code = frame.locator("#code").inner_text()
    assert page.context.cookies() == []
    expect(open_marketplace(links[0]).locator("#code")).to_have_text(code)

    with page.expect_popup() as opened:
        open_marketplace(links[1]).get_by_role("link", name="Open in a new window").click()
    window = opened.value
    window.get_by_role("button", name="Start").click()
    write(window, "Look at that, in a window.")
    second_code = window.locator("#code").inner_text()
    window.close()
    page.goto(links[1])
    expect(page.locator("#code")).to_have_text(second_code)
    page.get_by_role("button", name="Copy the code").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert code != second_code and len(live.answers()) == 2


def test_a_second_link_in_another_tab_waits_its_turn_and_counts_from_zero(live, page):
    body = {"batch": live.batch(pictures=4), "kind": "links", "answers_per_visit": 1}
    file = live.api.post("link-files/", {"entrance": live.api.post("entrances/", body)["id"], "count": 2})["id"]
    links = re.findall(r"http\S+", live.api.request("GET", f"link-files/{file}/download/").text)
    other = page.context.new_page()
    for tab, link in zip((page, other), links, strict=True):
        tab.goto(link)
    page.get_by_role("button", name="Start").click()
    expect(page.locator("textarea")).to_be_visible()
    other.get_by_role("button", name="Start").click()
    expect(other.get_by_role("heading")).to_contain_text("You have not finished")

    write(page, "Look at that, in the first tab.")
    first_code = page.locator("#code").inner_text()
    other.goto(links[1])
    other.get_by_role("button", name="Start").click()
    expect(other.locator("#terms")).to_contain_text("0 of 1 to finish")
    write(other, "Look at that, in the second tab.")
    assert other.locator("#code").inner_text() != first_code
    page.reload()
    expect(page.locator("#code")).to_have_text(first_code)
