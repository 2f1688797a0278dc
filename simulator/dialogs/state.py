"""The state of a dialog: its turns, its camera, and what its speakers remember."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

from simulator.dialogs.phrase_builder import PhraseBuilder
from simulator.dialogs.shop_context import ShopContext
from simulator.dialogs.templates import Phrase, fill_template
from simulator.navigation.camera_motion import standing_poses
from simulator.navigation.moves import round_pose
from simulator.pose import FPS, Pose
from simulator.visibility.spatial_relations import ViewEstimate

Turn = dict[str, Any]

_WORDS_PER_SECOND, _PAUSE_SECONDS = 3.4, 0.5


class DialogState:
    def __init__(self, context: ShopContext, rng: random.Random, start: Pose) -> None:
        self.context, self.rng = context, rng
        self.phrases = PhraseBuilder(context.domain, context.templates, rng)
        self.pose = round_pose(*start)
        self.turns: list[Turn] = []
        self.poses: list[Pose] = []
        self.walks: list[dict[str, Any]] = []
        # The last key frame in which each object was clear.
        self.seen: dict[int, int] = {}

    @property
    def view(self) -> ViewEstimate:
        return self.context.view(self.pose)

    @property
    def next_frame(self) -> int:
        return len(self.poses)

    @property
    def focus(self) -> list[int]:
        """The objects that a pronoun would mean. They fade after two turns."""
        for turn in reversed(self.turns[-2:]):
            if turn["objects"]:
                return list(dict.fromkeys(turn["objects"]))
        return []

    def discussed(self, act: str | None = None) -> list[int]:
        turns = (turn for turn in self.turns if act in (None, turn["act"]))
        return list(dict.fromkeys(one for turn in turns for one in turn["objects"]))

    def say(
        self,
        situation: str,
        goal: str,
        gaps: Mapping[str, Phrase],
        *,
        then: Sequence[Pose] = (),
        after: Sequence[Pose] = (),
        **labels: Any,
    ) -> Turn:
        """Add a turn from the situation's templates. Its objects are those that its text mentions."""
        choices = self.context.templates[situation]
        used = {turn.get("template") for turn in self.turns[-8:]}
        template = self.rng.choice([one for one in choices.templates if one not in used] or choices.templates)
        phrase, placeholders = fill_template(template, gaps, sentence=True)
        mentions = sorted(phrase.mentions, key=lambda mention: mention["span"][0])
        speaker, act = choices.table
        turn = {
            "speaker": speaker,
            "text": phrase.text,
            "goal": goal,
            "act": act,
            "slots": {},
            "request_slots": [],
            "objects": [mention["object"] for mention in mentions if not mention.get("anchor")],
            "template": template,
            "placeholders": placeholders,
            "mentions": mentions,
            "facts": sorted(phrase.facts, key=lambda fact: fact["span"]),
        }
        return self.add_turn(turn | labels, then=then, after=after)

    def add_turn(self, fields: Mapping[str, Any], *, then: Sequence[Pose] = (), after: Sequence[Pose] = ()) -> Turn:
        """Give a turn its frames. It is spoken `after` one movement, and `then` comes another."""
        first = self.next_frame
        self.poses += after[:-1]
        self.pose = after[-1] if after else self.pose
        key_frame = self.next_frame
        self.seen |= dict.fromkeys(self.view.clear, key_frame)
        speech = round(FPS * (_PAUSE_SECONDS + len(fields["text"].split()) / _WORDS_PER_SECOND))
        # People set off before the sentence has ended.
        self.poses += [*standing_poses(self.pose, max(speech // 2, speech - len(then)), self.rng), *then]
        self.pose = then[-1] if then else self.pose
        turn = {**fields, "frames": [first, self.next_frame - 1], "key_frame": key_frame}
        turn.setdefault("phase", "active" if then or after else "static")
        self.turns.append(turn)
        return turn
