"""Uploading predictions for a release's test split."""

import json


def json_lines(lines):
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def send(api, release, lines, name="Mine", task="verbal", **fields):
    """Post lines, or a file's bytes, and return the response."""
    file = ("predictions.jsonl", lines if isinstance(lines, bytes) else json_lines(lines))
    data = {"task": task, "name": name, **fields}
    return api.request("POST", f"releases/{release}/predictions/", data=data, files={"file": file})


def uploaded(lab, release, lines, state="done", **fields):
    """Return the run that an upload becomes, once its job has ended."""
    reply = send(lab.api, release, lines, **fields)
    assert reply.status_code == 202, reply.text
    lab.wait(reply.json(), state)
    return lab.api.get(f"runs/{reply.json()['id']}/")
