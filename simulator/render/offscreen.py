"""Panda3D's offscreen buffers, which need no window and no display."""

import os
import re
import threading
from functools import cache, lru_cache
from typing import Any

from panda3d import core

from simulator.errors import SimulationError
from simulator.settings import RENDERERS

# Panda3D's engines and caches belong to the whole process.
LOCK = threading.RLock()

_MODULES = {"software": "p3tinydisplay", "opengl": "p3headlessgl"}
_REMEDIES = {
    "software": "It needs the library libX11, though no display: on Debian or Ubuntu, install libx11-6.",
    "opengl": "It needs libEGL, libGL and a graphics driver. The software renderer needs none of them.",
}
# These drivers draw on the CPU too, and use more of it than Panda3D's own renderer does.
_WITHOUT_A_GPU = re.compile("llvmpipe|softpipe|swrast|swiftshader|software", re.IGNORECASE)

core.load_prc_file_data("deixis", "notify-level fatal\ntextures-power-2 none")
# No X display has this name. Panda3D would connect to any that it finds, and Xlib ends a process whose display closes.
core.load_prc_file_data("deixis", "display none")


class OffscreenBuffer:
    """One buffer, which every camera of its size draws on in turn."""

    def __init__(self, renderer: str, size: tuple[int, int]) -> None:
        self._engine = core.GraphicsEngine()
        wanted = core.FrameBufferProperties()
        wanted.set_rgb_color(True)
        wanted.set_rgba_bits(8, 8, 8, 8)
        wanted.set_depth_bits(24)
        pipe = _pipe(renderer)
        self._buffer = pipe and self._engine.make_output(
            pipe, renderer, 0, wanted, core.WindowProperties.size(*size), core.GraphicsPipe.BF_refuse_window
        )
        if self._buffer is None:
            raise SimulationError(f"The {renderer} renderer did not open. {_REMEDIES[renderer]}")
        self.driver: str = self._buffer.get_gsg().driver_renderer
        self._buffer.set_clear_color((0, 0, 0, 1))
        self._buffer.set_clear_color_active(True)
        self._region = self._buffer.make_display_region()
        self._copy = core.Texture()
        self._buffer.add_render_texture(self._copy, core.GraphicsOutput.RTM_copy_ram)

    def draw(self, scene: Any, eye: Any, extras: Any) -> memoryview:
        """Return BGRA pixels, bottom row first. The next call overwrites them."""
        extras.reparent_to(scene)
        eye.reparent_to(extras)
        self._region.camera = eye
        self._engine.render_frame()
        self._region.camera = core.NodePath()
        extras.detach_node()
        _collect_garbage()
        return memoryview(self._copy.get_ram_image())


def shared_buffer(renderer: str, size: tuple[int, int]) -> OffscreenBuffer:
    # An OpenGL context works only in the thread that opened it.
    return _cached_buffer(renderer, size, threading.get_ident() if renderer == "opengl" else None)


def choose_renderer(wanted: str) -> str:
    if wanted not in RENDERERS:
        raise SimulationError(f"There is no renderer called {wanted!r}. Choose from: {', '.join(RENDERERS)}.")
    if wanted == "auto":
        return "opengl" if _has_a_gpu() else "software"
    return wanted


def forget_dropped_scenes() -> None:
    """Clear Panda3D's cache of combined states, which would keep textures for ever."""
    core.RenderState.clear_cache()
    core.TransformState.clear_cache()
    _collect_garbage()


def _collect_garbage() -> None:
    """Empty Panda3D's state tables, which grow with each pose."""
    core.TransformState.garbage_collect()
    core.RenderState.garbage_collect()
    core.RenderAttrib.garbage_collect()


@cache
def _has_a_gpu() -> bool:
    try:
        with LOCK:
            return not _WITHOUT_A_GPU.search(OffscreenBuffer("opengl", (16, 16)).driver)
    except SimulationError:
        return False


@lru_cache(maxsize=4)
def _cached_buffer(renderer: str, size: tuple[int, int], thread: int | None) -> OffscreenBuffer:
    return OffscreenBuffer(renderer, size)


@cache
def _pipe(renderer: str) -> Any:
    # Mesa would report each device that it tries in vain.
    os.environ.setdefault("EGL_LOG_LEVEL", "fatal")
    return core.GraphicsPipeSelection.get_global_ptr().make_module_pipe(_MODULES[renderer])
