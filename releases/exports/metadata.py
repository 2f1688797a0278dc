"""How an export names, licenses, cites and describes its dataset, and its Croissant 1.0 metadata for search engines."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.text import slugify

from formats.charts.figures import escape_latex
from formats.plurals import pluralise
from releases.exports.responsible_ai import responsible_ai_fields
from releases.frozen import Columns, FrozenRelease
from releases.writers import row_name

# SPDX ids, by the Hugging Face hub's spelling of them.
_LICENCES = {
    one.lower(): one
    for one in (
        *(f"CC-BY{terms}-4.0" for terms in ("", "-SA", "-NC", "-ND", "-NC-SA", "-NC-ND")),
        *("CC0-1.0", "MIT", "Apache-2.0", "CDLA-Permissive-2.0", "CDLA-Sharing-1.0"),
    )
}


WRAPPER = "row"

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
    # Whether the `datasets` library can load it.
    is_loadable: bool = True
    # The copy that Croissant's reader gets, if it would misread the file. Each row is under the key `WRAPPER` there.
    wrapped_path: str = ""

    @property
    def croissant_path(self) -> str:
        return self.wrapped_path or self.path


def licence_id(licence: str) -> str | None:
    """Return the hub's id for a licence, which may be spelt as in "CC BY 4.0", or None if it has none."""
    plain = "-".join(licence.lower().split())
    return plain if plain in _LICENCES else None


def _licence_url(licence: str) -> str:
    known = licence_id(licence)
    return f"https://spdx.org/licenses/{_LICENCES[known]}.html" if known else licence or "unknown"


def _slug(frozen: FrozenRelease) -> str:
    words = slugify(frozen.manifest["project"]) or "dataset", slugify(frozen.manifest["name"])
    return "-".join(filter(None, words))[:96]


def summary_of(frozen: FrozenRelease) -> str:
    counts = [pluralise(frozen.count(task), row_name(task)) for task in frozen.tasks if frozen.count(task)]
    sentences = [f"Visually grounded dialogue in the language {frozen.manifest['language']}: {', '.join(counts)}."]
    for task, count in frozen.simulated_counts().items():
        sentences.append(f"{pluralise(count, f'{row_name(task)} is', f'{row_name(task)}s are')} simulated.")
    if frozen.manifest["contains_generated_text"]:
        sentences.append("It holds generated text, which no person wrote.")
    return " ".join(sentences)


def bibtex(frozen: FrozenRelease, options: Mapping[str, Any]) -> str:
    manifest = frozen.manifest
    fields = {
        "title": escape_latex(f"{manifest['project']}, {manifest['name']}"),
        "author": f"{{{escape_latex(options['creator'] or manifest['project'])}}}",
        "year": manifest["created_at"][:4],
        "url": options["url"].replace("{", "%7B").replace("}", "%7D"),
    }
    lines = [f"  {name} = {{{value}}}," for name, value in fields.items()]
    return "\n".join([f"@misc{{{_slug(frozen)},", *lines, "}"])


def croissant_json(
    frozen: FrozenRelease, options: Mapping[str, Any], files: Sequence[DataFile], checksums: Mapping[str, str]
) -> str:
    manifest = frozen.manifest
    document = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": _slug(frozen),
        "alternateName": f"{manifest['project']}, {manifest['name']}",
        "description": summary_of(frozen),
        "license": _licence_url(options["licence"]),
        "url": options["url"],
        "creator": {"@type": "sc:Organization", "name": options["creator"] or manifest["project"]},
        "datePublished": manifest["created_at"][:10],
        "version": f"{frozen.release.pk}.0.0",
        "inLanguage": manifest["language"],
        "citeAs": bibtex(frozen, options),
        **responsible_ai_fields(frozen, options.get("responsible_ai", {})),
        "distribution": [_file_object(file.croissant_path, checksums[file.croissant_path]) for file in files],
        "recordSet": list(map(_record_set, files)),
    }
    return json.dumps(document, ensure_ascii=False, indent=2) + "\n"


def _file_object(path: str, sha256: str) -> dict[str, Any]:
    kind = _FORMATS[path.rpartition(".")[2]]
    return {
        "@type": "cr:FileObject",
        "@id": path,
        "name": path,
        "contentUrl": path,
        "encodingFormat": kind,
        "sha256": sha256,
    }


def _record_set(file: DataFile) -> dict[str, Any]:
    name = f"{file.task}_{file.split}"

    def field(owner: str, column: str, kind: Any, within: str = "") -> dict[str, Any]:
        # A column of metadata may have any name.
        field_id = f"{owner}/{_as_id(column)}"
        described: dict[str, Any] = {"@type": "cr:Field", "@id": field_id, "name": field_id}
        if _as_id(column) != column:
            described["description"] = column
        if isinstance(kind, list):
            described["repeated"], kind = True, kind[0]
        if isinstance(kind, Mapping):
            return described | {"subField": [field(field_id, part, kind[part], column) for part in kind]}
        outermost, *inner = filter(None, (WRAPPER if file.wrapped_path else "", within, column))
        source: dict[str, Any] = {"fileObject": {"@id": file.croissant_path}, "extract": {"column": outermost}}
        if steps := [{"jsonPath": _as_json_path(key)} for key in inner]:
            source["transform"] = steps if len(steps) > 1 else steps[0]
        return described | {"dataType": _TYPES[kind], "source": source}

    fields = [field(name, column, kind) for column, kind in file.columns.items()]
    return {"@type": "cr:RecordSet", "@id": name, "name": name, "field": fields}


def _as_id(column: str) -> str:
    """Return a column's name in the characters that an id may have, with a hash if it had others."""
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "_", column)[:100]
    return column if plain == column else f"{plain}_{hashlib.sha256(column.encode()).hexdigest()[:8]}"


def _as_json_path(key: str) -> str:
    # Croissant's reader takes a bare `where` for an operator.
    if re.fullmatch("[a-z][a-z0-9_]*", key) and key != "where":
        return key
    return "$['" + re.sub(r"['\\]", r"\\\g<0>", key) + "']"
