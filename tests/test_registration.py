"""Modules only define things. Each app's `ready()` registers them, so its apps.py is the whole table."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

from django.apps import apps

ROOT = Path(__file__).parents[1]
# In a process of its own, since other tests make job types too.
LIST_JOB_TYPES = """
import gc, importlib, json, sys
import django
django.setup()
from jobs.registry import JOB_TYPES, JobType
registered = dict(JOB_TYPES)
for module in sys.argv[1:]:
    importlib.import_module(module)
defined = [one for one in gc.get_objects() if type(one) is JobType]
print(json.dumps([[one.name, registered.get(one.name) is one] for one in defined]))
"""


def app_sources():
    folders = [Path(app.path) for app in apps.get_app_configs() if Path(app.path).parent == ROOT]
    return {path.relative_to(ROOT): path.read_text() for folder in folders for path in folder.rglob("*.py")}


def uses_outside_ready(node, registrars):
    """Yield the line of each use of a registering function, except in `ready()` and in those functions themselves."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef) and child.name in {"ready", *registrars}:
            continue
        if (child.id if isinstance(child, ast.Name) else getattr(child, "attr", None)) in registrars:
            yield child.lineno
        yield from uses_outside_ready(child, registrars)


def test_every_job_type_is_registered_under_a_name_of_its_own():
    paths = [path for path, source in app_sources().items() if "JobType" in source]
    modules = [".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths]
    output = subprocess.check_output([sys.executable, "-c", LIST_JOB_TYPES, *modules], cwd=ROOT)
    defined = json.loads(output)
    assert {"import", "release"} <= {name for name, _ in defined}
    assert [name for name, is_registered in defined if not is_registered] == []


def test_no_module_registers_anything_when_it_is_imported():
    sources = app_sources()
    registrars = set(re.findall(r"^def (register_\w+)", "\n".join(sources.values()), re.MULTILINE))
    assert {"register_job_type", "register_kind"} <= registrars
    for path, source in sources.items():
        assert list(uses_outside_ready(ast.parse(source), registrars)) == [], path
