"""Questions of every type, and answers to them."""

TEXT = {"name": "text", "type": "text"}
MOOD = {"name": "mood", "type": "choice", "label": "How do they feel?", "choices": ["glad", "悲しい", "other"]}
WHY = {
    "name": "why",
    "type": "text",
    "label": "Say how",
    "min_length": 2,
    "max_length": 40,
    "shown_if": {"question": "mood", "choice": "other"},
}
SEEN = {
    "name": "seen",
    "type": "choice",
    "label": "What do you see?",
    "choices": ["cup", "null", "犬"],
    "multiple": True,
    "max_choices": 2,
    "required": False,
}
SURE = {"name": "sure", "type": "scale", "label": "How sure?", "min": 0, "max": 4, "max_label": "Certain"}
SPOT = {"name": "spot", "type": "point", "label": "Point at it", "required": False}
AREA = {"name": "area", "type": "box", "label": "Box it", "required": False}
ADDED = [MOOD, WHY, SEEN, SURE, SPOT, AREA]

GIVEN = {"mood": "glad", "sure": 0}
STORED = {"mood": "glad", "why": None, "seen": None, "sure": 0, "spot": None, "area": None}
FULL = {"mood": "other", "why": "Tired out", "seen": ["cup", "犬"], "sure": 4, "spot": [0.5, 0.25]}
FULL["area"] = [0.1, 0.2, 0.6, 0.9]


def change(lab, batch, questions, expect=200, **more):
    return lab.api.call("PATCH", f"batches/{batch}/", {"questions": questions, **more}, expect)
