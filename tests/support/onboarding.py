"""A sample onboarding and consent text, and the steps that add and take them."""

import re

MARKUP = "<script>alert(1)</script>"
EXAMPLES = [
    {"good": True, "text": "Shall I carry that?", "reason": "It is speech."},
    {"good": False, "text": "A man carries a box.", "reason": "It describes the picture."},
]
QUESTIONS = [
    {"text": "Who is speaking?", "choices": ["You", "The marked person"], "right": 1},
    {"text": "May you repeat a line?", "choices": ["No", "Yes", "Once"], "right": 0},
]
RIGHT, WRONG = [1, 0], [1, 2]


def add_consent(lab, text="We publish your answers.", expect=201):
    return lab.api.post(f"projects/{lab.project}/consent/", {"text": text}, expect)


def add_onboarding(lab, expect=201, **given):
    body = {"project": lab.project, "name": "Basics", "examples": EXAMPLES, "questions": QUESTIONS, **given}
    return lab.api.post("onboardings/", body, expect)


def take_check(worker, batch, choices, expect=200, **given):
    shown = worker.api.get(f"batches/{batch}/onboarding/")
    body = {"attempt": shown["attempts"] + 1, "edition": shown["edition"], "choices": choices, **given}
    return worker.api.post(f"batches/{batch}/onboarding/", body, expect)


def hidden_fields(page):
    return dict(re.findall(r'<input type="hidden" name="([\w-]+)" value="([^"]*)"', page.text))
