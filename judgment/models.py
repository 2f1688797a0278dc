"""What a judgment item shows, and the records by which it is kept from those who must not judge it."""

import uuid

from django.db import models
from django.db.models import Q

from crowd.models import Answer, Batch, Item

KIND = "judgment"
# The key of an answer in `compare` and `select`, and what it holds if neither side is better.
CHOICE, TIE = "choice", "tie"
# The system of a release's own response, and that of the wrong responses among which `select` hides it.
HUMAN, NEGATIVE = "human", "negative"


class Mode(models.TextChoices):
    RATE = "rate", "Rate one response"
    COMPARE = "compare", "Compare two responses"
    SELECT = "select", "Select the true response"


class JudgedItem(models.Model):
    """One thing to judge. It belongs to the one batch for which it was made."""

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="judged")
    batch = models.ForeignKey(Batch, models.CASCADE, db_index=False, related_name="judged_items")
    key = models.UUIDField(help_text="A hash of where it came from, so that a batch takes it once.")
    mode = models.CharField(max_length=10, choices=Mode)
    context = models.JSONField(help_text="What is shown beside the candidates.")
    candidates = models.JSONField(help_text="Each has `text`, `action`, `system` and `answer`. Their order is random.")
    right = models.PositiveSmallIntegerField(null=True, help_text="The place of the right candidate, if there is one.")
    group = models.BigIntegerField(help_text="A hash that the items on one picture or one dialog share.")
    scene = models.ForeignKey(
        Item, models.PROTECT, null=True, related_name="+", help_text="The speaker or the dialog that it shows."
    )
    storage_name = models.CharField(max_length=200, blank=True, help_text="Of its picture.")
    secret = models.UUIDField(help_text="Each worker's order of the candidates is drawn from it.")
    true_pair = models.BigIntegerField(null=True, help_text="The `ShownPair` that would give its true response away.")
    is_identical = models.BooleanField(default=False, help_text="Its sides say the same, so it is a tie unasked.")
    is_gold = models.BooleanField(default=False, help_text="It tests its judges, and is in no result.")
    doubt = models.FloatField(null=True, help_text="The chance of a wrong label, if more judgments are worth buying.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "key"], name="judged_once")]
        indexes = [
            models.Index(fields=["batch"], condition=Q(is_gold=True), name="gold_items"),
            models.Index(fields=["batch", "doubt"], condition=Q(doubt__isnull=False), name="doubted_items"),
        ]


class Role(models.TextChoices):
    JUDGED = "judged"
    # An earlier turn of the dialogue.
    CONTEXT = "context"
    # It answers something else, and only lends its text to a wrong candidate.
    NEGATIVE = "negative"


class ShownAnswer(models.Model):
    """An answer whose text an item shows. Its worker is never offered the item."""

    judged = models.ForeignKey(JudgedItem, models.CASCADE, db_index=False, related_name="shown_answers")
    answer = models.ForeignKey(Answer, models.PROTECT, related_name="shown_in")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["judged", "answer"], name="shown_once")]


class ShownPair(models.Model):
    """That an item shows some text as the response to some utterance, which its judges then know."""

    judged = models.ForeignKey(JudgedItem, models.CASCADE, related_name="shown_pairs")
    pair = models.BigIntegerField(db_index=True, help_text="A hash of the picture, the utterance and the response.")
    is_history = models.BooleanField(
        default=False, help_text="It is shown as what was really said, before the candidates."
    )


class GoldPlan(models.Model):
    """How often a batch's judges get a gold item, and the count that keeps gold within the cost that was shown."""

    batch = models.OneToOneField(Batch, models.CASCADE, primary_key=True, related_name="+")
    every = models.PositiveSmallIntegerField(help_text="One of each this many of a judge's items is gold.")
    secret = models.UUIDField(default=uuid.uuid4, help_text="Which of them that is, is drawn from it.")
    answered_before = models.PositiveIntegerField(default=0, help_text="The batch's answers when it last changed.")
    given = models.PositiveIntegerField(default=0, help_text="The slots that were made for gold since then.")


class Gold(models.Model):
    """What a gold item expects of its judges, besides its right choice."""

    judged = models.OneToOneField(JudgedItem, models.CASCADE, primary_key=True, related_name="gold")
    expected = models.JSONField(help_text="For each question that it tests, the answers that pass.")
    source = models.ForeignKey(Answer, models.PROTECT, null=True, related_name="+", help_text="Empty if it is written.")
    verdict = models.CharField(max_length=10, blank=True, help_text="It is in use only while its source has this one.")
    retired = models.BooleanField(default=False)


class ChangedItem(models.Model):
    """A note that an item's judgments are new or have changed, until they have been compared again."""

    judged = models.ForeignKey(JudgedItem, models.CASCADE, related_name="+")
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="+")
