import pytest

from tests.webhooks.receiver import Receiver, wait_for_senders
from webhooks.origins import read_origins


@pytest.fixture
def receiver(settings):
    """A receiver that the operator allows."""
    with Receiver() as running:
        settings.WEBHOOK_ORIGINS = read_origins(running.url)
        yield running
    wait_for_senders()


@pytest.fixture
def bystander():
    """A receiver that the operator does not allow."""
    with Receiver() as running:
        yield running


@pytest.fixture
def add_webhook(lab, receiver):
    def add(url=None, expect=201, **settings):
        return lab.api.post("webhooks/", {"project": lab.project, "url": url or receiver.url, **settings}, expect)

    return add


@pytest.fixture
def cause_event(lab):
    """A function that pauses a new worker, and returns their id."""
    batch = lab.batch(pictures=1, answers_per_item=10)

    def pause():
        worker = lab.worker()
        worker.answer(batch)
        lab.api.post(f"projects/{lab.project}/ranking/{worker.id}/pause/", {"reason": "Writes nonsense"})
        return worker.id

    return pause
