import itertools
import signal
import threading
from collections import Counter

import requests

from testkit.lab import Lab, fresh_answer
from testkit.polling import eventually
from tests.support.races import at_once


def utterances(count):
    return [(f"Line {number}", f"{number}.jpg", "1", "", "") for number in range(count)]


def test_32_workers_on_200_items_leave_exactly_five_answers_each(live):
    live.import_dialogue(utterances(200))
    batch = live.batch("response")
    done = at_once(lambda worker: worker.work_through(batch), live.workers(32))
    assert all(len(items) == len(set(items)) for items in done)
    stored = Counter(answer["item"] for answer in live.answers(f"batch={batch}"))
    assert stored == Counter(itertools.chain(*done))
    assert Counter(stored.values()) == {5: 200}
    assert live.slots(batch)["complete"]


def test_200_workers_arriving_together_each_get_a_task_or_a_clear_refusal(live):
    live.import_dialogue(utterances(30))
    batch = live.batch("response")
    replies = at_once(lambda worker: worker.claim(batch), live.workers(200))
    assert Counter(reply.get("reason", "lease") for reply in replies) == {"lease": 150, "try_again_later": 50}


def test_the_scheduler_reopens_abandoned_slots_and_feeds_followers_unasked(live):
    first = live.batch(pictures=2, lease_seconds=1)
    follower, worker = live.batch("response", follows=first), live.worker()
    worker.answer(first)
    assert worker.claim(first)["lease"]
    assert eventually(lambda: (live.slots(first)["open"], live.slots(follower)["open"]) == (1, 5))


def test_every_acknowledged_answer_survives_kill_9(own_server):
    own_server.environment["DEIXIS_WEB_PROCESSES"] = "2"
    lab = Lab(own_server.start().admin)
    lab.import_dialogue(utterances(80))
    batch, workers = lab.batch("response"), lab.workers(8)
    acknowledged, enough = {}, threading.Event()

    def work_until_cut_off(worker):
        try:
            claimed = worker.claim(batch)
            while claimed["lease"]:
                answer = fresh_answer(claimed["item"])
                reply = worker.submit(claimed["lease"], answer, next=True)
                acknowledged[reply["id"]], claimed = answer, reply["next"]
                if len(acknowledged) >= 100:
                    enough.set()
        except requests.RequestException:
            return

    def kill_everything():
        victims = own_server.children("granian")
        assert enough.wait(60)
        for process in victims:
            process.kill()
        own_server.stop(signal.SIGKILL)

    at_once(lambda worker: work_until_cut_off(worker) if worker else kill_everything(), [None, *workers])
    assert 100 <= len(acknowledged) < 400
    own_server.start()
    at_once(lambda worker: worker.work_through(batch), workers)
    stored = lab.answers(f"batch={batch}")
    assert acknowledged.items() <= {answer["id"]: answer["answer"] for answer in stored}.items()
    assert Counter(Counter(answer["item"] for answer in stored).values()) == {5: 80}


def test_japanese_text_downloads_whole(live):
    live.import_dialogue(
        [(f"①髙〜～😀の{number}番です", f"{number}.jpg", "1", "そうですね" * 3, "") for number in range(50)]
    )
    release = live.release(ratios=[1, 0, 0])
    reply = live.api.request("GET", f"releases/{release}/splits/verbal/train.jsonl")
    promised = live.api.get(f"releases/{release}/")["manifest"]["files"]["verbal/train.jsonl"]["bytes"]
    assert int(reply.headers["Content-Length"]) == len(reply.content) == promised > len(reply.text)
    assert reply.text.startswith("{") and reply.text.count("①髙〜～😀") == 50
