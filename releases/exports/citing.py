"""How an export names, describes and cites its dataset."""

from collections.abc import Mapping
from typing import Any

from django.utils.text import slugify

from releases.figures.latex import escape
from releases.frozen import Frozen
from releases.models import DIALOGS
from releases.phrases import counted

TASK_NAMES = {"verbal": "verbal response", "non_verbal": "non-verbal response", DIALOGS: "dialog"}
# As the Hugging Face hub spells them, with their SPDX ids.
LICENCES = {
    one.lower(): one
    for one in (
        *(f"CC-BY{terms}-4.0" for terms in ("", "-SA", "-NC", "-ND", "-NC-SA", "-NC-ND")),
        *("CC0-1.0", "MIT", "Apache-2.0", "CDLA-Permissive-2.0", "CDLA-Sharing-1.0"),
    )
}


def licence_id(licence: str) -> str | None:
    """Also takes "CC BY 4.0"."""
    plain = "-".join(licence.lower().split())
    return plain if plain in LICENCES else None


def licence_url(licence: str) -> str:
    known = licence_id(licence)
    return f"https://spdx.org/licenses/{LICENCES[known]}.html" if known else licence or "unknown"


def slug_of(frozen: Frozen) -> str:
    words = slugify(frozen.manifest["project"]) or "dataset", slugify(frozen.manifest["name"])
    return "-".join(filter(None, words))[:96]


def summary_of(frozen: Frozen) -> str:
    counts = [counted(frozen.count(task), TASK_NAMES.get(task, task)) for task in frozen.tasks if frozen.count(task)]
    said = [f"Visually grounded dialogue in the language {frozen.manifest['language']}: {', '.join(counts)}."]
    if frozen.simulated_dialogs:
        said.append(f"{counted(frozen.simulated_dialogs, 'dialog is', 'dialogs are')} simulated.")
    if frozen.manifest["contains_generated_text"]:
        said.append("It holds generated text, which no person wrote.")
    return " ".join(said)


def bibtex(frozen: Frozen, options: Mapping[str, Any]) -> str:
    manifest = frozen.manifest
    fields = {
        "title": escape(f"{manifest['project']}, {manifest['name']}"),
        "author": f"{{{escape(options['creator'] or manifest['project'])}}}",
        "year": manifest["created_at"][:4],
        "url": options["url"].replace("{", "%7B").replace("}", "%7D"),
    }
    return (
        f"@misc{{{slug_of(frozen)},\n" + "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items()) + "}"
    )
