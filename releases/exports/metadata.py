"""How an export names, describes and cites its dataset."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.text import slugify

from formats.charts.figures import escape_latex
from formats.plurals import pluralise
from releases.exports.columns import Columns
from releases.frozen import FrozenRelease
from releases.models import DIALOGS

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


def slug_of(frozen: FrozenRelease) -> str:
    words = slugify(frozen.manifest["project"]) or "dataset", slugify(frozen.manifest["name"])
    return "-".join(filter(None, words))[:96]


def summary_of(frozen: FrozenRelease) -> str:
    counts = [pluralise(frozen.count(task), TASK_NAMES.get(task, task)) for task in frozen.tasks if frozen.count(task)]
    said = [f"Visually grounded dialogue in the language {frozen.manifest['language']}: {', '.join(counts)}."]
    if frozen.simulated_dialogs:
        said.append(f"{pluralise(frozen.simulated_dialogs, 'dialog is', 'dialogs are')} simulated.")
    if frozen.manifest["contains_generated_text"]:
        said.append("It holds generated text, which no person wrote.")
    return " ".join(said)


def bibtex(frozen: FrozenRelease, options: Mapping[str, Any]) -> str:
    manifest = frozen.manifest
    fields = {
        "title": escape_latex(f"{manifest['project']}, {manifest['name']}"),
        "author": f"{{{escape_latex(options['creator'] or manifest['project'])}}}",
        "year": manifest["created_at"][:4],
        "url": options["url"].replace("{", "%7B").replace("}", "%7D"),
    }
    return (
        f"@misc{{{slug_of(frozen)},\n" + "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items()) + "}"
    )


_TYPES = {"text": "sc:Text", "whole": "sc:Integer", "number": "sc:Float", "truth": "sc:Boolean"}
_FORMATS = {"jsonl": "application/jsonlines", "parquet": "application/x-parquet"}
_TERMS = (
    "citeAs column extract field fileProperty fileObject fileSet format includes isLiveDataset jsonPath key md5 "
    "parentField path recordSet references regex repeated replace samplingRate separator source subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}


@dataclass(frozen=True)
class DataFile:
    task: str
    split: str
    path: str
    columns: Columns


def croissant_json(
    frozen: FrozenRelease, options: Mapping[str, Any], tables: Sequence[DataFile], checksums: Mapping[str, str]
) -> str:
    manifest = frozen.manifest
    document = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": slug_of(frozen),
        "alternateName": f"{manifest['project']}, {manifest['name']}",
        "description": summary_of(frozen),
        "license": licence_url(options["licence"]),
        "url": options["url"],
        "creator": {"@type": "sc:Organization", "name": options["creator"] or manifest["project"]},
        "datePublished": manifest["created_at"][:10],
        "version": f"{frozen.release.pk}.0.0",
        "inLanguage": manifest["language"],
        "citeAs": bibtex(frozen, options),
        "distribution": [_file(table.path, checksums[table.path]) for table in tables],
        "recordSet": list(map(_record_set, tables)),
    }
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def _file(path: str, sha256: str) -> dict[str, Any]:
    kind = _FORMATS[path.rpartition(".")[2]]
    return {
        "@type": "cr:FileObject",
        "@id": path,
        "name": path,
        "contentUrl": path,
        "encodingFormat": kind,
        "sha256": sha256,
    }


def _record_set(table: DataFile) -> dict[str, Any]:
    name = f"{table.task}_{table.split}"

    def field(owner: str, column: str, kind: Any, within: str = "") -> dict[str, Any]:
        own, one = f"{owner}/{column}", kind[0] if isinstance(kind, list) else kind
        described = {"@type": "cr:Field", "@id": own, "name": own} | (
            {"repeated": True} if isinstance(kind, list) else {}
        )
        if isinstance(one, Mapping):
            return described | {"subField": [field(own, part, one[part], column) for part in one]}
        source = {"fileObject": {"@id": table.path}, "extract": {"column": within or column}}
        return described | {
            "dataType": _TYPES[one],
            "source": source | ({"transform": {"jsonPath": column}} if within else {}),
        }

    fields = [field(name, column, kind) for column, kind in table.columns.items()]
    return {"@type": "cr:RecordSet", "@id": name, "name": name, "field": fields}
