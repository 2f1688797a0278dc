"""Puts a guided walk into each real dialog where its scene changes, and records why any is left out."""

import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from formats.simmc.dialogs import read_dialogs
from formats.simmc.scenes import SCENE_SUFFIX
from simulator.dialogs.generator import SimulatedDialog
from simulator.dialogs.shop_context import ShopContext
from simulator.dialogs.state import DialogState
from simulator.dialogs.walking_instructions import guide_user
from simulator.domains.domain import Domain, ProductType
from simulator.domains.loading import load_domain
from simulator.navigation.floor_grid import NoRoute
from simulator.navigation.moves import MIN_TURN
from simulator.output import dialog_line, write_file
from simulator.pipeline.parallel import fill_folder
from simulator.pipeline.writer import Progress, VideoRecorder, fingerprint, write_dialog
from simulator.pose import Pose
from simulator.settings import DEFAULT_SIZE
from simulator.shop import Shop
from simulator.simmc_extension.scene_files import SceneFolder, Skipped, Snapshot, read_catalogues, read_file
from simulator.simmc_extension.shop_rebuilding import rebuild_shop

Dialog = Mapping[str, Any]

# Real aisles are too tight for the usual half metre.
_CELL = 0.3
_built_in_domain = cache(load_domain)

SKIPPED = "skipped.jsonl"
ONE_SCENE = "one scene"

_LONGEST_ID = 100


class Skip(NamedTuple):
    id: str
    kind: str
    cause: str


class Extension:
    """One file's dialogs. Creating it reads the files and chooses the dialogs, and writes nothing."""

    def __init__(self, dialogs: Path, scenes: Path, catalogues: Sequence[Path], limit: int | None = None) -> None:
        found = read_file(dialogs, read_dialogs)
        self.scenes, self.catalogue = SceneFolder(scenes), read_catalogues(catalogues)
        self._source, self._catalogues = dialogs, catalogues
        self.dialogs: list[Dialog] = []
        self.skips = [Skip(problem.id, "dialog unreadable", problem.cause) for problem in found.problems]
        for dialog in found.dialogs:
            if len(self.dialogs) == limit:
                break
            try:
                self._check(dialog)
                self.dialogs.append(dialog)
            except Skipped as why:
                self.skips.append(Skip(dialog["id"], why.kind, why.cause))

    def write(self, folder: Path, seed: int, video: bool, processes: int, progress: Progress) -> int:
        """Fill the folder and return how many dialogs it holds. Those that fail join `skips`."""
        with TemporaryDirectory() as name:
            new_writer = partial(_ExtensionWriter, self, seed, video, Path(name))
            manifest = fill_folder(folder, self._settings(seed, video), new_writer, processes, progress)
            notes = sorted(Path(name).iterdir(), key=lambda path: int(path.name))
            self.skips += [Skip(*json.loads(path.read_bytes())) for path in notes]
        write_file(folder / SKIPPED, b"".join(dialog_line(skip._asdict()) for skip in self.skips))
        return int(manifest["statistics"]["dialogs"])

    def _check(self, dialog: Dialog) -> None:
        name = dialog["id"]
        if not has_two_scenes(dialog):
            raise Skipped(ONE_SCENE, "It has no second scene.")
        if name.startswith(".") or "/" in name or "\\" in name or len(name.encode()) > _LONGEST_ID:
            raise Skipped(
                "dialog unreadable", "Its id cannot name a file: it is too long, or has a slash or a first dot."
            )
        for snapshot in dialog_snapshots(dialog, self.scenes).values():
            for one in snapshot.objects:
                if one.prefab not in self.catalogue:
                    raise Skipped("product missing", f"No catalogue has {one.prefab}, which is in {snapshot.name}.")

    def _settings(self, seed: int, video: bool) -> dict[str, Any]:
        return {
            "domain": "simmc",
            "source": self._source.name,
            "catalogue": ", ".join(sorted(path.name for path in self._catalogues)),
            "dialogs": len(self.dialogs),
            "seed": seed,
            "dialogs_per_flow": 1,
            "video": video,
            "size": DEFAULT_SIZE if video else None,
            "renderer": "auto" if video else None,
            "fingerprint": fingerprint([self._source, *self._catalogues, *self.scenes.files]),
        }


@dataclass
class _ExtensionWriter:
    extension: Extension
    seed: int
    video: bool
    # Where a process leaves word of each dialog that it skips.
    notes: Path

    def __post_init__(self) -> None:
        self._recorder = VideoRecorder()
        self.renderers = self._recorder.renderers

    def make(self, index: int, folder: Path, progress: Progress) -> bytes:
        dialog = self.extension.dialogs[index]
        try:
            extended = extend_dialog(dialog, self.extension.scenes, self.extension.catalogue, self.seed)
        except Skipped as why:
            (self.notes / str(index)).write_text(json.dumps([dialog["id"], why.kind, why.cause]))
            return b""
        recorder = self._recorder if self.video else None
        return dialog_line(write_dialog(folder, extended, recorder, progress))


def has_two_scenes(dialog: Dialog) -> bool:
    return len(set((dialog["simmc"].get("scene_ids") or {}).values())) > 1


def dialog_snapshots(dialog: Dialog, scenes: SceneFolder) -> dict[str, Snapshot]:
    """Return the scenes that the dialog has turns in, by its names for them."""
    names = list(dict.fromkeys(turn["scene"] for turn in dialog["turns"]))
    if None in names:
        raise Skipped("no first scene", "scene_ids gives no scene for its first turn.")
    if len(names) < 2:
        raise Skipped("no turn in the second scene", "Its second scene starts after its last turn.")
    snapshots = dict(zip(names, scenes.snapshots(names), strict=True))
    # A twin that stands in for a missing scene has numbers of its own, so it cannot say what a turn refers to.
    exact = [name for name in names if snapshots[name].name == name]
    known = {one.index for name in exact for one in snapshots[name].objects}
    if unknown := [one for turn in dialog["turns"] for one in turn["objects"] if one not in known]:
        if twinned := [name for name in names if name not in exact]:
            cause = f"There is no {twinned[0]}{SCENE_SUFFIX}, and its twin cannot say which is object {unknown[0]}."
            raise Skipped("scene missing", cause)
        raise Skipped("object missing", f"It mentions object {unknown[0]}, which is not in {' or '.join(names)}.")
    return snapshots


def extend_dialog(
    dialog: Dialog, scenes: SceneFolder, catalogue: Mapping[str, Mapping[str, Any]], seed: int
) -> SimulatedDialog:
    snapshots = dialog_snapshots(dialog, scenes)
    rebuilt = rebuild_shop(list(snapshots.values()), catalogue)
    shop = rebuilt.shop
    state = DialogState(ShopContext(shop, _domain(shop), _CELL), random.Random(f"{seed}/{dialog['id']}"), shop.entrance)
    for scene, stretch in groupby(dialog["turns"], key=lambda turn: turn["scene"]):
        turns = list(stretch)
        if state.turns:
            _add_walk(state, rebuilt.viewpoints[snapshots[scene].name], turns)
        for turn in turns:
            state.add_turn({**turn, "goal": "UNKNOWN", "mentions": [], "facts": []})
    made = {"nouns": state.context.domain.nouns, "turns": state.turns, "walks": state.walks}
    record = {**dialog, "domain": dialog["domain"] or shop.domain, **made}
    return SimulatedDialog(record, shop, state.poses)


def _add_walk(state: DialogState, destination: Pose, coming: Sequence[Dialog]) -> None:
    """Lead to the first object of the coming turns that is new to the dialog and clear from the destination."""
    # The last instruction may leave the user facing a little to either side.
    headings = (destination._replace(yaw=destination.yaw + turn) for turn in (0, -MIN_TURN, MIN_TURN))
    clear = set.intersection(*(set(state.context.view(pose).clear) for pose in headings))
    candidates = clear - set(state.discussed())
    target = next((one for turn in coming for one in turn["objects"] if one in candidates), None)
    try:
        guide_user(state, destination, target)
    except NoRoute as error:
        raise Skipped("no route", str(error)) from error


def _domain(shop: Shop) -> Domain:
    """Return the built-in domain, with any type that it lacks called by its own name."""
    domain = _built_in_domain(shop.domain)
    own = {one.type: ProductType(one.type, one.type, "", frozenset(), frozenset()) for one in shop.products.values()}
    return replace(domain, types=own | domain.types)
