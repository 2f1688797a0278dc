"""How soon the first turn's scene is on the screen on a slow line: python -m benchmarks.studio_first_turn

The first run renders the video, and keeps it in .cache/benchmarks.
"""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmarks.studio_scene import simulated_lab
from benchmarks.tables import table_header, yes_or_no
from testkit.browser import CHROMIUM_FLAGS, LAPTOP, chromium_program, throttle, wait_for_video
from testkit.server import Server

BUDGET_SECONDS, MEGABITS, LATENCY_MS = 2, 5, 40
# The first seed whose dialog lasts two minutes and opens with a walk, which is the slowest kind of turn to fetch.
SEED = 20
SIMULATION = Path(__file__).parents[1] / ".cache" / "benchmarks" / f"studio-{SEED}"

# Seconds from the start of the navigation until one of these frames is up, and until a later one than the first is.
_WATCH = """([first, last]) => {
    const until = (from) => new Promise(function look(resolve) {
        const { state, frame } = document.querySelector(".studio-scene")?.dataset ?? {};
        const video = document.querySelector("video");
        const isUp = state === "ready" && from <= frame && frame <= last && !video.seeking && video.readyState > 1;
        isUp ? resolve(performance.now() / 1000) : requestAnimationFrame(() => look(resolve));
    });
    window.times = Promise.all([until(first), until(Math.min(first + 1, last))]);
}"""
_VIDEO = "performance.getEntriesByType('resource').find(({ name }) => name.endsWith('/files/video')).toJSON()"


def measure(browser: Browser, url: str, frames: list[int]) -> tuple[float, float, float, float]:
    """Return the video's megabytes, and the seconds until it is whole, the first turn moves, and that turn shows."""
    with browser.new_context(viewport=LAPTOP) as context:
        page = context.new_page()
        throttle(page, LATENCY_MS)(MEGABITS * 1e6 / 8)
        page.add_init_script(f"({_WATCH})({frames})")
        page.goto(url)
        shown, moving = page.evaluate("window.times")
        wait_for_video(page)
        video = page.evaluate(_VIDEO)
    return video["encodedBodySize"] / 1e6, video["responseEnd"] / 1000, moving, shown


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch)) as server, sync_playwright() as playwright:
        assert server.token
        lab = simulated_lab(server.start(), SIMULATION, 1, SEED)
        batch, worker = lab.batch("paraphrase"), lab.worker()
        browser = playwright.chromium.launch(
            executable_path=chromium_program("chromium-headless-shell"), args=CHROMIUM_FLAGS
        )
        print(table_header("Video, s", "Video, MB", "Whole video, s", "Walk plays, s", "First turn shows, s"))
        item = worker.claim(batch)["item"]
        first, scene, slowest = item["turns"][0], item["scene"], 0.0
        frames = first["frames"] if first["phase"] == "active" else [first["key_frame"]] * 2
        for _ in range(3):
            figures = measure(browser, f"{worker.link}batches/{batch}/", frames)
            print(f"| {scene['frames'] / scene['fps']:.0f} |", *(f"{one:.2f} |" for one in figures), flush=True)
            slowest = max(slowest, figures[-1])
    print(f"\nEvery first turn within {BUDGET_SECONDS} s: {yes_or_no(slowest <= BUDGET_SECONDS)}")
    return int(slowest > BUDGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
