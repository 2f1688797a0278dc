"""The simulator's commands: `deixis simulate`, `extend`, `verify`, `boxes` and `stills`.

Each imports the simulator's heavier modules late, so that --help works without the simulate extra.
"""

import argparse
import json
import math
import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from simulator.environment import available_cores, require_extra, use_one_thread
from simulator.errors import SimulationError
from simulator.output import DIALOGS
from simulator.settings import (
    BUILT_IN_DOMAINS,
    DEFAULT_SIZE,
    MAX_DIALOGS_PER_FLOW,
    RENDERERS,
    SimulationSettings,
    parse_size,
)


def simulate_command(argv: list[str]) -> int:
    parser = _simulate_parser()
    options = vars(parser.parse_args(argv))
    folder, processes = options.pop("out"), options.pop("processes")
    settings = SimulationSettings(**options)
    for name, cause in settings.problems().items():
        parser.error(f"--{name.replace('_', '-')}: {cause}")
    _require_positive(parser, processes=processes)
    meter = ProgressMeter(settings.dialogs)
    try:
        with _sigterm_as_interrupt():
            require_extra(settings.video)
            use_one_thread()
            from simulator.pipeline.parallel import simulate

            simulate(settings, folder, processes, meter.show)
    except KeyboardInterrupt:
        meter.say("Stopped. The same command goes on from here.")
        return 130
    except SimulationError as error:
        meter.say(f"deixis simulate: {error}")
        return 1
    kept = f", {meter.kept:,} of them from an earlier run" if meter.kept else ""
    meter.say(f"{folder / DIALOGS} has {settings.dialogs:,} dialog{'s' if settings.dialogs > 1 else ''}{kept}.")
    return 0


def _simulate_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="deixis simulate",
        description="Simulate shopping dialogs into DIR/dialogs.jsonl, with their shops, camera poses and video.",
        epilog="Run it again with the same DIR to go on after a stop, to add videos, or to add dialogs.",
    )
    add = parser.add_argument
    add("--domain", required=True, metavar="D", help=f"{', '.join(BUILT_IN_DOMAINS)}, or the folder of your own domain")
    add("--dialogs", required=True, type=int, metavar="N")
    add("--seed", type=int, default=0, metavar="S", help="the same seed gives the same dialogs; default: 0")
    add("--out", required=True, type=Path, metavar="DIR")
    add("--no-video", dest="video", action="store_false", help="write the camera poses only")
    add("--catalogue", metavar="FILE", help="in place of the domain's own; SIMMC's catalogue files load too")
    about = f"1 to {MAX_DIALOGS_PER_FLOW}; default: %(default)s"
    add("--dialogs-per-flow", type=int, default=SimulationSettings.dialogs_per_flow, metavar="N", help=about)
    add("--size", default=DEFAULT_SIZE, metavar="WxH", help=f"of the video, 16:9; default: {DEFAULT_SIZE}")
    add("--renderer", choices=RENDERERS, default="auto", help="auto, the default, takes OpenGL where it opens")
    _add_processes_option(parser)
    return parser


def extend_command(argv: list[str]) -> int:
    parser = _extend_parser()
    args = parser.parse_args(argv)
    _require_positive(parser, limit=args.limit, processes=args.processes)
    require_extra(args.video)
    use_one_thread()
    try:
        with _sigterm_as_interrupt():
            _extend(args)
    except KeyboardInterrupt:
        print("\nStopped. The same command goes on from here.", file=sys.stderr)
        return 130
    return 0


def _extend(args: argparse.Namespace) -> None:
    from simulator.simmc_extension.extend import ONE_SCENE, SKIPPED, Extension

    extension = Extension(args.dialogs, args.scenes, args.catalogue, args.limit)
    meter = ProgressMeter(len(extension.dialogs))
    made = extension.write(args.out, args.seed, args.video, args.processes, meter.show) if extension.dialogs else 0
    for skip in extension.skips:
        if skip.kind != ONE_SCENE:
            meter.say(f"dialog {skip.id}: {skip.cause}")
    kinds = ", ".join(
        f"{kind}: {count:,}" for kind, count in Counter(skip.kind for skip in extension.skips).most_common()
    )
    if not made:
        raise SimulationError(f"No dialog of {args.dialogs} could be extended ({kinds}).")
    meter.say(f"{args.out / DIALOGS} has {made:,} dialog{'s' if made > 1 else ''}.")
    if extension.skips:
        meter.say(f"{args.out / SKIPPED} lists the {len(extension.skips):,} left out ({kinds}).")


def _extend_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="deixis extend",
        description="Join the two scenes of real SIMMC dialogs with a guided walk, in a shop of stand-in models.",
        epilog="Run it again with the same --out to go on after a stop, to add videos, or with a higher limit.",
    )
    add = parser.add_argument
    add("dialogs", type=Path, metavar="DIALOGS.json", help="a SIMMC 2.0 or 2.1 dialog file")
    add("--scenes", required=True, type=Path, metavar="DIR", help="holds the *_scene.json and *_bbox.json files")
    add("--catalogue", required=True, type=Path, nargs="+", action="extend", metavar="FILE", help="prefab metadata")
    add("--out", required=True, type=Path, metavar="DIR")
    add("--seed", type=int, default=0, metavar="S", help="the same seed gives the same walks; default: 0")
    add("--no-video", dest="video", action="store_false", help="write the camera poses only")
    add("--limit", type=int, metavar="N", help="take only the first N dialogs that have what they need")
    _add_processes_option(parser)
    return parser


def verify_command(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="deixis verify",
        description="Check a simulation's dialogs against its catalogues, poses and pixels.",
        epilog="Prints each violation, then the counts by rule. The exit status is 0 only if there is none.",
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="a folder with dialogs.jsonl")
    _add_processes_option(parser)
    args = parser.parse_args(argv)
    _require_positive(parser, processes=args.processes)
    folder = args.folder.parent if args.folder.name == DIALOGS else args.folder
    use_one_thread()
    from simulator.verification.verify import verify

    try:
        report = verify(folder, args.processes, _show_verified if sys.stderr.isatty() else None)
    except KeyboardInterrupt:
        return 130
    # The reader may have seen enough, but the exit status still counts.
    with suppress(BrokenPipeError):
        print(*report.violations, report.table(), "", report.summary(), sep="\n", flush=True)
    return 1 if report.violations else 0


def _show_verified(done: int, total: int) -> None:
    print("\r\x1b[K" + (f"{done:,} of {total:,} dialogs" if done < total else ""), end="", file=sys.stderr, flush=True)


def boxes_command(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="deixis boxes",
        description="Print a JSON line for each frame: the x, y, width and height of every visible object, by its id.",
    )
    parser.add_argument("path", type=Path, help=f"a simulation's folder, or its {DIALOGS}")
    parser.add_argument("dialog", help="the dialog's id")
    parser.add_argument("frames", type=int, nargs="*", metavar="frame", help="counted from 0; default: all of them")
    parser.add_argument("--size", default=DEFAULT_SIZE, metavar="WxH", help="of the picture; default: %(default)s")
    args = parser.parse_intermixed_args(argv)
    size = parse_size(args.size)
    from simulator.render.replay import find_dialog, frame_boxes

    path = args.path / DIALOGS if args.path.is_dir() else args.path
    found = frame_boxes(path.parent, find_dialog(path, args.dialog), args.frames or None, size)
    try:
        for boxes, frame in zip(found, args.frames or count(), strict=False):
            print(json.dumps({"frame": frame, "size": size, "boxes": boxes}), flush=True)
    except BrokenPipeError:
        # Otherwise Python would complain as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def stills_command(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="deixis stills",
        description="Write JPEGs to DIR/images, and their exact eye and gaze points to DIR/stills.csv.",
        epilog="Import the table in the gazefollow format, with a zip of the pictures as its media.",
    )
    parser.add_argument(
        "--domain", required=True, metavar="D", help=f"{', '.join(BUILT_IN_DOMAINS)}, or a domain's folder"
    )
    parser.add_argument("--count", required=True, type=int, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="default: 0")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--catalogue", type=Path, metavar="FILE", help="in place of the domain's own")
    parser.add_argument("--renderer", choices=RENDERERS, default="auto", help="default: auto")
    args = parser.parse_args(argv)
    _require_positive(parser, count=args.count)
    from simulator.domains.loading import load_domain
    from simulator.stills.generator import TABLE, take_stills, write_stills

    domain = load_domain(args.domain, args.catalogue)
    try:
        write_stills(args.out, take_stills(domain, args.count, args.seed, renderer=args.renderer))
    except KeyboardInterrupt:
        print("Stopped before the table was written.", file=sys.stderr)
        return 130
    print(f"{args.out / TABLE} lists {args.count:,} still{'s' if args.count > 1 else ''}.", file=sys.stderr)
    return 0


def _add_processes_option(parser: argparse.ArgumentParser) -> None:
    about = "default: one a core (%(default)s)"
    parser.add_argument("--processes", type=int, default=available_cores(), metavar="N", help=about)


def _require_positive(parser: argparse.ArgumentParser, **options: int | None) -> None:
    for name, value in options.items():
        if value is not None and value < 1:
            parser.error(f"--{name}: Give 1 or more.")


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    """Make a scheduler's or a container's request to stop as tidy as Ctrl-C."""
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)


class ProgressMeter:
    """Progress on standard error: one line that changes on a terminal, and a line now and then in a log."""

    def __init__(self, total: int) -> None:
        self._total, self._on_terminal = total, sys.stderr.isatty()
        self._began, self._shown = 0.0, -math.inf
        self.kept: int | None = None

    def show(self, made: float) -> None:
        now = time.monotonic()
        if self.kept is None:
            self.kept, self._began = int(made), now
        if now - self._shown < (0.25 if self._on_terminal else 15):
            return
        self._shown = now
        text = f"{int(made):,} of {self._total:,} dialogs ({made / self._total:.0%})"
        if now - self._began > 10 and made > self.kept:
            minutes = math.ceil((now - self._began) / (made - self.kept) * (self._total - made) / 60)
            hours, minutes = divmod(minutes, 60)
            text += f", about {hours} h {minutes} min left" if hours else f", about {minutes} min left"
        self.say(text, end="" if self._on_terminal else "\n")

    def say(self, text: str, end: str = "\n") -> None:
        # Hours of work should not end because the log cannot be written.
        with suppress(OSError):
            print(f"\r\x1b[K{text}" if self._on_terminal else text, end=end, file=sys.stderr, flush=True)
