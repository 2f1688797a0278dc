from playwright.sync_api import expect

from testkit.polling import eventually
from tests.modeling.toy_dialogs import SIZE, STEP, toy_dialog, toy_release


def test_a_run_started_in_the_console_is_stepped_through_with_its_boxes_on_the_video(live, server, page):
    release = toy_release(live, 4)
    page.goto(server.sign_in_link())
    page.goto(f"{server.url}/console/projects/{live.project}/runs/")
    page.get_by_label("Recipe").select_option("last-mentioned")
    page.get_by_role("button", name="Start training").click()
    page.get_by_role("link", name="Step through the test dialogs").click(timeout=180_000)

    [row] = live.rows(release, "dialogs", ["test"])
    [asked], offered = row["turns"][0]["objects"], row["turns"][3]["objects"]
    place = list(toy_dialog(int(row["id"][1:]))[0]["products"]).index(asked)
    stage, box = page.locator(".stage video").bounding_box(), page.locator(".stage rect.true").bounding_box()
    assert abs((box["x"] + box["width"] / 2 - stage["x"]) / stage["width"] - (14 + 22 * place) / SIZE[0]) < 0.01

    page.keyboard.press("ArrowRight")
    page.get_by_role("button", name="Play the turn").click()
    stopped_at = "video => video.paused && !video.seeking && video.played.length && Math.floor(video.currentTime * 10)"
    assert eventually(lambda: page.locator("video").evaluate(stopped_at)) == 2 * STEP - 1

    page.get_by_text("I will take").click()
    expect(page.locator("#unseen")).to_contain_text("Out of view")
    page.get_by_role("button", name=f"{offered[0]} wrong").last.click()
    expect(page.locator(".stage text.predicted")).to_have_text(str(offered[0]))
    expect(page.locator(".stage text.both")).to_have_text(str(offered[1]))
