"""A question of each type."""

VERBAL = {"name": "verbal", "type": "text", "label": "Your reply"}
MOOD = {"name": "mood", "type": "choice", "label": "Their mood", "choices": ["Calm", "<b>Cross</b>", "Other"]}
WHY = {"name": "why", "type": "text", "label": "Which?", "shown_if": {"question": "mood", "choice": "Other"}}
CUES = {"name": "cues", "type": "choice", "label": "Cues", "choices": ["Face", "Hands", "Place"], "multiple": True}
SURE = {"name": "sure", "type": "scale", "label": "How sure?", "min_label": "Not at all", "max_label": "Very"}
# A name that every JavaScript object has.
SHARE = {"name": "constructor", "type": "scale", "label": "Share", "min": 0, "max": 100, "required": False}
SPOT = {"name": "spot", "type": "point", "label": "Where is it?"}
THING = {"name": "thing", "type": "box", "label": "Box it", "help": "Tightly."}
EVERY_TYPE = [VERBAL, MOOD, WHY, CUES, SURE, SHARE, SPOT, THING]
