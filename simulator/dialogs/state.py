"""A dialog in the making: its turns, its camera, and what its speakers can be expected to remember."""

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
    def __init__(self, stage: ShopContext, rng: random.Random, start: Pose) -> None:
        self.stage, self.rng = stage, rng
        self.wording = PhraseBuilder(stage.domain, stage.templates, rng)
        self.pose = round_pose(*start)
        self.turns: list[Turn] = []
        self.poses: list[Pose] = []
        self.walks: list[dict[str, Any]] = []
        # The last key frame in which each object was clear.
        self.seen: dict[int, int] = {}

    @property
    def view(self) -> ViewEstimate:
        return self.stage.sight.view(self.pose)

    @property
    def next_frame(self) -> int:
        return len(self.poses)

    @property
    def focus(self) -> list[int]:
        """What a pronoun would now mean. It fades after two turns."""
        return next((list(dict.fromkeys(turn["objects"])) for turn in self.turns[:-3:-1] if turn["objects"]), [])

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
        choices = self.stage.templates[situation]
        used = {turn.get("template") for turn in self.turns[-8:]}
        template = self.rng.choice([one for one in choices.templates if one not in used] or choices.templates)
        said, placeholders = fill_template(template, gaps, sentence=True)
        mentions = sorted(said.mentions, key=lambda mention: mention["span"][0])
        speaker, act = choices.table
        turn = {
            "speaker": speaker,
            "text": said.text,
            "goal": goal,
            "act": act,
            "slots": {},
            "request_slots": [],
            "objects": [mention["object"] for mention in mentions if not mention.get("anchor")],
            "template": template,
            "placeholders": placeholders,
            "mentions": mentions,
            "facts": sorted(said.facts, key=lambda fact: fact["span"]),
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
