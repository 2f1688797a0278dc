"""A process that simulates the demo's dialogs into a folder, shortest first. Only the first gets its video here."""

import json
import sys
from pathlib import Path

from formats.dialogs import last_frame
from simulator.environment import use_one_thread
from simulator.output import DIALOGS, dialog_line
from simulator.settings import SimulationSettings

SIMULATED, KEPT = 30, 8


def main(folder: Path) -> None:
    use_one_thread()
    from simulator.pipeline.writer import SimulationWriter
    from simulator.render.replay import render_walk

    writer = SimulationWriter(SimulationSettings(domain="fashion", dialogs=SIMULATED, seed=1, video=False))
    dialogs = [json.loads(writer.make(index, folder, lambda share: None)) for index in range(SIMULATED)]
    guided = [dialog for dialog in dialogs if any("followed" in turn for turn in dialog["turns"])]
    first, *others = sorted(guided, key=last_frame)[:KEPT]
    media = first["media"]
    media |= {"video": "first.mp4", "boxes": "first.boxes.jsonl"}
    render_walk(folder / first["shop"], folder / media["poses"], folder / media["boxes"], folder / media["video"])
    (folder / DIALOGS).write_bytes(b"".join(map(dialog_line, [first, *others])))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
