import pytest


class ScriptedResponder:
    """Replies with `script(prompt)`, and keeps every prompt that it has answered."""

    def __init__(self):
        self.script, self.asked = lambda prompt: "A", []

    def answer(self, prompts):
        for prompt in prompts:
            reply = self.script(prompt)
            self.asked.append(prompt)
            yield prompt, reply

    def details(self):
        return {}


@pytest.fixture
def responder(monkeypatch):
    """What answers a run in this process, in place of a model."""
    scripted = ScriptedResponder()
    monkeypatch.setattr("modeling.learn.zero_shot.run._new_responder", lambda *arguments: scripted)
    return scripted
