"""Match the paths written in a table to the files that came with it."""

import posixpath
import re
import unicodedata

from formats.errors import FormatError

_FEW = 8
_SPLIT = re.compile(r"(?<![a-z])(train|test|val|dev)(?:ing|id|idation)?(?![a-z])")
_DIGITS = re.compile(r"\d+")
_CONTAINER = re.compile(r"images?|imgs?|photos?|pictures?|pics|media|data(set)?|files|uploads?|画像|写真")


class PathIndex:
    """Finds a file by any ending of its path, at a cost that does not depend on how many files share a name."""

    def __init__(self, names: list[str]) -> None:
        self._endings: dict[str, list[str]] = {}
        self._whole: dict[str, list[str]] = {}
        self._folders: set[str] = set()
        parents = set()
        for name in names:
            parts = path_parts(name)
            self._whole.setdefault("/".join(parts), []).append(name)
            self._folders.update(parts[:-1])
            parents.add("/".join(parts[:-1]))
            for start in range(len(parts)):
                self._endings.setdefault("/".join(parts[start:]), []).append(name)
        # Zipping a folder puts its name in front of every path.
        self._wrapper = f"{posixpath.commonpath(list(parents))}/" if parents else ""

    def find(self, path: str) -> str | None:
        parts = path_parts(path)
        start = next((i for i in range(len(parts)) if "/".join(parts[i:]) in self._endings), None)
        if start is None:
            return None
        ending = "/".join(parts[start:])
        if ending in self._whole:
            found = self._whole[ending]
        elif start == 0:
            found = self._whole.get(self._wrapper + ending) or self._endings[ending]
        elif len(self._endings[ending]) > _FEW:
            return None  # A name that many folders use says nothing without its own folder.
        else:
            found = [name for name in self._endings[ending] if not self._contradict(parts, start, path_parts(name))]
        if 1 < len(found) <= _FEW:
            written = _composed(path).split("/")[start - len(parts) :]
            found = [name for name in found if _composed(name).split("/")[-len(written) :] == written] or found
        if len(found) > 1:
            raise FormatError(
                f"{len(found)} files match {path}, such as {found[0]} and {found[1]}. Write its folders in the table."
            )
        return found[0] if found else None

    def _contradict(self, written: list[str], start: int, stored: list[str]) -> bool:
        """Whether two paths that end alike, after different folders, may well be different pictures."""
        shared = len(written) - start
        ours, theirs = written[start - 1], stored[-shared - 1]
        if ours in self._folders and ours not in stored:
            return True  # The table's folder is here, and lacks the file.
        # GazeFollow's train and test folders repeat each other's names.
        splits = [set(_SPLIT.findall("/".join(path[:-shared]))) for path in (written, stored)]
        if splits[0] and splits[1] and not splits[0] & splits[1]:
            return True
        if _DIGITS.sub("", ours) == _DIGITS.sub("", theirs) or (ours.isascii() and ours[:-1] == theirs[:-1]):
            return True  # Two of a series: cam1 and cam2, clip_a and clip_b.
        if shared > 1 or ours in stored or _CONTAINER.fullmatch(ours) or _CONTAINER.fullmatch(theirs):
            return False
        # Only the name is left to go by, and short ones such as 1.jpg and IMG_0001.jpg recur.
        stem = written[-1].rpartition(".")[0]
        return len(stem) < 12 and sum(char.isdigit() for char in stem) < 6


def _composed(path: str) -> str:
    return unicodedata.normalize("NFC", path.strip()).replace("\\", "/")


def path_parts(path: str) -> list[str]:
    # A wave dash comes back from CP932 as a full-width tilde.
    folded = _composed(path).casefold().replace("〜", "～")
    return [part for part in folded.split("/") if part not in ("", ".", "..")]
