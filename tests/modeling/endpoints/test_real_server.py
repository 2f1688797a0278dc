"""A run against `transformers serve`, an OpenAI-compatible server that Deixis has no hand in."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import requests

from testkit.polling import eventually
from testkit.services import free_port
from tests.modeling.runs import finished
from tests.modeling.zero_shot.test_local_model import small_vlm

pytestmark = [pytest.mark.torch, pytest.mark.server]


@pytest.fixture
def served(tmp_path):
    """The base address of a server, and the name of the small vision-language model that it holds."""
    small_vlm(model := tmp_path / "vlm")
    port, log = free_port(), tmp_path / "server.log"
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--device", "cpu"]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1", "OMP_NUM_THREADS": "1"}

    def is_up():
        assert server.poll() is None, log.read_text()
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/health", timeout=60).ok

    command += ["--host", "127.0.0.1", "--port", str(port)]
    with log.open("w") as out, subprocess.Popen(command, env=os.environ | offline, stdout=out, stderr=out) as server:
        try:
            eventually(is_up, 180)
            yield f"http://127.0.0.1:{port}/v1", str(model)
        finally:
            server.kill()


def test_a_real_server_reads_the_pictures_and_its_tokens_are_recorded(lab, start, name_endpoint, served):
    url, model = served
    name_endpoint(URL=url, MODELS=model)
    lab.api.post(f"projects/{lab.project}/endpoints/allow/", {"endpoint": "lab"})
    given = {"model": "", "sample": 3, "reply_tokens": 4}
    text_only, seeing = (finished(lab, start(inputs=inputs, **given)) for inputs in ("U", "U+I"))
    usage = seeing["details"]["usage"]
    assert (usage["requests"], usage["replies"]) == (3, 3) and 3 <= usage["completion_tokens"] <= 12
    assert usage["prompt_tokens"] > text_only["details"]["usage"]["prompt_tokens"] > 0
    lines = lab.api.request("GET", f"runs/{seeing['id']}/files/replies.jsonl").text.splitlines()
    assert len(lines) == 3 and any(json.loads(line)["reply"] for line in lines)
