"""A simulation's settings and their bounds. This module needs nothing from the simulate extra."""

import re
from dataclasses import dataclass

from simulator.errors import SimulationError
from simulator.pose import HEIGHT, WIDTH

BUILT_IN_DOMAINS = ("fashion", "furniture")
DOMAIN_FILE = "domain.toml"
RENDERERS = ("auto", "software", "opengl")
DEFAULT_SIZE = f"{WIDTH}x{HEIGHT}"
MAX_DIALOGS = 100_000
MAX_DIALOGS_PER_FLOW = 5
MAX_CATALOGUE_BYTES = 20 * 1024**2
_MIN_WIDTH, _MAX_WIDTH = 64, 3840


@dataclass(frozen=True)
class SimulationSettings:
    # A built-in domain's name, or a folder.
    domain: str
    dialogs: int
    seed: int = 0
    # A file that takes the place of the domain's own catalogue.
    catalogue: str | None = None
    dialogs_per_flow: int = 3
    video: bool = True
    size: str = DEFAULT_SIZE
    renderer: str = "auto"

    @property
    def normalised_size(self) -> str:
        return "{}x{}".format(*parse_size(self.size))

    def problems(self) -> dict[str, str]:
        """Return what is wrong, by setting. The domain and catalogue are checked as they load."""
        found = {}
        for name, most in (("dialogs", MAX_DIALOGS), ("dialogs_per_flow", MAX_DIALOGS_PER_FLOW)):
            if not 1 <= getattr(self, name) <= most:
                found[name] = f"Give a number from 1 to {most:,}."
        if self.renderer not in RENDERERS:
            found["renderer"] = f"Choose one of: {', '.join(RENDERERS)}."
        try:
            parse_size(self.size)
        except SimulationError as error:
            found["size"] = str(error)
        return found


def parse_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,5})\s*[xX×]\s*(\d{1,5})\s*", text)):
        raise SimulationError("Give a width and a height, such as 1280x720.")
    width, height = int(match[1]), int(match[2])
    if not _MIN_WIDTH <= width <= _MAX_WIDTH:
        raise SimulationError(f"The width must be from {_MIN_WIDTH} to {_MAX_WIDTH}.")
    # What a dialog says is in view holds only for this shape of picture. 854x480 is near enough.
    if abs(height - width * HEIGHT / WIDTH) >= 1 or width % 2 or height % 2:
        raise SimulationError("The picture must be 16:9 with even sides, such as 320x180, 640x360 or 1280x720.")
    return width, height
