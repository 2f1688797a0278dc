"""No Docker engine is needed: the file is validated, and its commands run as plain processes."""

import json
import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack

import pytest
import requests
import yaml
from prometheus_client.parser import text_string_to_metric_families

from testkit import services
from testkit.lab import Lab
from testkit.polling import eventually
from tests import ROOT

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
CELERY = ("short-worker", "worker", "trainer", "ranker", "simulator", "scheduler")


def test_docker_compose_accepts_the_file_only_with_a_password(tmp_path):
    services.require("docker-compose")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    command = ["docker-compose", "--profile", "*", "config", "--format", "json"]
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "env": {"PATH": os.environ["PATH"]}}
    assert "set POSTGRES_PASSWORD" in subprocess.run(command, **options).stderr
    (tmp_path / ".env").write_text("POSTGRES_PASSWORD=abc123\n")
    resolved = json.loads(subprocess.run(command, check=True, **options).stdout)["services"]
    assert resolved.keys() == SERVICES.keys()
    assert resolved["gpu-trainer"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


def test_every_service_is_checked_and_none_is_root_and_only_trainers_and_the_ranker_have_torch():
    stages = (ROOT / "Dockerfile").read_text().split("FROM ")[1:]
    assert all(re.search(r"^USER (?!root)", stage, re.MULTILINE) for stage in stages)
    assert all("healthcheck" in service and ("build" in service or service["user"]) for service in SERVICES.values())
    extras = {name: service.get("build", {}).get("args", {}).get("EXTRAS", "") for name, service in SERVICES.items()}
    assert {name for name in extras if "train" in extras[name]} == {"trainer", "gpu-trainer", "ranker"}


def is_well(name, server):
    """By the service's own health check."""
    check = SERVICES[name]["healthcheck"]["test"].replace("$$", "$").replace(":8000", f":{server.port}")
    environment = server.environment | {"PATH": f"{server.program.parent}:{os.environ['PATH']}"}
    environment["DEIXIS_PULSE_FILE"] = str(server.folder / f"{name}.pulse")
    return subprocess.run(check, shell=True, env=environment, capture_output=True).returncode == 0


@pytest.fixture
def composed(on_postgresql, own_server):
    """Every service of the file but PostgreSQL, which the test run provides. Yields the server and the proxy's root."""
    services.require("caddy", "redis-server")
    server, (redis_port, http_port, https_port) = own_server, services.free_ports(3)
    server.environment |= {
        "REDIS_URL": f"redis://127.0.0.1:{redis_port}",
        "DEIXIS_PUBLIC_URL": f"https://localhost:{https_port}",
        "DEIXIS_LOG_FORMAT": "json",
        "DEIXIS_LOG_LEVEL": "info",
        "DEIXIS_METRICS_TOKEN": "for-prometheus",
    }
    redis = [*shlex.split(SERVICES["redis"]["command"]), "--bind", "127.0.0.1", "--port", str(redis_port)]
    proxy = shlex.split(SERVICES["proxy"]["command"].replace("/etc/caddy", str(ROOT / "deploy")))
    for_proxy = {"PROXY_HTTP_PORT": str(http_port), "PROXY_HTTPS_PORT": str(https_port), "PROXY_BIND": "127.0.0.1"}
    for_proxy |= {"PROXY_UPSTREAM": f"127.0.0.1:{server.port}"}
    for_proxy |= dict.fromkeys(["XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(server.folder))
    with ExitStack() as stack:
        stack.enter_context(services.Service(redis, redis_port, cwd=server.folder))
        for name in ("web", *CELERY):
            assert not is_well(name, server)
            server.environment["DEIXIS_PULSE_FILE"] = str(server.folder / f"{name}.pulse")
            program, start, *arguments = shlex.split(SERVICES[name]["command"])
            assert (program, start) == ("deixis", "start")
            stack.enter_context(server.service(*arguments))
        stack.enter_context(services.Service(proxy, https_port, env=server.environment | for_proxy))
        assert eventually(lambda: list(server.folder.glob("caddy/certificates/**/localhost.crt")))
        yield server, str(server.folder / "caddy/pki/authorities/local/root.crt")


def test_the_files_commands_make_a_healthy_server_behind_https(composed):
    server, root = composed
    assert all(eventually(lambda name=name: is_well(name, server)) for name in ("web", *CELERY))
    server.admin.url, server.admin.session.verify = server.environment["DEIXIS_PUBLIC_URL"], root
    lab = Lab(server.admin)
    worker, batch = lab.worker(), lab.batch(pictures=2)
    worker.api.session.verify = root
    worker.answer(batch)
    page = worker.api.session.get(worker.link)
    assert (page.status_code, page.headers["Strict-Transport-Security"][:8]) == (200, "max-age=")
    assert lab.api.session.get(server.sign_in_link()).url.endswith("/console/")
    assert [cookie.secure for cookie in lab.api.session.cookies] == [True, True]
    assert (server.folder / "appendonlydir").is_dir()

    assert "no issues (3 silenced)" in server.output_of("check", "--deploy", "--fail-level", "WARNING")
    assert {line.split()[0] for line in server.output_of("doctor").splitlines() if "Disk" not in line} == {"ok"}

    assert requests.get(f"{server.url}/metrics").status_code == 401
    text = requests.get(f"{server.url}/metrics", headers={"Authorization": "Bearer for-prometheus"}).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    found = {(sample.name, *sorted(sample.labels.values())): sample.value for sample in samples}
    assert found["deixis_requests_total", "/api/v1/leases/{id}/submit/", "200", "POST"] == 1
    assert (found["deixis_answers",], found["deixis_jobs", "done"]) == (1, 2)

    logs = (server.folder / "web.log").read_text() + (server.folder / "worker.log").read_text()
    lines = [json.loads(line) for line in logs.splitlines()]
    assert "/w/{token}/" in {line.get("route") for line in lines}
    assert ("import", "done") in {(line.get("type"), line.get("state")) for line in lines}
    assert worker.api.token not in logs + text
