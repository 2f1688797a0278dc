import re
import signal
import socket

import pytest

from testkit.lab import ApiClient, Lab
from testkit.polling import eventually
from testkit.server import is_alive
from testkit.services import free_port


@pytest.mark.any_deployment
def test_the_demo_is_ready_to_work_release_and_start_again(own_server):
    own_server.start("demo")
    admin = ApiClient(own_server.url, own_server.printed("API token"))
    projects = admin.get("projects/")["results"]
    assert [project["language"] for project in projects] == ["en", "ja", "en", "en"]
    assert projects[1]["name"] in admin.session.get(own_server.printed("Admin link")).text
    worker = admin.as_holder_of(own_server.printed("Worker link").split("/")[-2])
    # The study's second condition is closed to a worker of its first.
    batches = [batch for batch in admin.get("batches/")["results"] if batch["condition"] != "no gaze line"]
    assert all(worker.post(f"batches/{batch['id']}/claim/")["lease"] for batch in batches)

    dialogs = admin.get(f"projects/{projects[2]['id']}/dialogs/")["results"]
    assert (dialogs[0]["pictures"], dialogs[-1]["awaits_scene"]) == ("video", True)
    rendering = admin.post(f"projects/{projects[2]['id']}/scenes/")["job"]
    admin.post(f"jobs/{rendering}/cancel/")

    lab = Lab(admin)
    for project in projects[:2]:
        lab.project = project["id"]
        release = lab.release()
        assert admin.get(f"releases/{release}/")["manifest"]["contains_generated_text"]
        for task in ("verbal", "non_verbal"):
            assert {(row["origin"], len(row["negatives"])) for row in lab.rows(release, task, ["test"])} == {
                ("generated", 9)
            }

    own_server.stop()
    assert (own_server.process.returncode, "Traceback" in own_server.log) == (0, False)
    own_server.start("demo")
    assert admin.get("batches/")["count"] == 13


@pytest.mark.any_deployment
def test_another_host_is_listened_on_and_used_in_links_and_everything_ends_with_a_killed_launcher(own_server):
    own_server.url = f"http://127.0.0.2:{own_server.port}"
    assert Lab(own_server.start("serve", "--host", "127.0.0.2").admin).worker().link.startswith(own_server.url)

    children = own_server.children()
    assert {"granian", "deixis.launcher.job_worker", "beat"} <= {part for child in children for part in child.cmdline()}
    own_server.process.send_signal(signal.SIGKILL)
    assert eventually(lambda: not any(map(is_alive, children)))
    assert not own_server.is_healthy()


@pytest.mark.any_deployment
def test_a_public_url_is_used_in_links_and_let_in_and_a_service_that_dies_is_started_again(own_server):
    own_server.environment["DEIXIS_PUBLIC_URL"] = "https://lab.example.org/"
    lab = Lab(own_server.start().admin)
    assert lab.worker().link.startswith("https://lab.example.org/w/")
    hosts = ["lab.example.org", "other.example.org"]
    assert [lab.api.request("GET", "health/", headers={"Host": host}).status_code for host in hosts] == [200, 400]

    for process in own_server.children("short,bulk"):
        process.kill()
    assert lab.import_pictures(1)["people_added"] == 1


@pytest.mark.any_deployment
def test_the_demo_is_not_added_to_a_database_with_real_projects(live, server):
    assert "real projects" in server.run("demo", "--port", str(free_port())).stderr


@pytest.mark.any_deployment
def test_a_busy_port_is_named(own_server):
    with socket.create_server(("127.0.0.1", own_server.port), reuse_port=True):
        finished = own_server.run("serve", "--port", str(own_server.port))
    assert (finished.returncode, str(own_server.port) in finished.stderr) == (1, True)


@pytest.mark.parametrize("name", ["DEIXIS_PUBLIC_URL", "DATABASE_URL", "REDIS_URL"])
@pytest.mark.any_deployment
def test_a_bad_setting_is_named_without_a_traceback(own_server, name):
    own_server.environment[name] = "nonsense"
    finished = own_server.run("token", "someone", "--role", "admin")
    assert (finished.returncode, name in finished.stderr, "Traceback" in finished.stderr) == (1, True, False)


@pytest.mark.any_deployment
def test_token_prints_only_a_token_and_never_changes_a_role(migrated, own_server):
    # This one was printed by the command that made the database.
    assert re.fullmatch(r"\w+", migrated.token)
    assert re.fullmatch(r"\w+\n", own_server.run("token", "reader", "--role", "researcher").stdout)
    assert "already exists" in own_server.run("token", "reader", "--role", "admin").stderr
