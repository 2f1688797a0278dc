"""Waiting for runs."""


def finished(lab, started):
    lab.wait(started)
    return lab.api.get(f"runs/{started['id']}/")
