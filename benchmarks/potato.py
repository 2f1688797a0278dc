"""Potato, the fastest comparable tool, on the same task: a picture, an utterance, two fields, five answers."""

import json
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests
import yaml

from benchmarks.generated_text import generated_reply
from testkit import services

REQUIREMENTS = ["potato-annotation==2.12.1", "gunicorn"]
CONFIG = {
    "annotation_task_name": "Replies",
    "task_dir": ".",
    "output_annotation_dir": "out",
    "data_files": ["items.jsonl"],
    "item_properties": {"id_key": "id", "text_key": "text"},
    "instance_display": {"fields": [{"key": "image", "type": "image"}, {"key": "text", "type": "text"}]},
    "annotation_schemes": [
        {"annotation_type": "text", "name": name, "description": name} for name in ("verbal", "non_verbal")
    ],
    "num_annotators_per_item": 5,
    "assignment_strategy": "fixed_order",
    "max_annotations_per_user": -1,
    "require_password": False,
    "user_config": {"allow_all_users": True},
    "interaction_tracking": {"enabled": False},
}
_ITEM = re.compile(r'id="instance_id"[^>]*value="([^"]+)"')


def install(folder: Path) -> Path:
    """Install Potato in a virtual environment of its own, and return the path of its gunicorn."""
    if not (program := folder.resolve() / "bin/gunicorn").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *REQUIREMENTS], check=True)
    return program


@contextmanager
def running_potato(gunicorn: Path, items: int) -> Iterator[tuple[str, int]]:
    """Yield Potato's address and its process id. Its state lives in one process, so it cannot have more."""
    with tempfile.TemporaryDirectory() as folder:
        rows = ({"id": f"i{n}", "text": f"What about thing {n}?", "image": f"/p/{n % 200}.png"} for n in range(items))
        Path(folder, "items.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        Path(folder, "config.yaml").write_text(yaml.safe_dump(CONFIG))
        port = services.free_port()
        options = f"--bind 127.0.0.1:{port} --workers 1 --threads 8 --timeout 1800 --keep-alive 600"
        command = [gunicorn, *options.split(), "potato.flask_server:create_app('config.yaml')"]
        with services.Service(command, port, cwd=folder, stderr=subprocess.DEVNULL) as server:
            requests.get(url := f"http://127.0.0.1:{port}", timeout=1800).raise_for_status()
            yield url, server.process.pid


class Annotator:
    def __init__(self, url: str, number: int) -> None:
        self._url, self._session, self._rng = url, requests.Session(), random.Random(number)
        self._session.trust_env = False
        self._session.post(f"{url}/auth", {"email": f"worker{number}", "action": "login"}).raise_for_status()
        self._item = self._look()

    def _look(self) -> str | None:
        found = _ITEM.search(self._session.get(f"{self._url}/annotate").text)
        return found[1] if found else None

    def cycle(self) -> bool:
        """Submit an answer, and return whether Potato stored it and showed another item."""
        item, session = self._item, self._session
        texts = {f"{name}:text_box": text for name, text in generated_reply(self._rng).items()}
        stored = session.post(f"{self._url}/updateinstance", json={"instance_id": item, "annotations": texts})
        onward = {"action": "next_instance", "instance_id": item}
        session.post(f"{self._url}/annotate", json=onward, headers={"X-Potato-Navigation": "1"}, allow_redirects=False)
        self._item = self._look()
        return stored.ok and self._item not in (None, item)
