"""`python -m paraphrase.background.child_process FOLDER`: renders or speaks one dialog. It needs no Django.

FOLDER holds task.json and the dialog's files, and receives the results.
"""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jobs.child_process import EventWriter, exit_with_stdin, reserve_stdout
from simulator.environment import require_extra, use_one_thread
from simulator.errors import SimulationError
from simulator.pose import FPS

TASK, SHOP_FILE, POSES_FILE, VIDEO_FILE, BOXES_FILE = "task.json", "shop.json", "poses.json", "video.mp4", "boxes.jsonl"


def main(folder: str) -> int:
    exit_with_stdin()
    use_one_thread()
    events = EventWriter(reserve_stdout())
    os.chdir(folder)
    task = json.loads(Path(TASK).read_bytes())
    try:
        step = _render if task["step"] == "render" else _speak
        events.send("done", **step(task, lambda share: events.progress(share, "")))
    except SimulationError as error:
        events.send("error", message=str(error))
    except OSError as error:
        events.send("error", message=f"A file could not be written on the server: {error.strerror or error}.")
    return 0


def _render(task: dict[str, Any], progress: Callable[[float], None]) -> dict[str, Any]:
    require_extra(video=True)
    from simulator.render.replay import render_walk

    video = Path(VIDEO_FILE) if task["video"] else None
    return {"frames": render_walk(Path(SHOP_FILE), Path(POSES_FILE), Path(BOXES_FILE), video, progress), "fps": FPS}


def _speak(task: dict[str, Any], progress: Callable[[float], None]) -> dict[str, Any]:
    if not (find_spec("av") and find_spec("numpy")):
        raise SimulationError(
            'Writing a video needs the speech or the simulate extra: pip install "/path/to/deixis[speech]"'
        )
    from simulator.speech.dubbing import CAPTIONS, VIDEO, dub
    from simulator.speech.timing import SpokenLine
    from simulator.speech.voices import choose_voices

    voices, note = choose_voices(task["language"], task["voices"])
    pictures = Path(VIDEO_FILE) if task["video"] else list(map(Path, task["stills"]))
    dubbing = dub([SpokenLine(**line) for line in task["lines"]], pictures, voices, Path(), progress)
    files = {"video": VIDEO, "captions": CAPTIONS}
    return {
        **asdict(dubbing.timeline),
        "fps": dubbing.fps,
        "seconds": dubbing.seconds,
        "voices": voices,
        "note": note,
        "files": files,
    }


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
