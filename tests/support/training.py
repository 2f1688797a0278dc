"""A small release and a tiny encoder, for tests that train."""

from testkit import files

TINY = {"encoder": "google/bert_uncased_L-2_H-128_A-2", "learning_rate": 0.001}
# The default image encoder is a download of 1.5 GB, and five times the work.
SMALL_IMAGE_ENCODER = "facebook/dinov2-small"
TINY_WITH_PICTURES = TINY | {"image_encoder": SMALL_IMAGE_ENCODER}


def pictured_release(lab, pictures=40, mark="", **settings):
    """Return a release of pictured dialogues. `mark` goes before every utterance."""
    lab.import_pictures(pictures)
    lab.import_dialogue([(mark + row[0], *row[1:]) for row in files.dialogue(pictures)])
    return lab.release(**settings)
