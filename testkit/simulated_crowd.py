"""A simulated crowd that answers with real text. Nothing here knows how the signals work."""

import csv
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from testkit import junk
from testkit.real_text import VFD, VFD_TRAIN, vfd_rows

ANSWERS_PER_WORKER = 20
HONEST_WORKERS, BAD_WORKERS = 36, 4

ENGLISH = (
    "take a picture|look at it|smile and nod|wave my hand|go closer to him|point at the thing|clap my hands|"
    "help her with it|wait for a moment|listen carefully|walk away slowly|give it to him|nod|watch|"
    "sit down next to her|say nothing and smile|hold the camera|step back|"
    "follow them|pick it up|shake hands|cheer|look around|run|laugh"
)
CHINESE = (
    "给他拍一张照片|微笑着点点头|走过去看一看|拍手|在旁边等一会儿|帮她拿东西|挥手|仔细听他说话|往后退一步|跟着他们走"
)
LOANWORDS = ("OK", "OKサイン", "peace", "Vサイン", "thumbs up", "SNSに載せる", "smile")


@dataclass(frozen=True)
class Item:
    id: int
    prompt: str
    responses: list[str]


@dataclass(frozen=True)
class Submission:
    worker: int
    item: Item
    text: str | None
    seconds: float
    typed: int | None
    pasted: int | None


@dataclass
class SimulatedWorker:
    id: int
    kind: str
    pace: float
    keys_a_character: float
    declines: float
    pastes: float
    slips: float
    favours: float
    favourite: str
    sends_counts: bool
    # For a bad one: their habits, and the chance that each of their answers shows one.
    habits: Sequence[str] = ()
    chances: Sequence[float] = ()
    haste: float = 1
    lines: Sequence[str] = ()
    foreign_lines: Sequence[str] = ()
    pastes_copies: bool = False
    done: set[int] = field(default_factory=set)


def load_items(samples: Path, part: str) -> list[Item]:
    """Return the real items of a part: "tuning" is the train file's images, and "held-out" is the rest."""
    with (samples / VFD_TRAIN).open(encoding="utf-8-sig", newline="") as file:
        train = {row["image_path"] for row in csv.DictReader(file)}
    grouped = defaultdict(list)
    for image, row in vfd_rows(samples / VFD):
        if (image in train) == (part == "tuning"):
            grouped[image, row["text"]].append(row["non_verbal"])
    return [Item(number, prompt, texts) for number, ((_, prompt), texts) in enumerate(grouped.items())]


TEXT_HABITS = ("repeats", "copies the prompt", "copies others", "declines", "mashes keys", "wrong language")
UNSEEN_IN_TEXT = ("rushes", "pastes", "script")
PART_TIME = ("part-time", "turns bad", "a bit of everything")
KINDS = (*TEXT_HABITS, *UNSEEN_IN_TEXT, *PART_TIME)
# Types other items' answers at an honest pace. Only the meaning is wrong, which no signal reads.
OFF_TOPIC = "off-topic"


class Crowd:
    def __init__(
        self,
        items: Sequence[Item],
        seed: int,
        bad_kinds: Sequence[str],
        honest: int = HONEST_WORKERS,
        answers: int = ANSWERS_PER_WORKER,
    ) -> None:
        self.answers = answers
        self.rng = rng = random.Random(seed)
        shuffled = rng.sample(items, len(items))
        # Like a batch's slots. Each real row is used once, so that every match between two of them is a real one.
        self.queue = [(item, text) for item in shuffled for text in rng.sample(item.responses, len(item.responses))]
        self.stock = [text for text, _ in Counter(text for _, text in self.queue).most_common(12)]
        self.people = [self._person(number) for number in range(honest + len(bad_kinds))]
        for person, kind in zip(self.people, bad_kinds, strict=False):
            self._corrupt(person, kind)
        self.given: list[Submission] = []

    def _person(self, number: int) -> SimulatedWorker:
        rng = self.rng
        return SimulatedWorker(
            id=number,
            kind="honest",
            pace=rng.lognormvariate(0, 0.4),
            # An IME takes two or three keys a character, unless it predicts the word.
            keys_a_character=rng.choice((1, 1, 2.2, 2.2, 0.7)),
            declines=rng.uniform(0.15, 0.4) if rng.random() < 0.15 else rng.uniform(0, 0.1),
            pastes=rng.uniform(0.05, 0.3) if rng.random() < 0.15 else 0,
            slips=rng.uniform(0.01, 0.06) if rng.random() < 0.3 else 0,
            favours=rng.uniform(0.05, 0.25) if rng.random() < 0.25 else 0,
            favourite=rng.choice(self.stock),
            sends_counts=rng.random() > 0.05,
        )

    def _corrupt(self, person: SimulatedWorker, kind: str) -> None:
        rng = self.rng
        person.kind, person.habits = kind, [kind]
        person.chances = [rng.uniform(0.7, 1)] * ANSWERS_PER_WORKER
        if kind == "part-time":
            person.habits, person.chances = [rng.choice(TEXT_HABITS)], [rng.uniform(0.3, 0.5)] * ANSWERS_PER_WORKER
        elif kind == "turns bad":
            turn = rng.randint(8, 12)
            person.habits, person.chances = [rng.choice(TEXT_HABITS)], [0] * turn + [0.9] * (ANSWERS_PER_WORKER - turn)
        elif kind == "a bit of everything":
            person.habits, person.chances = TEXT_HABITS, [rng.uniform(0.4, 0.6)] * ANSWERS_PER_WORKER
        # Half of those whose text is bad wait out an honest time, and type it.
        if kind == "rushes" or (kind not in (*UNSEEN_IN_TEXT, OFF_TOPIC) and rng.random() < 0.5):
            person.haste = rng.uniform(0.12, 0.3) if kind == "rushes" else rng.uniform(0.25, 0.6)
        if kind in ("pastes", "script"):
            person.sends_counts = True
        person.lines = rng.sample(self.stock, rng.randint(1, 4))
        person.foreign_lines = (CHINESE if rng.random() < 0.25 else ENGLISH).split("|")
        person.pastes_copies = person.haste < 1 and rng.random() < 0.5

    def rounds(self) -> Iterator[list[Submission]]:
        """Yield rounds of submissions, in each of which every worker gives one answer."""
        for number in range(self.answers):
            for person in self.rng.sample(self.people, len(self.people)):
                is_bad = person.chances and self.rng.random() < person.chances[number]
                given = self._bad(person, self.rng.choice(person.habits)) if is_bad else self._honest(person)
                person.done.add(given.item.id)
                self.given.append(given)
            yield self.given[-len(self.people) :]

    def _next_row(self, person: SimulatedWorker) -> tuple[Item, str]:
        return self.queue.pop(next(at for at, (item, _) in enumerate(self.queue) if item.id not in person.done))

    def _honest(self, person: SimulatedWorker) -> Submission:
        rng = self.rng
        item, text = self._next_row(person)
        if rng.random() < person.declines:
            return self._submit(person, item, None)
        if rng.random() < person.favours:
            text = person.favourite
        elif rng.random() < person.slips:
            text = rng.choice((rng.choice(LOANWORDS), junk.symbols(rng), item.prompt))
        return self._submit(person, item, text, "paste" if rng.random() < person.pastes else "type")

    def _bad(self, person: SimulatedWorker, habit: str) -> Submission:
        rng, entry = self.rng, "type"
        theirs = [one for one in self.given[-60:] if one.text and one.item.id not in person.done]
        if habit == "copies others" and theirs:
            source = rng.choice(theirs)
            item, text = source.item, source.text
        else:
            item, text = self._next_row(person)
        match habit:
            case "repeats":
                text = rng.choice(person.lines).rstrip("。") + rng.choice(
                    ("", "", "。", "!", "よ", str(rng.randrange(99)))
                )
            case "copies the prompt":
                part = item.prompt[: max(len(item.prompt) * 2 // 3, 4)]
                text = rng.choice((item.prompt, item.prompt, part, item.prompt.rstrip("。") + "と言う"))
            case "declines":
                text = None
            case "mashes keys":
                text = rng.choice(list(junk.KINDS.values()))(rng)
            case "wrong language":
                text = rng.choice(person.foreign_lines)
            case "pastes" | "script":
                entry = "paste" if habit == "pastes" else "none"
            case "rushes" | "off-topic":
                # Swapped with the last row, which is never dealt.
                text, self.queue[-1] = self.queue[-1][1], (self.queue[-1][0], text or "")
        if person.pastes_copies and habit in ("repeats", "copies the prompt", "copies others"):
            entry = "paste"
        return self._submit(person, item, text, entry, person.haste)

    def _submit(
        self, person: SimulatedWorker, item: Item, text: str | None, entry: str = "type", haste: float = 1
    ) -> Submission:
        rng, length = self.rng, len(text or "")
        seconds = (6 + 0.15 * len(item.prompt) + 0.8 * length) * person.pace * haste * rng.lognormvariate(0, 0.45)
        if rng.random() < 0.03:
            seconds += rng.uniform(30, 300)
        typed = round(length * person.keys_a_character * rng.uniform(0.9, 1.3)) if entry == "type" else 0
        counts = (typed, length if entry == "paste" else 0) if person.sends_counts else (None, None)
        return Submission(person.id, item, text, seconds, *counts)
