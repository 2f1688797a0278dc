"""The shares of a training split, and their negatives."""

import json
from collections import Counter

from modeling.learning_curves.shares import SHARES, TrainingSplit, training_plan


def split_of(folder, rows):
    (folder / "whole.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return TrainingSplit(folder / "whole.jsonl")


def share_of(split, folder, share, seed=0):
    size = split.write_share(folder / "train.jsonl", share, seed)
    rows = [json.loads(line) for line in (folder / "train.jsonl").read_bytes().splitlines()]
    assert size.rows == len(rows)
    return rows


def row(number, **more):
    texts = {"utterance": f"Look at {number}", "response": f"Reply {number}", "negatives": ["From elsewhere"]}
    return {"id": number, "image": f"{number // 3}.jpg", **texts, **more}


def test_shares_are_nested_whole_pictures_that_the_seed_chooses(tmp_path):
    split = split_of(tmp_path, map(row, range(96)))
    shares = [share_of(split, tmp_path, share) for share in SHARES]
    ids = [{one["id"] for one in rows} for rows in shares]
    assert [len(some) for some in ids] == [6, 12, 24, 48, 96]
    assert ids[0] < ids[1] < ids[2] < ids[3] < ids[4]
    assert {count for rows in shares for count in Counter(one["image"] for one in rows).values()} == {3}
    assert share_of(split, tmp_path, 1 / 4) == shares[2]
    assert {one["id"] for one in share_of(split, tmp_path, 1 / 4, seed=1)} != ids[2]
    assert training_plan(2**32 - 1, 2)[len(SHARES) - 1 :][:2] == [(1, 2**32 - 1), (1 / 16, 0)]


def test_negatives_are_the_shares_own_responses_and_never_true_or_said_before(tmp_path):
    rows = [row(number) for number in range(96)]
    for number in range(0, 96, 3):
        rows[number + 1]["utterance"] = f"LOOK AT {number}!"
        rows[number + 2]["history"] = [f"reply {number}."]
    split = split_of(tmp_path, rows)
    for seed in range(10):
        share = share_of(split, tmp_path, 1 / 16, seed)
        writer = {one["response"]: one["id"] for one in share}
        for one in share:
            [negative], first = one["negatives"], one["id"] // 3 * 3
            assert writer[negative] not in ({first, first + 2} if "history" in one else {first, first + 1})


def test_a_common_response_is_a_negative_as_often_as_it_is_true(tmp_path):
    rows = [row(number, **({"response": "Nod"} if number % 10 == 0 else {})) for number in range(6000)]
    share = share_of(split_of(tmp_path, rows), tmp_path, 1 / 2)
    assert 0.08 < sum(one["negatives"] == ["Nod"] for one in share) / len(share) < 0.11


def test_every_share_has_a_picture_file_and_rows_without_a_picture_go_by_their_utterance(tmp_path):
    unseen = [row(number, image=None, utterance=f"Hello {number // 2}", response="Hi") for number in range(128)]
    split = split_of(tmp_path, [*unseen, row(500, media="media/a.jpg", response="Hi")])
    share = share_of(split, tmp_path, 1 / 16)
    assert split.pictures == 65 and len(share) == 9 and share[-1]["id"] == 500
    assert all(one["negatives"] == [] for one in share)
