"""Stopping a real server while a run waits for its endpoint."""

import signal
import sqlite3
from contextlib import closing

import pytest

from testkit.lab import Lab
from testkit.polling import eventually
from tests.support.training import pictured_release


@pytest.mark.any_deployment
def test_a_stopping_server_sends_no_more_and_waits_for_the_reply_under_way(own_server, stand_in):
    own_server.environment["DEIXIS_ENDPOINT_LAB_URL"] = stand_in.url
    lab, stand_in.script = Lab(own_server.start().admin), {4: stand_in.held_back}
    lab.api.post(f"projects/{lab.project}/endpoints/allow/", {"endpoint": "lab"})
    body = {"release": pictured_release(lab, 8, ratios=[0.5, 0, 0.5]), "task": "verbal", "recipe": "zero-shot"}
    lab.api.post("runs/", body | {"settings": {"endpoint": "lab", "model": "chat", "inputs": "U"}}, 202)
    eventually(lambda: len(stand_in.requests) == 4, 60)
    own_server.process.send_signal(signal.SIGTERM)
    eventually(lambda: "last replies" in own_server.log, 20)
    stand_in.released.set()
    own_server.process.wait(60)
    with closing(sqlite3.connect(own_server.folder / "data/deixis.sqlite3")) as database:
        assert database.execute("SELECT state FROM modeling_endpointrequest").fetchall() == [("answered",)] * 4
