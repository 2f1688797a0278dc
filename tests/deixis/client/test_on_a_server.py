"""The client against a real server."""

import hashlib
import io
import random

import pytest
import requests

from deixis.client import ApiError, Client, Job, JobError
from testkit import files
from tests.support.api_guide import run_pipeline

pytestmark = pytest.mark.any_deployment


@pytest.fixture
def client(server):
    with Client(server.url, server.token) as opened:
        yield opened


def test_the_api_guides_lines_run(server, tmp_path):
    run_pipeline(server.url, server.token, tmp_path / "script")


def test_an_upload_keeps_its_name_and_fields_and_a_list_all_its_pages(client, live, tmp_path):
    table = tmp_path / '台詞 "1".csv'
    table.write_text("photo,said\n" + "".join(f"{number}.png,Line {number}\n" for number in range(5)))
    media = io.BytesIO(files.zipped({f"{number}.png": files.picture(number) for number in range(5)}))
    fields = {"format": "table", "columns": {"image": "photo", "utterance": "said"}, "replace": False, "folder": None}
    job = client.wait(client.post(f"projects/{live.project}/imports/", file=table, media=media, **fields))
    assert job.keys() == Job.__annotations__.keys() and "台詞" in job["title"]
    answers = client.list("answers/", project=live.project, page_size=2)
    assert sorted(one["answer"]["text"] for one in answers) == [f"Line {number}" for number in range(5)]

    rejected = []
    for answer in client.list("answers/", project=live.project, status="unreviewed", page_size=2):
        client.wait(client.post("reviews/", project=live.project, verdict="reject", answers=[answer["id"]]))
        rejected.append(answer["id"])
    assert len(rejected) == len(set(rejected)) == 5
    assert list(client.list("answers/", project=live.project, status="unreviewed")) == []


def test_errors_have_the_servers_own_words(client, live, server):
    with pytest.raises(ApiError, match="400: nmae: Unknown field"):
        client.post("projects/", nmae="Kitchens")
    with pytest.raises(ApiError, match="401: This token is unknown"):
        Client(server.url, "wrong").get("projects/")
    with pytest.raises(ApiError, match=r"404: There is no such route. Is its final / missing"):
        client.post("projects", name="Kitchens")
    with pytest.raises(ApiError, match=r"404: .* Check the server's address"):
        Client(f"{server.url}/console/", server.token).get("projects/")
    with pytest.raises(ApiError, match="413: Only staff may upload"):
        Client(server.url, "wrong").post("projects/1/imports/", file=io.BytesIO(bytes(20_000_000)))
    with pytest.raises(ApiError) as refused:
        client.patch(f"projects/{live.project}/", name="Renamed", etag="stale")
    assert (refused.value.status, refused.value.reason) == (409, "changed")
    with pytest.raises(ValueError, match=r"Use get\(\)"):
        next(client.list(f"projects/{live.project}/"))
    with pytest.raises(ValueError, match=r"Use download\(\)"):
        client.get(f"projects/{live.project}/answers.csv")

    started = client.post(f"projects/{live.project}/imports/", format="gazefollow", file=io.BytesIO(b"no table"))
    with pytest.raises(JobError) as failed:
        client.wait(started)
    job = client.get(f"jobs/{started['job']}/")
    assert str(failed.value).endswith(f"failed: {job['error']}") and failed.value.job == job


def test_an_export_resumes_through_a_proxy_that_drops_it_and_its_deletion_is_guarded(client, live, scripted, tmp_path):
    noise = random.Random(0)
    rows = [
        [noise.randbytes(150).hex(), f"{number}.png", "", noise.randbytes(150).hex(), "Nod"] for number in range(200)
    ]
    live.import_dialogue(rows)
    client.wait(release := client.post("releases/", project=live.project, name="v1"))
    client.wait(export := client.post("exports/", release=release["id"], format="jsonl"))
    statuses = []

    def forward(request):
        headers = {name: request.headers[name] for name in ("Authorization", "Range", "If-Range")}
        reply = requests.get(live.api.url + request.path, headers=headers)
        statuses.append(reply.status_code)
        return reply.status_code, reply.content, reply.headers, 1 << 16 if len(statuses) == 1 else None

    path = f"exports/{export['id']}/"
    saved = Client(scripted(forward).url, live.api.token).download(f"{path}export.zip", tmp_path)
    assert statuses == [200, 200, 206]
    assert hashlib.sha256(saved.read_bytes()).hexdigest() == client.get(path)["sha256"]

    for guarded in (path, f"releases/{release['id']}/"):
        with pytest.raises(ApiError, match="409"):
            client.delete(guarded, etag="stale")
    assert client.wait(client.delete(path)) is None
