"""Scoring a file of predictions against a test split, through `deixis score predictions`."""

import csv
import json
import subprocess
import sys

import pytest
from sacrebleu import corpus_bleu, corpus_chrf

from deixis.standalone_commands.score import score_command
from tests.support.samples import sample
from tests.support.uploads import json_lines

RESPONSES = ["That is a very fine red hat", "I would not wear that hat at all", "The bus leaves in ten minutes", "Two"]
GOOD = b'{"id": 0, "scores": [1, 0, 0]}\n\n'


def split_of(responses):
    """Return rows of which the first two respond to the same utterance."""
    return [
        {"id": at, "utterance": "Look", "image": f"{max(at, 1)}.png", "response": text, "negatives": ["No", "Maybe"]}
        for at, text in enumerate(responses)
    ]


@pytest.fixture
def score(tmp_path, capsys):
    """Return the result, or else the refusal."""

    def run(lines, rows=None):
        (tmp_path / "test.jsonl").write_bytes(json_lines(rows or split_of(RESPONSES)))
        (tmp_path / "mine.jsonl").write_bytes(lines if isinstance(lines, bytes) else json_lines(lines))
        status = score_command(["predictions", str(tmp_path), str(tmp_path / "mine.jsonl")])
        out, err = capsys.readouterr()
        assert bool(status) != bool(out)
        return err if status else json.loads(out)

    return run


def texts(*generated):
    return [{"id": at, "text": text} for at, text in enumerate(generated)]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (GOOD + b'{"id": 9, "scores": [1, 0, 0]}', "Line 3: No test row has the id 9."),
        (GOOD + b'{"id": "0", "scores": [1, 0, 0]}', 'Line 3: The id "0" is on line 1 already.'),
        (GOOD + b'{"id": true, "scores": [1, 0, 0]}', 'Line 3: It needs an "id"'),
        (GOOD + b'{"id": 1, "scores": [1, NaN, 0]}', "Line 3: Score 2 is NaN"),
        (GOOD + b'{"id": 1, "scores": [1e999, 0, 0]}', "Line 3: Score 1 is Infinity"),
        (GOOD + b'{"id": 1, "scores": [1, 0]}', 'Line 3: The length of "scores" is 2, but the question has 3'),
        (GOOD + b'{"id": 1, "scores": [1, 0', "Line 3: The line is not valid JSON"),
        (GOOD + b'{"id": 1, "text": "Hi"}', 'Line 3: It has "text", but line 1 has "scores"'),
        (b'{"id": 1, "choice": "No", "text": "Hi"}', 'Line 1: It has both "choice" and "text"'),
        (b'{"id": 1, "choice": 0}', "and not its place"),
        (b'{"id": 1, "choice": "Yes"}', "none of the question's candidates"),
        (b'{"id": 1, "text": "\\ud800"}', "cannot be stored"),
        (json_lines(texts("a" * 10_001)), "longer than 10,000"),
        (b'{"id": 1, "text": null}', "Every prediction in the file is null"),
        (b'{"id": 77, "text": "Hi"}', "another release, task or split"),
        (json_lines(split_of(RESPONSES)), 'Line 1: It has none of "scores"'),
        (b"id,choice\n1,No\n", "This is not a file of predictions"),
        (b"PK\x03\x04" + bytes(60), "zip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_line_and_cause(score, data, cause):
    assert cause in score(data)


def test_a_choice_gives_one_recall_and_is_read_as_programs_write_it(score):
    lines = [
        {"id": 3.0, "choice": " two\n", "scores": None},
        {"id": "2", "choice": RESPONSES[2]},
        {"id": 1, "choice": ""},
        {"id": 0, "choice": "No"},
    ]
    result = score(json.dumps(lines, indent=1).encode("utf-16"))
    assert result["metrics"] == {"r10_at_1": 0.5, "r10_at_2": None, "r10_at_5": None, "r2_at_1": None}
    assert (result["details"]["missing"], list(result["details"]["intervals"])) == (1, ["r10_at_1"])


def test_a_row_without_negatives_is_left_out_and_its_line_is_no_error(score):
    rows = [*split_of(RESPONSES), {"id": 4, "utterance": "Hi", "response": "Hello", "negatives": []}]
    result = score([{"id": 0, "scores": [1, 0, 0]}, {"id": 4, "scores": [1]}], rows)
    assert (result["metrics"]["r10_at_1"], result["details"]["test_questions"]) == (0.25, 4)


def test_generated_texts_are_scored_against_every_response_to_their_utterance(score):
    swapped = score(texts(RESPONSES[1], RESPONSES[0], *RESPONSES[2:]))
    assert swapped["metrics"] == pytest.approx(dict.fromkeys(["bleu", "chrf", "corpus_bleu", "corpus_chrf"], 1))
    generated = ["I would not wear a very fine red hat.", "A hat", "The bus leaves in two hours", ""]
    references = [[RESPONSES[0], RESPONSES[0], *RESPONSES[2:]], [RESPONSES[1], RESPONSES[1], None, None]]
    result = score(texts(*generated))
    assert result["metrics"]["corpus_bleu"] == pytest.approx(corpus_bleu(generated, references).score / 100)
    assert result["metrics"]["corpus_chrf"] == pytest.approx(corpus_chrf(generated, references).score / 100)
    assert result["details"]["missing"] == 1
    assert score(texts(*RESPONSES[:3]))["metrics"]["bleu"] == pytest.approx(0.75)


def test_one_reply_to_everything_is_at_chance(score):
    responses = [letter * 4 for letter in "abcdefghijkl"]
    assert score(texts(*["cccc"] * 12), split_of(responses))["details"]["at_chance"] == ["chrf"]
    assert score(texts(*responses), split_of(responses))["details"]["at_chance"] == []


def test_japanese_is_scored_by_its_words_however_it_is_spaced(score):
    rows = split_of(["きれい な 写真 を 撮る"])
    assert score(texts("きれいな写真を撮る"), rows)["metrics"]["corpus_bleu"] == pytest.approx(1)
    # Four of five words, three of four pairs, two of three triples and one of two runs of four.
    assert score(texts("きれいな写真を見る"), rows)["metrics"]["corpus_bleu"] == pytest.approx((1 / 5) ** 0.25)


def test_the_papers_scores_give_the_known_figures_and_a_win_over_a_copy_is_pointed_out(score):
    published = map(json.loads, sample("vfd/paper_scores.jsonl").read_bytes().splitlines())
    scored = {(one["image_path"], one["candidates"][0], *sorted(one["candidates"])): one for one in published}
    with sample("vfd/selection/non_verbal_test_with_negative.csv").open(encoding="utf-8", newline="") as file:
        questions = list(csv.DictReader(file))
    rows, tied, own = [], [], []
    for at, question in enumerate(questions):
        texts = [question["ground_truth"], *(question[f"negative_{n}"] for n in range(1, 10))]
        paper = scored[question["image_path"], texts[0], *sorted(texts)]
        rows.append({"id": at, "utterance": question["utterance"], "response": texts[0], "negatives": texts[1:]})
        tied.append({"id": at, "scores": [paper["scores"][paper["candidates"].index(text)] for text in texts]})
        own.append({"id": at, "scores": paper["scores"]})

    def figures(result):
        return [round(result["metrics"][f"r10_at_{k}"] * 100, 1) for k in (1, 2, 5)]

    known, by_place = score(tied, rows), score(own, rows)
    assert (figures(known), known["details"]["warnings"]) == ([46.8, 67.3, 92.4], [])
    assert figures(by_place) == [47.6, 67.9, 92.4]
    assert "also a negative's, with a lower score: 6." in by_place["details"]["warnings"][0]


def test_the_command_needs_neither_django_nor_torch(score, tmp_path):
    expected = score(texts(*RESPONSES))
    program = "import sys; sys.modules.update(django=None, torch=None); from deixis.cli import main; main()"
    command = [sys.executable, "-c", program, "score", "predictions", tmp_path, tmp_path / "mine.jsonl"]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout) == expected
