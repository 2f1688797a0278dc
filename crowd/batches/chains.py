"""Longer dialogues: which responses a batch continues, and making the items of their later turns."""

from crowd.models import MAX_TURNS, Batch
from projects.errors import invalid

# Uncapped branching grows so fast that one mistyped number could ask for millions of answers.
MAX_ANSWERS_IN_A_DIALOGUE = 10_000


def first_turn(batch: Batch) -> int:
    """Return the number of the first turn that the batch collects. A dialogue's opening utterance is turn 1."""
    if batch.follows is not None and batch.follows.kind == batch.kind:
        return last_turn(batch.follows) + 1
    return 3 if batch.follows_imported else 2


def last_turn(batch: Batch) -> int:
    return batch.max_turns or first_turn(batch)


def branches_of(batch: Batch, responses: int) -> int:
    """Return how many of this many responses to one turn the batch continues."""
    return min(responses, batch.max_branches or responses)


def check_chain_settings(batch: Batch) -> None:
    """Refuse settings for longer dialogues that do not suit the batch's kind, or one another."""
    if not batch.task_kind.has_turns:
        for name in ("follows_imported", "max_turns", "max_branches", "allow_own_turns"):
            if getattr(batch, name):
                raise invalid(name, f"A batch of the kind {batch.kind} does not collect the turns of a dialogue.")
        return
    if batch.follows is not None and batch.follows_imported:
        raise invalid("follows_imported", "Follow either a batch or the imported responses, not both.")
    followed = batch.follows
    while followed is not None:
        if followed.pk == batch.pk:
            raise invalid("follows", "A batch cannot follow itself, or one that follows it. Set its turns instead.")
        followed = followed.follows
    first, last = first_turn(batch), last_turn(batch)
    if first > MAX_TURNS:
        raise invalid("follows", f"That batch's dialogues already have {MAX_TURNS} turns, which is the most.")
    if last < first:
        raise invalid("max_turns", f"This batch begins at turn {first}, so give {first} or more, or leave it empty.")
    branches = branches_of(batch, batch.answers_per_item)
    answers = batch.answers_per_item * sum(branches**step for step in range(last - first + 1))
    if answers > MAX_ANSWERS_IN_A_DIALOGUE:
        raise invalid(
            "max_branches",
            f"One item would grow into {answers:,} answers, and the most is {MAX_ANSWERS_IN_A_DIALOGUE:,}. Continue "
            "fewer of the responses to each turn, or ask for fewer turns.",
        )
