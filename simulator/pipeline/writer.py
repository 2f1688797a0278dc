"""Writes each dialog's shop, poses and video, for the command's processes and the server's alike."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from simulator.dialogs.generator import DialogGenerator, SimulatedDialog
from simulator.domains.domain import Domain
from simulator.domains.loading import load_domain
from simulator.errors import SimulationError
from simulator.output import MANIFEST, MEDIA, SHOPS, dialog_line, write_file
from simulator.pose import FPS, HEIGHT, WIDTH
from simulator.settings import SimulationSettings, parse_size
from simulator.shapes.library import model_files
from simulator.shop import Shop, shop_json

_INPUT_SUFFIXES = {".py", ".toml", ".json", ".csv", ".tsv", ".xlsx", ".glb", ".gltf", ".bin"}

# Told how many dialogs are made, counting the drawn share of those under way.
Progress = Callable[[float], None]


class SimulationWriter:
    """Writes dialogs by index. Creating it checks the domain, and writes nothing."""

    def __init__(self, settings: SimulationSettings) -> None:
        self._settings = settings
        self._catalogue = Path(settings.catalogue) if settings.catalogue else None
        self._domain = load_domain(settings.domain, self._catalogue)
        self._recorder = VideoRecorder(parse_size(settings.size), settings.renderer)
        self.renderers = self._recorder.renderers

    @cached_property
    def generator(self) -> DialogGenerator:
        """The generator, which checks more of the domain but has to arrange shops first."""
        return DialogGenerator(self._domain, self._settings.seed, self._settings.dialogs_per_flow)

    def make(self, index: int, folder: Path, progress: Progress) -> bytes:
        """Write a dialog's files and return its line. `progress` gets the share of its video drawn."""
        recorder = self._recorder if self._settings.video else None
        return dialog_line(write_dialog(folder, self.generator.dialog(index), recorder, progress))

    def recorded_settings(self) -> dict[str, Any]:
        settings = self._settings
        return {
            "domain": self._domain.name,
            "catalogue": self._catalogue.name if self._catalogue else None,
            "dialogs": settings.dialogs,
            "seed": settings.seed,
            "dialogs_per_flow": settings.dialogs_per_flow,
            "video": settings.video,
            "size": settings.normalised_size if settings.video else None,
            "renderer": settings.renderer if settings.video else None,
            "fingerprint": fingerprint(_domain_files(self._domain), repr(self._domain.products)),
        }


class VideoRecorder(ExitStack):
    """Keeps one shop's camera open for as long as the dialogs stay in that shop."""

    def __init__(self, size: tuple[int, int] = (WIDTH, HEIGHT), renderer: str = "auto") -> None:
        super().__init__()
        self._size, self._renderer = size, renderer
        self._shop_id: str | None = None
        # Those in use, since "auto" may stand for either.
        self.renderers: set[str] = set()

    def record(self, dialog: SimulatedDialog, path: Path, progress: Progress) -> None:
        """Render the dialog's video, unless it is already there."""
        # Imported late, so that simulating without video loads neither panda3d nor av.
        from simulator.render.camera import Camera
        from simulator.render.video import write_video

        if dialog.shop.id != self._shop_id:
            self.close()
            self._camera = self.enter_context(Camera(dialog.shop, self._size, self._renderer))
            self._shop_id = dialog.shop.id
        if not path.exists():
            write_video(self._camera, dialog.poses, path, lambda frame: progress(frame / len(dialog.poses)))
        self.renderers.add(self._camera.renderer)


def write_dialog(
    folder: Path,
    dialog: SimulatedDialog,
    recorder: VideoRecorder | None = None,
    progress: Progress = lambda share: None,
) -> dict[str, Any]:
    """Write a dialog's shop, poses and, with a recorder, video. Return the dialog with their paths."""
    stem = f"{MEDIA}/{_file_name(dialog.record['id'])}"
    shop, media = write_shop(folder, dialog.shop), {"poses": f"{stem}.poses.json"}
    write_file(folder / media["poses"], json.dumps({"fps": FPS, "poses": dialog.poses}, separators=(",", ":")).encode())
    if recorder:
        media["video"] = f"{stem}.mp4"
        recorder.record(dialog, folder / media["video"], progress)
    return {**dialog.record, "shop": shop, "media": media}


def write_shop(folder: Path, shop: Shop) -> str:
    """Write the shop and its glTF files unless the folder has it, and return its path there."""
    name = f"{SHOPS}/{_file_name(shop.id)}.json"
    if not (folder / name).exists():
        _copy_models(shop, folder / SHOPS)
        write_file(folder / name, shop_json(shop).encode())
    return name


def _copy_models(shop: Shop, shops: Path) -> None:
    for shape in sorted({one.shape for one in shop.objects}):
        for path in model_files(shape, shop.folder):
            copy = shops / os.path.relpath(path, shop.folder)
            if not copy.exists():
                write_file(copy, path.read_bytes())


def _file_name(name: str) -> str:
    if not name or name.startswith(".") or any(character in name for character in "/\\\0"):
        raise SimulationError(f"The id {name!r} cannot name a file: it must not start with a dot or hold a slash.")
    return name


def fingerprint(paths: Iterable[Path], text: str = "") -> str:
    """Hash these files and the simulator's own. Dialogs made under equal hashes belong together."""
    everything = [*paths, *_input_files(Path(__file__).parents[1].rglob("*"))]
    digests = sorted(hashlib.sha256(path.read_bytes()).digest() for path in everything)
    return hashlib.sha256(b"".join(digests) + text.encode()).hexdigest()[:16]


def _domain_files(domain: Domain) -> list[Path]:
    return _input_files(path for pattern in ("*", "layouts/*", "models/**/*") for path in domain.folder.glob(pattern))


def _input_files(paths: Iterable[Path]) -> list[Path]:
    # The output may be written into the domain's own folder.
    named = (path for path in paths if path.suffix.lower() in _INPUT_SUFFIXES and path.name != MANIFEST)
    return [path for path in named if path.is_file() and not path.name.startswith(".")]
