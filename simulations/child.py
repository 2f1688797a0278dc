"""`python -m simulations.child FOLDER`: one step of a simulation, in a process of its own. It needs no Django.

FOLDER holds task.json and the uploads, and receives output/.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from jobs.child_process import EventWriter, exit_with_stdin, reserve_stdout
from simulator.environment import require_extra, use_one_thread
from simulator.errors import SimulationError
from simulator.output import write_manifest
from simulator.settings import SimulationSettings

TASK, LINES, OUTPUT = "task.json", "lines.jsonl", "output"


def main(folder: str) -> int:
    exit_with_stdin()
    use_one_thread()
    events = EventWriter(reserve_stdout())
    # The uploads then have the names that their owner knows them by.
    os.chdir(folder)
    try:
        events.send("done", **_run_task(json.loads(Path(TASK).read_bytes()), events))
    except SimulationError as error:
        events.send("error", message=str(error))
    except OSError as error:
        events.send("error", message=f"A file could not be written on the server: {error.strerror or error}.")
    return 0


def _run_task(task: dict[str, Any], events: EventWriter) -> dict[str, Any]:
    settings = SimulationSettings(**task["settings"])
    require_extra(settings.video)
    from simulator.pipeline.writer import SimulationWriter

    writer = SimulationWriter(settings)
    recorded = writer.recorded_settings()
    if task["step"] == "check":
        # Faults in the agendas and templates show only when they are used.
        writer.generator.dialog(0)
        return {"fingerprint": recorded["fingerprint"]}
    if task["fingerprint"] != recorded["fingerprint"]:
        raise SimulationError(
            "This machine's version of Deixis is not the one that began the simulation, so its dialogs could differ. "
            "Give every machine that version and resume, or start a new simulation."
        )
    if task["step"] == "manifest":
        return {"manifest": write_manifest(Path(OUTPUT), recorded, task["renderers"])}
    with Path(LINES).open("wb") as lines:
        for number in range(task["count"]):

            def report(drawn: float, made: int = number) -> None:
                events.progress((made + drawn) / task["count"], "")

            report(0)
            lines.write(writer.make(task["first"] + number, Path(OUTPUT), report))
    return {"renderers": sorted(writer.renderers)}


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
