"""The eight examples of Table 3 in the SIMMC-VR paper, read from a text copy of it, since we may not copy them."""

import re

PAPER = "../papers/simmc-vr.txt"

_ROW = re.compile(r"^(User|Assistant)?\t[A-Z_]+ [A-Z_]+:[A-Z_]+\t(.+) ⇒ '(.+)'$", re.MULTILINE)
_OBJECT = re.compile(r"OID:(\d+) \((\w+), ?(\w+)\)")
_VALUE = re.compile(r"\{(\w+):(\w+)\}")
_GAP_NAME = re.compile(r" ?\{(object|search-filter|slot-values|direction|relation)\}")
_PLAIN_WORDS = {"{far-left}": "the far left", "{on-right} to": "on the right of", "{": "", "}": "", "[": "", "]": ""}


def read_table_3(path):
    """Return the turns with their templates filled in, the products by object, and the paraphrases."""
    turns, products, paraphrases, speaker = [], {}, [], None
    for role, template, paraphrase in _ROW.findall(path.read_text(encoding="utf-8")):
        speaker = role.lower() or speaker
        named = _OBJECT.findall(template)
        products |= {int(one): {"type": noun, "color": colour} for one, noun, colour in named}
        text = _VALUE.sub(r"\1 \2", _OBJECT.sub(r"the \3 \2", _GAP_NAME.sub("", template)))
        for mark, words in _PLAIN_WORDS.items():
            text = text.replace(mark, words)
        objects = [int(one) for one, _, _ in named]
        turns.append({"speaker": speaker, "slots": dict(_VALUE.findall(template)), "objects": objects, "text": text})
        paraphrases.append(re.sub("</?u>", "", paraphrase))
    assert len(turns) == 8, f"{path} should have Table 3 as eight rows with tabs"
    return turns, products, paraphrases
