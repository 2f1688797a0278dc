"""How soon a turn's scene is on the screen after a click on the turn: python -m benchmarks.studio_scene

With DEIXIS_SAMPLES set, real SIMMC dialogs are measured too.
"""

import json
import os
import random
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from playwright.sync_api import Page, sync_playwright

from benchmarks.simulator_speed import simulate
from benchmarks.tables import table_header, yes_or_no
from testkit.browser import CHROMIUM_FLAGS, LAPTOP, choose_turn, chromium_program, open_studio, wait_for_video
from testkit.dialogs import real_simmc
from testkit.lab import Lab
from testkit.polling import eventually
from testkit.server import Server

BUDGET_MS, DIALOGS, CLICKS = 200, 3, 50

# From the press until the browser has put up one of these frames, and has painted once more for the boxes.
_WATCH = """([first, last]) => {
    const [scene, video] = [document.querySelector(".studio-scene"), () => document.querySelector("video")];
    window.waited = new Promise((resolve) => addEventListener("pointerdown", ({ timeStamp }) => {
        const isRight = () => first <= scene.dataset.frame && scene.dataset.frame <= last;
        const done = () => requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
        const isVideo = scene.dataset.pictures === "video";
        const next = (action) => (isVideo ? video().requestVideoFrameCallback(action) : requestAnimationFrame(action));
        const look = () => queueMicrotask(() => (isRight() ? done() : next(look)));
        next(look);
        // The first turn beyond the part that the page began with gets a new element.
        scene.addEventListener("loadedmetadata", () => next(look), { capture: true, once: true });
    }, { once: true }));
}"""


def measure_waits(page: Page, lab: Lab) -> list[float]:
    batch, worker, rng, waits = lab.batch("paraphrase"), lab.worker(), random.Random(0), []
    for _ in range(DIALOGS):
        open_studio(page, worker, batch)
        claimed = worker.claim(batch)
        turns = claimed["item"]["turns"]
        if claimed["item"]["scene"]["pictures"] == "video":
            wait_for_video(page)
        current = 0
        for _ in range(CLICKS):
            # Only to a turn with another picture: the same one costs nothing.
            current = rng.choice([at for at, turn in enumerate(turns) if turn["frames"] != turns[current]["frames"]])
            turn = turns[current]
            page.evaluate(_WATCH, turn["frames"] if turn["phase"] == "active" else [turn["key_frame"]] * 2)
            choose_turn(page, current)
            waits.append(page.evaluate("window.waited"))
        worker.skip(claimed["lease"])
    return waits


def simulated_lab(server: Server, folder: Path, dialogs: int = DIALOGS, seed: int = 1) -> Lab:
    simulate(folder, "fashion", dialogs, seed)
    lab = Lab(server.admin)
    media = Path(shutil.make_archive(str(folder), "zip", folder)).read_bytes()
    lab.import_file("dialogs", (folder / "dialogs.jsonl").read_bytes(), media)
    eventually(lambda: all(job["finished_at"] for job in lab.api.get("jobs/")["results"]), 600)
    return lab


def simmc_lab(server: Server, folder: Path) -> Lab:
    document, media = real_simmc(folder)

    def has_two_scenes(entry: dict[str, Any]) -> bool:
        return 0 < max(map(int, entry["scene_ids"])) < len(entry["dialogue"])

    document["dialogue_data"] = list(filter(has_two_scenes, document["dialogue_data"]))[:DIALOGS]
    lab = Lab(server.admin)
    lab.import_file("simmc", json.dumps(document).encode(), media)
    return lab


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch)) as server, sync_playwright() as playwright:
        assert server.token
        labs = {"Simulated, video": simulated_lab(server.start(), Path(scratch, "simulated"))}
        if samples := os.environ.get("DEIXIS_SAMPLES"):
            labs["SIMMC, drawn stills"] = simmc_lab(server, Path(samples, "simmc2"))
        browser = playwright.chromium.launch(
            executable_path=chromium_program("chromium-headless-shell"), args=CHROMIUM_FLAGS
        )
        print(
            table_header("Dialogs", "Clicks", "Median, ms", "95th percentile", "Slowest", f"Slowest ÷ {BUDGET_MS} ms")
        )
        slowest = 0.0
        for name, lab in labs.items():
            waits = measure_waits(browser.new_page(viewport=LAPTOP), lab)
            figures = statistics.median(waits), statistics.quantiles(waits, n=20)[-1], max(waits)
            print(f"| {name} | {len(waits)} |", *(f"{one:.0f} |" for one in figures), f"{max(waits) / BUDGET_MS:.2f} |")
            slowest = max(slowest, *waits)
    print(f"\nEvery scene within {BUDGET_MS} ms: {yes_or_no(slowest <= BUDGET_MS)}")
    return int(slowest > BUDGET_MS)


if __name__ == "__main__":
    sys.exit(main())
