"""Single requests, and what is made of each way in which they can fail."""

import base64
import io
import socket
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from PIL import Image

from modeling.endpoints.client import EndpointClient, Reply, message_content
from modeling.endpoints.config import read_endpoints
from modeling.learn.selection.questions import VisualContext
from modeling.learn.zero_shot.prompts import Prompt
from testkit import files
from tests.modeling.endpoints.stand_in import KEY, Response, StandIn, completion, error, hanging_up

TOKENS = {"prompt_tokens": 100, "completion_tokens": 2}


def ask(url, **changes):
    endpoint = read_endpoints({"DEIXIS_ENDPOINT_LAB_URL": url, "DEIXIS_ENDPOINT_LAB_KEY": KEY})["lab"]
    with closing(EndpointClient(replace(endpoint, **changes))) as client:
        return client.ask("Hello", {"model": "chat"})


@pytest.mark.parametrize(
    ("response", "reply"),
    [
        (completion("B\0\ud800"), Reply("B?", **TOKENS)),
        (completion([{"type": "thinking"}, {"type": "text", "text": "B"}]), Reply("B", **TOKENS)),
        (completion(f"Your key is {KEY}"), Reply("Your key is …", **TOKENS)),
        (completion(None, "length"), Reply(is_cut_short=True, **TOKENS)),
        (completion(None, refusal="I cannot."), Reply(is_refusal=True, **TOKENS)),
        (completion("A", "content_filter"), Reply(is_refusal=True, **TOKENS)),
        (error(400, code="context_length_exceeded"), Reply(is_refusal=True)),
        (Response(200, {"choices": [{"message": {"content": "B"}}]}), Reply("B")),
    ],
)
def test_replies(stand_in, response, reply):
    stand_in.usual = response
    assert ask(stand_in.url) == reply


@pytest.mark.parametrize(
    ("response", "cause", "may_pass"),
    [
        (error(401, f"Incorrect key {KEY[:9]}"), "refused the key (401). The", False),
        (error(404, "No model chat"), "“No model chat”. Check the setting model", False),
        (error(429, code="insufficient_quota"), "429", False),
        (error(429), "429", True),
        (error(500), "500", True),
        (Response(502, b"<html>upstream.internal</html>", {"Content-Type": "text/html"}), "status 502.", True),
        (Response(200, b'{"choices": ['), "not a chat completion", True),
        (Response(200, b""), "not a chat completion", True),
        (Response(200, {"choices": []}), "not a chat completion", True),
    ],
)
def test_failures_are_not_retried_by_the_client(stand_in, response, cause, may_pass):
    stand_in.usual = response
    failure = ask(stand_in.url)
    assert cause in failure.cause and failure.may_pass == may_pass and len(stand_in.requests) == 1


@pytest.mark.parametrize(
    ("response", "is_lost"),
    [
        *((error(status), False) for status in (400, 401, 408, 429, 503)),
        *((error(status), True) for status in (500, 502, 504)),
        (Response(200, b'{"choices": ['), True),
        (Response(200, b'{"choices": [', {"Content-Length": 100}), True),
        (hanging_up, True),
    ],
)
def test_a_reply_is_lost_unless_the_request_was_surely_turned_away(stand_in, response, is_lost):
    stand_in.usual = response
    assert ask(stand_in.url).is_lost == is_lost and len(stand_in.requests) == 1


def test_a_quoted_error_loses_the_key_and_the_address(stand_in):
    stand_in.usual = error(400, f"Bad {KEY} or sk-te***ghij for {stand_in.url} at localhost:{stand_in.server_port}")
    failure = ask(stand_in.url.replace("127.0.0.1", "localhost"))
    assert failure.cause == "It answered with the status 400: “Bad … or … for … at …”."


def test_retry_after_is_read_as_seconds_or_a_date(stand_in):
    tomorrow = format_datetime(datetime.now(UTC) + timedelta(days=1), usegmt=True)
    for header, seconds in (("7", 7), (tomorrow, pytest.approx(86_400, abs=600)), ("soon", None)):
        stand_in.usual = error(429, headers={"Retry-After": header})
        assert ask(stand_in.url).retry_after == seconds


def test_a_silent_or_absent_server(stand_in):
    stand_in.usual, stand_in.script = completion(), {1: stand_in.held_back}
    silent = ask(stand_in.url, timeout=0.05)
    assert "did not answer within" in silent.cause and silent.is_lost
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        absent = ask(f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert "could not be reached" in absent.cause and not absent.is_lost


@pytest.mark.parametrize("key", [KEY, ""])
def test_nothing_goes_to_another_address_and_openais_variables_are_not_read(stand_in, monkeypatch, key):
    with StandIn() as other:
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "ambient")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient")
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY"):
            monkeypatch.setenv(name, other.url)
        stand_in.usual = Response(307, b"", {"Location": f"{other.url}/chat/completions"})
        failure = ask(stand_in.url, key=key)
    assert "redirect (307)" in failure.cause and not failure.may_pass and other.requests == []
    (request,) = stand_in.requests
    assert request.headers["authorization"] == f"Bearer {key or 'none'}" and "ambient" not in str(request)


def test_a_picture_leaves_upright_and_without_its_metadata(tmp_path):
    photo = Image.open(io.BytesIO(files.marked_photo(6)))
    photo.save(tmp_path / "a.jpg", exif=photo.getexif(), comment="Secret place", xmp=b"Secret author")
    picture, text = message_content(Prompt("Hello", VisualContext(tmp_path / "a.jpg", None, None)))
    sent = base64.b64decode(picture["image_url"]["url"].removeprefix("data:image/jpeg;base64,"))
    assert (tmp_path / "a.jpg").read_bytes().count(b"Secret") == 3 and b"Secret" not in sent
    assert Image.open(io.BytesIO(sent)).size == (300, 200) and text["text"] == "Hello"
