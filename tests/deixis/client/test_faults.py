"""The client among proxies, overloaded servers and wrong addresses."""

import gc
import io
import json
import pickle
import subprocess
import sys
import tracemalloc
from urllib.parse import parse_qs, urlsplit

import pytest

from deixis.client import ApiError, Client, DeixisError, JobError
from tests import ROOT

pytestmark = pytest.mark.usefixtures("pauses")

OK = (200, {"id": 1})
GATEWAY = (
    b"<html><head><style>h1 {color: red}</style></head><body><h1>502 Bad Gateway</h1>\x1b[2J a &amp; b</body></html>"
)


def job(state, **more):
    ended = None if state in ("queued", "running") else "2026-01-01T00:00:00Z"
    return 200, {
        "id": 7,
        "title": "Import",
        "state": state,
        "progress": 0.4,
        "message": "",
        "finished_at": ended,
    } | more


def test_importing_it_loads_no_django_and_leaves_the_process_as_it_was():
    script = "import gc, sys; before = gc.get_threshold(); import deixis.client; assert gc.get_threshold() == before"
    printed = subprocess.check_output([sys.executable, "-c", f"{script}; print(*sys.modules)"], cwd=ROOT, text=True)
    loaded = set(printed.split())
    assert not loaded & {"django", "celery", "numpy", *(path.parent.name for path in ROOT.glob("*/apps.py"))} - {
        "deixis"
    }
    assert {name.split(".")[1] for name in loaded if name.startswith("deixis.")} == {"client"}
    assert gc.get_threshold()[0] > 700, "Django's processes still collect less often"


@pytest.mark.parametrize("url", ["localhost:8000", "deixis.example.org", "", "ftp://host", "http://me:pass@host"])
def test_an_address_that_is_none_is_refused(url):
    with pytest.raises(ValueError, match="server's address"):
        Client(url, "secret")


@pytest.mark.parametrize("token", ["", None, "Token secret", "secret\nX: y", "secret…"])
def test_a_token_that_is_none_is_refused_without_being_shown(token):
    with pytest.raises(ValueError, match="one word") as refused:
        Client("http://127.0.0.1", token)
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize("suffix", ["", "/", "/api/v1", "/api/v1/"])
def test_the_token_is_sent_whatever_netrc_holds(scripted, suffix, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server = scripted((301, b"", {"Location": "/api/v1/projects/?archived=true"}), OK)
    assert Client(server.url + suffix, " secret\n").get("projects", archived=True) == {"id": 1}
    assert [(one.path, one.headers["Authorization"]) for one in server.requests] == [
        ("/api/v1/projects?archived=true", "Token secret"),
        ("/api/v1/projects/?archived=true", "Token secret"),
    ]


def test_a_server_that_never_answered_fails_at_once_and_one_that_did_is_waited_for(scripted, pauses):
    server = scripted(OK)
    client = server.client(retry_seconds=10)
    client.get("health/")
    server.stop()
    with pytest.raises(DeixisError, match=r"refused\. Check the address"):
        server.client().get("health/")
    assert pauses == []
    with pytest.raises(DeixisError, match="refused") as failed:
        client.post("projects/", name="A")
    assert pauses == [0.5, 1, 2, 4] and not failed.value.may_be_done


def test_a_proxys_page_is_quoted_as_text(scripted):
    with pytest.raises(ApiError, match=r'got 502: .*"502 Bad Gateway \[2J a & b"\. It may be from a proxy') as failed:
        scripted((502, GATEWAY)).client().get("projects/")
    copy = pickle.loads(pickle.dumps(failed.value))
    assert (copy.status, copy.body, str(copy)) == (502, {}, str(failed.value))


def test_another_sites_page_is_no_reply(scripted):
    with pytest.raises(ApiError, match=r'"Welcome"\. Check the server\'s address'):
        scripted((200, b"<p>Welcome</p>")).client().post("projects/")


def test_nested_errors_name_their_fields(scripted):
    errors = {"questions": [{}, {"label": ["Too long.", "Not text."]}], "non_field_errors": ["Choose one."]}
    with pytest.raises(ApiError) as failed:
        scripted((400, errors)).client().post("batches/")
    assert str(failed.value).endswith("400: questions.1.label: Too long. questions.1.label: Not text. Choose one.")
    assert failed.value.body == errors


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("get", "jobs/1/", 503),
        ("post", "payouts/", 429),
        ("post", "batches/1/claim/", 503),
        ("post", "leases/1/submit/", 503),
    ],
)
def test_retry_after_is_honoured(scripted, pauses, method, path, status):
    server = scripted((status, {"detail": "Later."}, {"Retry-After": "7"}), (status, b"", {"Retry-After": "soon"}), OK)
    assert getattr(server.client(), method)(path) == {"id": 1}
    assert pauses == [7, 1]


@pytest.mark.parametrize("wait", ["301", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_wait_beyond_the_limit_is_raised_and_not_cut_short(scripted, pauses, wait):
    with pytest.raises(ApiError, match=f"Later. Retry-After: {wait}"):
        scripted((429, {"detail": "Later."}, {"Retry-After": wait}), OK).client().get("jobs/1/")
    assert pauses == []


@pytest.mark.parametrize(
    "fault",
    [None, (201, {"id": 1}, {}, 3), (500, b""), (502, GATEWAY), (503, {"detail": "Away."}, {"Retry-After": "1"})],
)
def test_a_write_that_may_have_been_carried_out_is_not_repeated(scripted, fault):
    server = scripted(OK, fault, OK)
    client = server.client()
    client.get("health/")
    with pytest.raises(DeixisError, match="may have been carried out") as failed:
        client.post("payouts/", project=1)
    assert failed.value.may_be_done and len(server.requests) == 2


def test_the_token_goes_to_no_other_server(scripted, tmp_path):
    other = scripted((200, b"content"))
    redirect = (307, b"", {"Location": f"{other.url}/api/v1/file?signature=private"})
    server = scripted(redirect)
    for call in (server.client().get, server.client().post):
        with pytest.raises(ApiError, match=f"redirected to {other.url}/api/v1/file. Check"):
            call("file")
    for path in (f"{other.url}/api/v1/file", f"{other.url[5:]}/api/v1/file", "../../file"):
        with pytest.raises(ValueError, match="is not under"):
            server.client().download(path, tmp_path)
    page = {"count": 2, "next": f"{other.url}/api/v1/rows/?page=2", "results": [{"id": 1}]}
    pages = scripted((200, page), (200, page | {"next": None, "results": [{"id": 2}]}))
    assert list(pages.client().list("rows/")) == [{"id": 1}, {"id": 2}]
    assert other.requests == []

    assert server.client().download("file", tmp_path).read_bytes() == b"content"
    assert [(one.path, one.headers["Authorization"]) for one in other.requests] == [
        ("/api/v1/file?signature=private", None)
    ]


def test_a_write_follows_no_redirect_which_would_make_it_a_read(scripted):
    server = scripted((301, b"", {"Location": "/api/v1/projects/"}), OK)
    with pytest.raises(ApiError, match="redirected"):
        server.client().post("projects")


@pytest.mark.parametrize("change", ["none", "all leave", "some leave", "others come first"])
def test_a_list_that_changes_while_it_is_read_yields_each_row_once(scripted, change):
    rows = [{"id": number} for number in range(11)]

    def page(request):
        end = 3 * int(parse_qs(urlsplit(request.path).query)["page"][0])
        if end > 3 and not rows[end - 3 : end]:
            return 404, {"detail": "Invalid page."}
        return 200, {"count": len(rows), "next": "more" if rows[end:] else None, "results": rows[end - 3 : end]}

    read = []
    for row in scripted(page).client().list("rows/"):
        read.append(row["id"])
        if change == "all leave" or (change == "some leave" and row["id"] % 2):
            rows.remove(row)
        elif change == "others come first" and row["id"] in (2, 4):
            rows.insert(0, {"id": -row["id"]})
    assert read == list(range(11))


def test_waiting_outlasts_a_restart_and_shows_a_bar_only_on_a_terminal(scripted, monkeypatch):
    def shown(is_terminal, **options):
        screen = io.StringIO()
        screen.isatty = lambda: is_terminal
        monkeypatch.setattr(sys, "stderr", screen)
        server = scripted(job("running", message="Row 4\x1b[2J"), None, (502, GATEWAY), job("done", result=5))
        assert server.client(**options).wait({"job": 7})["result"] == 5
        return screen.getvalue()

    on_terminal = shown(True)
    assert "Import:  40%" in on_terminal and "Row 4 [2J" in on_terminal and "100%" in on_terminal
    assert shown(False) == shown(True, progress=False) == ""


def test_a_job_that_is_cancelled_or_too_slow_raises(scripted):
    with pytest.raises(JobError, match=r"Job 7 \(Import\) was cancelled"):
        scripted(job("cancelled")).client().wait(7)
    with pytest.raises(JobError, match="still queued") as failed:
        scripted(job("queued")).client().wait(7, timeout=0)
    assert failed.value.job["id"] == 7
    with pytest.raises(ValueError, match="no `job`"):
        scripted(OK).client().wait({"id": 7})


def test_a_read_that_needs_a_job_waits_for_it(scripted, tmp_path):
    script = [(202, {"job": 7}), job("done"), OK]
    assert scripted(*script).client().get("batches/1/results/") == {"id": 1}
    assert json.loads(scripted(*script).client().download("figures.csv", tmp_path).read_text()) == {"id": 1}


def test_an_upload_is_streamed_and_sent_whole_again_after_a_429(scripted, tmp_path):
    with (tmp_path / "large.zip").open("wb") as file:
        file.truncate(20_000_000)
    server = scripted((429, b""), OK)
    tracemalloc.start()
    try:
        server.client().post("imports/", file=tmp_path / "large.zip")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 4_000_000
    assert [(one.is_whole, int(one.headers["Content-Length"]) > 20_000_000) for one in server.requests] == [
        (True, True)
    ] * 2


@pytest.mark.parametrize("size", [3, 30])
def test_a_file_that_changes_while_it_is_uploaded_is_not_sent_as_whole(scripted, tmp_path, size):
    (tmp_path / "rows.csv").write_bytes(b"x" * 10)

    def resize(request):
        (tmp_path / "rows.csv").write_bytes(b"x" * size)
        return 429, b""

    with pytest.raises(DeixisError, match="`file` changed its size"):
        scripted(resize, OK).client().post("imports/", file=tmp_path / "rows.csv")


def test_a_file_that_cannot_be_uploaded_sends_nothing(scripted, tmp_path):
    server = scripted(OK)
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        server.client().post("imports/", file=tmp_path / "absent.csv")
    with pytest.raises(ValueError, match='opened with "rb"'):
        server.client().post("imports/", file=io.StringIO("text"))
    assert server.requests == []
