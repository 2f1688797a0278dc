"""Tables for a paper. They need the package booktabs."""

import re

from releases.figures.model import Table

_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "–": "--", "→": r"$\rightarrow$"}
)
# A score that comes already rounded, perhaps with its interval, or a dash for none.
_FIGURE = re.compile(r"–|\d+\.\d+( \(.*\))?")


def escape(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split()))).translate(_ESCAPES)


def as_latex(table: Table, is_wide: bool = False) -> str:
    """A wide table spans both columns of a page, in smaller type."""
    kind = "table*" if is_wide else "table"
    header, *rows = (
        " & ".join(map(escape, row)) + r" \\"
        for row in [table.header, *([text for text, _ in row] for row in table.cells)]
    )
    columns = "".join(
        "r" if is_numeric or all(_FIGURE.fullmatch(row[at][0]) for row in table.cells) else "l"
        for at, is_numeric in enumerate(table.numeric)
    )
    lines = [
        *(rf"\begin{{{kind}}}[t]", r"\centering" + r"\footnotesize" * is_wide, rf"\begin{{tabular}}{{{columns}}}"),
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"),
        *(rf"\caption{{{escape(table.caption)}.}}", rf"\label{{tab:{table.name}}}", rf"\end{{{kind}}}"),
    ]
    return "\n".join(lines) + "\n"
