"""Every route of the URL configuration, and an address for each in a project that `fill_project` has filled."""

import re
from typing import NamedTuple

from django.urls import URLResolver, get_resolver

_PART = re.compile(r"\(\?P<(\w+)>[^)]*\)|<\w+:(\w+)>")
_METHODS = ("get", "post", "put", "patch", "delete")


class Route(NamedTuple):
    method: str
    template: str

    def __str__(self):
        return f"{self.method} {self.template}"


def all_routes(patterns=None, prefix="/"):
    for pattern in patterns or get_resolver().url_patterns:
        template = prefix + _PART.sub(r"{\1\2}", str(pattern.pattern)).strip("^$").removesuffix("/?")
        if isinstance(pattern, URLResolver):
            yield from all_routes(pattern.url_patterns, template)
        else:
            yield from (Route(method.upper(), template) for method in _methods_of(pattern.callback))


def _methods_of(view):
    if hasattr(view, "actions"):
        return [method for method in _METHODS if method in view.actions]
    if hasattr(view, "cls"):
        return [method for method in _METHODS if hasattr(view.cls, method)]
    # A plain view does not say what it takes.
    return ["get", "post"]


def address_of(template, ids, **given):
    values = {f"{name.removesuffix('s').replace('-', '_')}_id": value for name, value in ids.items()}
    values |= {"batch_id": ids["batches"], "staff_id": ids["members"], "group_id": ids["participant-groups"]}
    values |= {"member": ids["members"], "worker": ids["workers"], "item": ids["items"], "position": 1}
    values |= {"kind": "response", "change": "open", "task": "verbal", "split": "test", "step": "task"}
    values |= {"path": "manifest.json", "name": "boxes", "rest": "nowhere/"}
    if template.startswith("/api/v1/"):
        values["id"] = values["pk"] = ids.get(template.split("/")[3])
    elif template.endswith(("/dialogs/{item_id}/", "/dialogs/{item_id}/erase/", "{answer_id}/paraphrase/")):
        values |= {"item_id": ids["dialogs"], "answer_id": ids["paraphrases"]}
    return template.format_map(values | given)
