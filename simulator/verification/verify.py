"""Runs every check on a simulation's folder, a shop at a time."""

import json
import math
import multiprocessing
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from simulator.errors import SimulationError, report_os_errors
from simulator.pose import FPS, Pose
from simulator.render.camera import Camera
from simulator.shop import read_shop
from simulator.verification import text_checks
from simulator.verification.dialog_under_test import DialogUnderTest, Json
from simulator.verification.frame_checks import check_frames, check_motion, check_video
from simulator.verification.product_checks import check_agenda, check_attributes, check_search, check_stated_slots
from simulator.verification.reference_checks import check_mentions, check_places
from simulator.verification.rendered_views import RenderedViews
from simulator.verification.report import VerificationReport
from simulator.verification.walk_checks import check_instruction, check_phases, check_walk

MAX_DIALOGS_PER_FLOW = 5
# Few enough to share one shop among processes, and to bound its cache of views.
DIALOGS_PER_TASK = 30

# A shop's file, and where its dialogs' lines start.
Task = tuple[str, list[int]]

MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)

_TURN_CHECKS = (
    text_checks.check_template,
    text_checks.check_spans,
    text_checks.check_objects,
    text_checks.check_wording,
    text_checks.check_unlabelled,
    check_attributes,
    check_stated_slots,
    check_mentions,
    check_places,
    check_search,
    check_instruction,
)


def verify(
    folder: Path, processes: int = 1, on_progress: Callable[[int, int], object] | None = None
) -> VerificationReport:
    """Check the folder. `on_progress` is told how many dialogs are done, and of how many."""
    report = VerificationReport()
    tasks = _group_by_shop(folder / "dialogs.jsonl", report)
    total = sum(len(offsets) for _, offsets in tasks)
    for part in _run(partial(_check_shop, folder), tasks, min(processes, len(tasks))):
        report.add(part)
        if on_progress:
            on_progress(report.dialogs, total)
    report.violations.sort(key=lambda one: (one.dialog, -1 if one.turn is None else one.turn))
    return report


def _run(
    check: Callable[[Task], VerificationReport], tasks: list[Task], processes: int
) -> Iterator[VerificationReport]:
    if processes <= 1:
        yield from map(check, tasks)
        return
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        try:
            yield from pool.map(check, tasks)
        except BrokenProcessPool as error:
            raise SimulationError("A process was killed, perhaps for want of memory. Try fewer processes.") from error


def _group_by_shop(path: Path, report: VerificationReport) -> list[Task]:
    """Check what holds between dialogs, and group them by shop."""
    by_shop: defaultdict[str, list[int]] = defaultdict(list)
    flows = _FlowChecker(report)
    for number, offset, line in _lines(path):
        try:
            dialog = json.loads(line)
            if not all(isinstance(text, str) for text in (dialog["id"], dialog["shop"], dialog["media"]["poses"])):
                raise TypeError("its id, shop and poses must be text")
            flows.check(dialog)
        except MALFORMED as error:
            report.expect(
                f"line {number}", None, "files", False, f"it is no simulated dialog: {_describe_error(error)}"
            )
        else:
            by_shop[dialog["shop"]].append(offset)
    if not by_shop and not report.violations:
        raise SimulationError(f"{path} holds no dialogs.")
    return [
        (shop, offsets[start : start + DIALOGS_PER_TASK])
        for shop, offsets in by_shop.items()
        for start in range(0, len(offsets), DIALOGS_PER_TASK)
    ]


def _lines(path: Path) -> Iterator[tuple[int, int, bytes]]:
    offset = 0
    with report_os_errors(path), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                yield number, offset, line
            offset += len(line)


class _FlowChecker:
    def __init__(self, report: VerificationReport) -> None:
        self.report = report
        self.ids: set[str] = set()
        self.sizes: Counter[str] = Counter()
        self.visits: dict[str, tuple[object, ...]] = {}
        self.names: dict[tuple[object, ...], str] = {}

    def check(self, dialog: Json) -> None:
        expect = partial(self.report.expect, dialog["id"], None)
        flow, visit = dialog["flow"], (dialog["shop"], *dialog.get("targets", ()))
        expect("files", dialog["id"] not in self.ids, "an earlier dialog has the same id")
        self.ids.add(dialog["id"])
        self.sizes[flow] += 1
        expect("flow", self.sizes[flow] <= MAX_DIALOGS_PER_FLOW, f"it is dialog {self.sizes[flow]} of the flow {flow}")
        usual = self.visits.setdefault(flow, visit)
        expect("flow", visit == usual, f"it visits {visit}, but the flow {flow} visits {usual}")
        if "targets" in dialog:
            name = self.names.setdefault(visit, flow)
            expect("flow", flow == name, f"the flows {flow} and {name} both visit {visit}")


def _check_shop(folder: Path, task: Task) -> VerificationReport:
    name, offsets = task
    report = VerificationReport(dialogs=len(offsets))
    dialogs = []
    with (folder / "dialogs.jsonl").open("rb") as file:
        for offset in offsets:
            file.seek(offset)
            dialogs.append(json.loads(file.readline()))
    try:
        shop = read_shop(folder / name)
    except SimulationError as error:
        for dialog in dialogs:
            report.expect(dialog["id"], None, "files", False, str(error))
        return report
    with Camera(shop, renderer="software") as camera:
        views = RenderedViews(camera)
        for dialog in dialogs:
            try:
                poses = read_poses(folder / dialog["media"]["poses"])
                check_dialog(DialogUnderTest(dialog, shop, poses, views, report), folder)
            except SimulationError as error:
                report.expect(dialog["id"], None, "files", False, str(error))
    return report


def check_dialog(case: DialogUnderTest, folder: Path) -> None:
    with _report_malformed(case):
        if video := case.dialog.get("media", {}).get("video"):
            check_video(case, folder / video)
        if check_frames(case):
            _check_content(case)


def read_poses(path: Path) -> list[Pose]:
    try:
        stored = json.loads(path.read_bytes())
        poses = [Pose(*pose) for pose in stored["poses"]]
        if stored["fps"] != FPS or not all(math.isfinite(number) for pose in poses for number in pose):
            raise SimulationError(f"{path} does not hold finite poses at {FPS} frames a second.")
    except OSError as error:
        raise SimulationError(f"{path}: {error.strerror}") from error
    except MALFORMED as error:
        raise SimulationError(f"{path} is not a file of poses: {_describe_error(error)}") from error
    return poses


def _describe_error(error: Exception) -> str:
    return f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)


def _check_content(case: DialogUnderTest) -> None:
    for check in (check_agenda, check_motion, check_phases):
        with _report_malformed(case):
            check(case)
    for index, turn in enumerate(case.turns):
        if turn["phase"] == "static":
            case.report.key_frames += 1
            case.report.key_frame_objects += len(case.view(turn["key_frame"]))
        # Only people write without a template, and their dialogs have no agenda.
        if "template" in turn or "instruction" in turn or "agenda" in case.dialog:
            for check_turn in _TURN_CHECKS:
                with _report_malformed(case, index):
                    check_turn(case, index, turn)
    for walk in case.dialog["walks"]:
        with _report_malformed(case):
            check_walk(case, walk)


@contextmanager
def _report_malformed(case: DialogUnderTest, index: int | None = None) -> Iterator[None]:
    """Report a missing or mistyped field as a violation, so that the other checks go on."""
    try:
        yield
    except MALFORMED as error:
        cause = f"it cannot be checked: {_describe_error(error)}"
        if (case.dialog["id"], index, "files", cause) not in case.report.violations[-len(_TURN_CHECKS) :]:
            case.expect(index, "files", False, cause)
