"""The figures of a report: charts, which are SVG, and tables, which can be had as LaTeX.

The LaTeX needs the package booktabs, and fits the width and the height of a page.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "–": "--", "→": r"$\rightarrow$"}
)
# A score that comes already rounded, perhaps with its interval, or a dash for none.
_SCORE = re.compile(r"–|\d+\.\d+( \(.*\))?")

# In characters, of which the space between two columns takes three: the width of one column of a two-column paper,
# that of the article class's page in small type, and that of a two-column paper's page in small type.
_GAP, _COLUMN, _PAGE, _WIDE_PAGE = 3, 48, 74, 115
_LINES_A_PAGE = 42
# A longer word, such as a path or Japanese text, may be broken anywhere.
_LONGEST_WORD = 12
# LaTeX can hold back only so many floats.
_FLOATS_AT_ONCE = 10

Cells = Sequence[str]


@dataclass(frozen=True)
class ResultTable:
    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""

    @property
    def file_name(self) -> str:
        return f"{self.name}.tex"

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds only numbers."""
        return [not any(isinstance(row[at], str) for row in self.rows) for at in range(len(self.header))]

    @property
    def headings(self) -> list[tuple[str, bool]]:
        return list(zip(self.header, self.numeric, strict=True))

    @property
    def cells(self) -> list[list[tuple[str, bool]]]:
        """Each cell as text, with whether its column is numeric."""
        numeric = self.numeric
        return [list(zip(map(_cell_text, row), numeric, strict=True)) for row in self.rows]


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    # Its texts are escaped.
    svg: str
    note: str = ""
    is_wide: bool = False

    @property
    def file_name(self) -> str:
        return f"{self.name}.svg"


Figure = ResultTable | Chart


def _cell_text(cell: object) -> str:
    if isinstance(cell, int):
        return f"{cell:,}"
    if isinstance(cell, float):
        return f"{cell:,.1f}" if abs(cell) >= 100 else f"{cell:,.2f}"
    return "–" if cell is None else str(cell)


def escape_latex(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split()))).translate(_ESCAPES)


def as_latex(table: ResultTable, is_wide: bool = False) -> str:
    """Return a table as LaTeX. A wide one spans both columns in smaller type, and a still wider one wraps."""
    header, rows = table.header, [[text for text, _ in row] for row in table.cells]
    columns = list(zip(header, *rows, strict=True))
    sides = [
        "r" if is_numeric or all(map(_SCORE.fullmatch, column[1:])) else "l"
        for column, is_numeric in zip(columns, table.numeric, strict=True)
    ]
    widths = [float(max(map(_width, column))) for column in columns]
    natural = sum(widths) + _GAP * len(widths)
    if wraps := natural > (_WIDE_PAGE if is_wide else _PAGE):
        widths = _shared_widths(columns, sides)
    spans = is_wide or natural > _COLUMN
    kind = "table*" if spans else "table"
    layout = "".join(map(_paragraph_column, widths)) if wraps else "".join(sides)

    def line(cells: Cells) -> str:
        if wraps:
            return " & ".join(map(_wrapping_cell, cells, sides)) + r" \tabularnewline"
        return " & ".join(map(escape_latex, cells)) + r" \\"

    lines = []
    for number, some in enumerate(_pages(rows, widths)):
        if number and number % _FLOATS_AT_ONCE == 0:
            lines.append(r"\clearpage")
        lines += [rf"\begin{{{kind}}}[tp]", r"\centering\footnotesize" if spans else r"\centering"]
        lines += [rf"\begin{{tabular}}{{{layout}}}", r"\toprule", line(header), r"\midrule", *map(line, some)]
        lines += [r"\bottomrule", r"\end{tabular}"]
        if number:
            lines.append(rf"\caption{{{escape_latex(table.caption)}, continued.}}")
        else:
            lines += [rf"\caption{{{escape_latex(table.caption)}.}}", rf"\label{{tab:{table.name}}}"]
        lines.append(rf"\end{{{kind}}}")
    return "\n".join(lines) + "\n"


def _width(text: str) -> float:
    """Return a text's rough width, in digits."""
    return sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 2
    return 1.4 if character.isupper() else 1


def _shared_widths(columns: Sequence[Cells], sides: Sequence[str]) -> list[float]:
    """Give each column the width of its longest word, and share out the rest by how much more each could use."""
    least, wanted = [], []
    for (heading, *cells), side in zip(columns, sides, strict=True):
        words = [word for text in (heading, *cells) for word in text.split()]
        least.append(max(min(_width(word), _LONGEST_WORD) for word in [*words, "00"]))
        wanted.append(0 if side == "r" else math.sqrt(max(max(map(_width, [heading, *cells])) - least[-1], 0)))
    if not any(wanted):
        wanted = [1.0] * len(columns)
    room = _PAGE - _GAP * len(columns)
    if (spare := room - sum(least)) < 0:
        return [width * max(room, len(columns)) / sum(least) for width in least]
    return [width + spare * more / sum(wanted) for width, more in zip(least, wanted, strict=True)]


def _paragraph_column(width: float) -> str:
    share = math.floor(1000 * (width + _GAP) / _PAGE) / 1000
    return rf"p{{\dimexpr {share}\linewidth-2\tabcolsep\relax}}"


def _wrapping_cell(text: str, side: str) -> str:
    words = (
        r"\hspace{0pt}".join(map(escape_latex, _letters(word))) if _width(word) > _LONGEST_WORD else escape_latex(word)
        for word in text.split()
    )
    return (r"\raggedleft " if side == "r" else r"\raggedright ") + " ".join(words)


def _letters(word: str) -> list[str]:
    """Split a word into characters, each with its combining marks."""
    letters: list[str] = []
    for one in word:
        if letters and unicodedata.category(one).startswith("M"):
            letters[-1] += one
        else:
            letters.append(one)
    return letters


def _pages(rows: Sequence[Cells], widths: Sequence[float]) -> Iterator[list[Cells]]:
    page: list[Cells] = []
    used = 0
    for row in rows:
        height = max(math.ceil(_width(text) / max(width, 1)) for text, width in zip(row, widths, strict=True)) or 1
        if page and used + height > _LINES_A_PAGE:
            yield page
            page, used = [], 0
        page.append(row)
        used += height
    yield page
