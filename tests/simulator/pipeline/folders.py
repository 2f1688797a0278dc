import sys
from pathlib import Path

DEIXIS = Path(sys.executable).with_name("deixis")
SMALL_DOMAIN = Path(__file__).parents[3] / "docs/examples/gifts"
# Any would do, but the first two videos of this one are short.
SHORT_SEED = 7


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
