import json

from testkit import files
from testkit.dialogs import lines


def shortest_simulated(folder):
    """A real simulated dialog with a guided walk and no video: its record, its file and its media."""
    from simulator.pipeline.writer import SimulationWriter
    from simulator.settings import SimulationSettings

    maker = SimulationWriter(SimulationSettings(domain="furniture", dialogs=12, seed=3, video=False))
    made = [json.loads(maker.make(index, folder, lambda share: None)) for index in range(12)]
    guided = (one for one in made if any("followed" in turn for turn in one["turns"]))
    record = min(guided, key=lambda one: one["turns"][-1]["frames"][1])
    media = {path: (folder / path).read_bytes() for path in (record["shop"], record["media"]["poses"])}
    return record, lines(record), files.zipped(media)
