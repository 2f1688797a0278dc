"""A submit gets the same reply from the middleware as from DRF, which serves it when its type names a charset."""

import json

import pytest
from django.db import OperationalError
from django.test import Client
from rest_framework.views import APIView

from crowd.work import RETRY_SECONDS_KEY, submit

DIRECT, THROUGH_DRF = "application/json", "application/json; charset=utf-8"
ANSWER = {"answer": {"text": "Mind the gap."}, "next": True}


@pytest.fixture
def dispatched(monkeypatch):
    """Note the path of each request that DRF dispatches."""
    paths, dispatch = [], APIView.dispatch

    def noting(view, request, *arguments, **named):
        paths.append(request.path)
        return dispatch(view, request, *arguments, **named)

    monkeypatch.setattr(APIView, "dispatch", noting)
    return paths


def post(worker, lease, body, content_type=DIRECT, **meta):
    meta = {"HTTP_AUTHORIZATION": f"Token {worker.api.token}", "HTTP_ACCEPT_LANGUAGE": "de", **meta}
    content = body if isinstance(body, bytes) else json.dumps(body)
    client = Client(raise_request_exception=False)
    return client.generic("POST", f"/api/v1/leases/{lease}/submit/", content, content_type, **meta)


def same_reply_both_ways(*arguments, **meta):
    direct, usual = (post(*arguments, content_type, **meta) for content_type in (DIRECT, THROUGH_DRF))
    assert (direct.status_code, direct.content, direct.headers) == (usual.status_code, usual.content, usual.headers)
    return direct


@pytest.fixture
def held(lab):
    worker = lab.worker()
    return worker, worker.claim(lab.batch(pictures=1))["lease"]


def test_a_well_formed_submit_does_not_reach_drf(lab, held, dispatched):
    stored = post(*held, ANSWER).json()
    assert not dispatched and (stored["duplicate"], stored["next"]["reason"]) == (False, "no_work")
    assert same_reply_both_ways(*held, ANSWER).json() == stored | {"duplicate": True}
    assert len(dispatched) == 1
    assert "nicht" in same_reply_both_ways(*held, {"answer": {"text": "Another."}}).json()["detail"]
    assert [answer["id"] for answer in lab.answers()] == [stored["id"]]


def test_a_next_claim_that_is_turned_away_has_its_header(lab, held):
    reply = post(*held, ANSWER, **{RETRY_SECONDS_KEY: lambda: 3})
    assert (reply["Retry-After"], reply.json()["next"]["retry_seconds"]) == ("3", 3)


def test_refusals_are_the_same(lab, held):
    worker, lease = held
    deep = b'{"answer": ' + b"[" * 40 + b"]" * 40 + b"}"
    for body in [{}, [1], ANSWER | {"next": 1}, {"answer": {"\ud800": 1}}, b"{", b"\xff", b'{"answer": NaN}', deep]:
        assert same_reply_both_ways(worker, lease, body).status_code == 400
    assert same_reply_both_ways(worker, lease, {"answer": "x" * 3_000_000}).status_code == 413
    assert same_reply_both_ways(lab.worker(), lease, ANSWER).status_code == 404
    assert same_reply_both_ways(worker, lease, ANSWER, HTTP_HOST="other.example").status_code == 400
    for header, status in {"": 401, "Token dxw_unknown": 401, f"Token {lab.api.token}": 403}.items():
        assert same_reply_both_ways(worker, lease, ANSWER, HTTP_AUTHORIZATION=header).status_code == status
    assert not lab.answers()


@pytest.mark.parametrize(("error", "status"), [(OperationalError("gone"), 503), (KeyError("fault"), 500)])
def test_failures_are_the_same(held, monkeypatch, error, status):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(submit, "submit", fail)
    assert same_reply_both_ways(*held, ANSWER).status_code == status


def test_it_is_rate_limited_and_logged_by_its_route(held, settings, caplog):
    settings.MIDDLEWARE = ["deixis.metrics.RequestMetricsMiddleware", *settings.MIDDLEWARE]
    with caplog.at_level("INFO", "deixis.requests"):
        post(*held, ANSWER)
    assert "POST /api/v1/leases/{id}/submit/ 200" in caplog.text
    settings.REQUESTS_PER_SECOND = 0.001
    assert post(*held, ANSWER).status_code == 429
