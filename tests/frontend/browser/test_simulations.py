from playwright.sync_api import expect

from testkit.polling import eventually
from tests.simulations.domain_uploads import domain_zip, upload
from tests.simulator.pipeline.folders import SHORT_SEED


def test_a_simulation_ends_on_screen_and_a_chosen_turn_plays_its_stretch_and_stops(live, server, page):
    started = upload(live, domain_zip(), size="64x36", seed=SHORT_SEED)
    page.goto(server.sign_in_link())
    page.goto(f"{server.url}/console/projects/{live.project}/simulations/{started['id']}/")
    live.wait(started)
    dialog = live.api.get(f"simulations/{started['id']}/dialogs.jsonl")
    page.get_by_role("link", name=dialog["id"]).click()

    turns = dialog["turns"]
    expect(page.locator(".turn .text")).to_have_text([turn["text"] for turn in turns])
    expect(page.get_by_text("not followed")).to_have_count(sum(turn.get("followed") is False for turn in turns))
    shortest = min(turns[1:-1], key=lambda turn: turn["frames"][1] - turn["frames"][0])
    chosen, video = page.locator(".turn").nth(turns.index(shortest)), page.locator("video")
    chosen.click()
    stopped_at = "video => video.paused && !video.seeking && video.played.length && Math.floor(video.currentTime * 10)"
    assert eventually(lambda: video.evaluate(stopped_at)) == shortest["frames"][1]
    assert int(video.evaluate("video => video.played.start(0)") * 10) == shortest["frames"][0]
    expect(chosen).to_have_attribute("aria-current", "true")
