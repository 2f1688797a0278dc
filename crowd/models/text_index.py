"""The index by which a search for text reads only a few answers. `crowd/review/text_index.py` explains it."""

from django.db import models

from projects.models import Project


class TextBlock(models.Model):
    """A project's answers in one block of ids, as they were when they were indexed."""

    project = models.ForeignKey(Project, models.CASCADE, db_index=False, related_name="+")
    number = models.BigIntegerField()
    count = models.BigIntegerField(default=0, help_text="It is 0 while the block is being indexed.")
    id_sum = models.BigIntegerField(default=0)
    words = models.BinaryField(default=b"", help_text="Those that have bitmaps of their own, with spaces between.")

    class Meta:
        db_table = "text_index_blocks"
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_text_block_a_number")]


class TextBitmap(models.Model):
    """Which of a block's answers have one key. `crowd/review/text_bitmaps.py` says what the keys are."""

    block = models.ForeignKey(TextBlock, models.CASCADE, db_index=False, related_name="+")
    key = models.BinaryField()
    bits = models.BinaryField(help_text="One for each id of the block, or a list of those that are set.")

    class Meta:
        db_table = "text_index_bitmaps"
        constraints = [models.UniqueConstraint(fields=["block", "key"], name="one_bitmap_a_key")]
