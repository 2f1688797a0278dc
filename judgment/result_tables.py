"""A batch's results as sentences and tables, for the page, LaTeX and the card, and its labels and judgments as CSV."""

import codecs
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from crowd.models import Batch
from crowd.privacy.erasure import scope_of
from crowd.questions import questions_of
from formats.charts.figures import ResultTable
from formats.csv_export import spreadsheet_csv
from formats.plurals import pluralise
from jobs.files import chunked
from judgment.models import CHOICE, TIE, JudgedItem, Mode
from judgment.records import system_names, usable_judgments
from judgment.results import SIDES, JudgmentTable, Results, measures_of, side_order
from judgment.statistics.agreement import Level
from judgment.statistics.intervals import MIN_CLUSTERS
from releases.draft import pseudonym_of
from releases.scrubbing import Unwanted

Rows = Iterator[Sequence[object]]

_AT_ONCE = 1000
_FINDINGS = {
    "agree": "Raters agree",
    "tentative": "Only tentative agreement",
    "disagree": "Raters disagree",
    "unanimous": "All labels are the same",
    "unmeasured": "Too few judgments",
    "established": "Established",
    "may_be_chance": "Not established: may be chance",
    "not_established": "Not established",
    "too_few": "Not established: too few judgments",
}


@dataclass(frozen=True)
class Standings:
    """One figure, such as a question's mean or the win rate, for all judgments together and for each system."""

    # The name of the question that it is about, and what the figure is.
    name: str
    unit: str
    is_share: bool
    overall: Results | None
    systems: Sequence[Results] = ()
    differences: Sequence[Results] = ()

    @property
    def title(self) -> str:
        return self.unit if self.name == CHOICE else f"{self.name}: {self.unit}"

    @property
    def rows(self) -> list[Results]:
        """Each system, and then all of them together unless that says the same."""
        if self.overall is None or len(self.systems) == 1:
            return list(self.systems)
        return [*self.systems, {"system": "All", **self.overall}]

    def text(self, figures: Results) -> str:
        """Return a value with its interval, if it has one."""
        numbers = [figures["value"], *(figures["interval"] or ())]
        value, *ends = (f"{one * 100:z.1f}" if self.is_share else f"{one:z.3f}" for one in numbers)
        return f"{value} ({ends[0]} to {ends[1]})" if ends else value


def standings_in(results: Results) -> list[Standings]:
    found = []
    if results["mode"] == Mode.SELECT and results["judgments"]:
        accuracy = {"value": results["r10_at_1"], "interval": results["interval"]}
        people = {"system": human_name(results["generated_workers"]), **accuracy}
        people["judgments"] = results["questions"][0]["judgments"]
        found.append(Standings(CHOICE, f"R10@1 with {results['inputs']}, %", True, None, [people]))
    if results["mode"] == Mode.COMPARE:
        found.append(Standings(CHOICE, "Win rate, %", True, None, results["systems"], results["differences"]))
    for question in results["questions"]:
        if "mean" in question:
            unit = f"mean on {question['min']} to {question['max']}"
            unit += ", lower is better" if question["lower_is_better"] else ""
            found.append(_standings(question["name"], unit, False, question))
        for share in question.get("shares", ()):
            found.append(_standings(question["name"], f"% “{share['value']}”", True, share))
    return [one for one in found if one.rows]


def _standings(name: str, unit: str, is_share: bool, figures: Results) -> Standings:
    return Standings(name, unit, is_share, figures["mean"], figures["systems"], figures["differences"])


def human_name(generated_workers: int) -> str:
    return "Human (generated)" if generated_workers else "Human"


def describe_basis(results: Results) -> list[str]:
    """Return sentences on what the figures rest on."""
    counts = [pluralise(results[f"{noun}s"], noun) for noun in ("judgment", "item", "worker")]
    sentences = ["The figures rest on {} of {} by {}.".format(*counts)]
    if generated := results["generated_workers"]:
        sentences.append(f"Of those workers, {pluralise(generated, 'is a program', 'are programs')}.")
    for run in results["runs"]:
        coverage = f" ({run['coverage']})" if "coverage" in run else ""
        sentences.append(f"Run {run['id']} is the model “{run['model']}”{coverage}.")
    if first := results["counted_per_item"]:
        sentences.append(
            f"Only disputed items got more than {first} judgments, so means and alpha use each item's first {first}."
        )
    if identical := results.get("identical_pairs"):
        pairs = pluralise(identical, "pair says", "pairs say")
        sentences.append(f"{pairs} the same on both sides. Nobody was asked about those, and they count as ties.")
    if results["mode"] == Mode.COMPARE and results["judgments"] and not results["systems"]:
        sentences.append("Both sides of each pair come from one system, so there is no win rate.")
    if any(row["interval"] is None for one in standings_in(results) for row in one.rows):
        sentences.append(f"An interval needs {MIN_CLUSTERS} workers and {MIN_CLUSTERS} different pictures or dialogs.")
    return sentences


def result_tables(results: Results) -> list[ResultTable]:
    """Return the tables of figures, of differences and of agreement, less those that would be empty."""
    standings, batch = standings_in(results), results["batch"]
    figures = [
        [one.title, row["system"], one.text(row), row["judgments"], row.get("rank")]
        for one in standings
        for row in one.rows
    ]
    differences = [
        [one.title, pair["higher"], pair["lower"], one.text(pair), _FINDINGS[pair["finding"]]]
        for one in standings
        for pair in one.differences
    ]
    agreement = [
        [one["name"], one["label"], one["level"], _alpha_text(one["alpha"]), _FINDINGS[one["finding"]]]
        for one in results["questions"]
        if one["judgments"]
    ]
    is_compared = results["mode"] == Mode.COMPARE
    coverage = "".join(f". Run {run['id']}: {run['coverage']}" for run in results["runs"] if "coverage" in run)
    tables = [
        ResultTable(
            f"judgments-{batch}",
            "Judgments, with 95% intervals that allow for shared items and raters"
            + (". A tie is half a win" if is_compared else "")
            + (". Systems share a rank unless a difference between them is established" if differences else "")
            + coverage,
            ["Figure", "System", "Value", "Judgments", "Rank"][: 5 if differences else 4],
            figures if differences else [row[:-1] for row in figures],
        ),
        ResultTable(
            f"differences-{batch}",
            "Differences between systems, with 95% intervals. The findings allow for the number of pairs",
            ["Figure", "Higher", "Lower", "Win rate" if is_compared else "Difference", "Finding"],
            differences,
        ),
        ResultTable(
            f"agreement-{batch}",
            "Agreement, as Krippendorff's alpha. From 0.8 it is reliable, and from 0.667 tentative",
            ["Question", "Label", "Level", "Alpha", "Finding"],
            agreement,
        ),
    ]
    return [table for table in tables if table.rows]


def _alpha_text(alpha: float | None) -> str:
    return "–" if alpha is None else f"{alpha:z.3f}"


def as_csv(rows: Rows) -> Iterator[bytes]:
    for number, some in enumerate(chunked(rows, _AT_ONCE)):
        yield spreadsheet_csv(some).removeprefix(codecs.BOM_UTF8 if number else b"")


def summary_rows(results: Results) -> Rows:
    """Yield every figure with one number in a cell. Shares are fractions."""
    yield ["question", "figure", "system", "against", "value", "low", "high", "judgments", "rank", "finding"]
    for one in standings_in(results):
        figure = one.unit.removesuffix(", %").replace("% ", "share of ", 1)
        for row in (*one.rows, *one.differences):
            sides = [row["system"], ""] if "system" in row else [row["higher"], row["lower"]]
            numbers = [row["value"], *(row["interval"] or ("", "")), row["judgments"]]
            yield [one.name, figure, *sides, *numbers, row.get("rank"), row.get("finding")]
    for row in results["questions"]:
        yield [row["name"], f"{row['level']} alpha", "", "", row["alpha"], "", "", row["judgments"], "", row["finding"]]


def worker_rows(results: Results) -> Rows:
    names = [question["name"] for question in results["questions"]]
    yield ["worker", "judgments", *(f"reliability.{name}" for name in names)]
    for judge in results["judges"]:
        yield [judge["worker"], judge["judgments"], *map(judge["reliability"].get, names)]


def label_rows(batch: Batch) -> Rows:
    """Yield each judged item with its aggregated labels."""
    table = JudgmentTable(batch)
    aggregates, sizes = [table.aggregate(measure) for measure in table.measures], Counter(table.items)
    parts = {Level.NOMINAL: ["label", "confidence"], Level.ORDINAL: ["label"]}
    labels = [f"{part}.{measure.name}" for measure in table.measures for part in parts[measure.level]]
    yield ["item", *_item_header(table.mode), "judgments", *labels]
    for some in chunked(sorted(sizes), _AT_ONCE):
        for item, (cells, texts) in _describe_items(batch, some).items():
            row = [item, *cells, sizes[item]]
            for measure, aggregate in zip(table.measures, aggregates, strict=True):
                label = aggregate.labels.get(item)
                # One judgment gives nothing to be confident about.
                confidence = aggregate.confidence.get(item) if sizes[item] > 1 else None
                is_place = table.mode == Mode.SELECT and measure.question is None
                row.append(texts[label or 0] if is_place else label)
                if measure.level == Level.NOMINAL:
                    row.append(confidence and round(confidence, 4))
            yield row


def judgment_rows(batch: Batch) -> Rows:
    """Yield each usable judgment, under its worker's pseudonym."""
    mode, names, salt = batch.judge["mode"], [one.name for one in questions_of(batch)], batch.project.pseudonym_salt
    of_choice = {Mode.RATE: [], Mode.COMPARE: [CHOICE, "winner"], Mode.SELECT: [CHOICE, "right"]}[mode]
    yield ["judgment", "item", "worker", *_item_header(mode), *of_choice, *(f"fields.{name}" for name in names)]
    measures = measures_of(batch)
    for some in chunked(usable_judgments(batch), _AT_ONCE):
        items = _describe_items(batch, {one.item for one in some})
        values = _masked(batch, [[one.values.get(name) for name in names] for one in some])
        for one, given in zip(some, values, strict=True):
            if one.item not in items:
                continue
            (cells, texts), choice = items[one.item], list[object]()
            if mode == Mode.SELECT:
                choice = [texts[measures[0].read(one)], int(one.choice == one.right)]
            elif mode == Mode.COMPARE:
                side = measures[0].read(one)
                choice = [side, TIE if side == TIE else cells[_item_header(mode).index(f"{side}_system")]]
            given = [json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value for value in given]
            yield [one.id, one.item, pseudonym_of(salt, one.worker), *cells, *choice, *given]


def _item_header(mode: str) -> list[str]:
    if mode == Mode.SELECT:
        return ["row", "utterance", "true_response"]
    sides = [f"{side}_" for side in SIDES] if mode == Mode.COMPARE else [""]
    return ["row", "utterance", *(side + part for side in sides for part in ("system", "answer", "text", "action"))]


def _describe_items(batch: Batch, item_ids: Iterable[int]) -> dict[int, tuple[list[Any], list[str]]]:
    """Return the cells under `_item_header` and the candidates' texts, for each item that is still in use."""
    found = JudgedItem.objects.filter(pk__in=list(item_ids), item__withdrawn=False).order_by("pk")
    items = _masked(batch, list(found.values("pk", "context", "candidates", "right")))
    names = system_names(batch, {one["system"] for item in items for one in item["candidates"]})
    described = {}
    for item in items:
        candidates, cells = item["candidates"], [item["context"].get("row"), item["context"].get("utterance")]
        if batch.judge["mode"] == Mode.SELECT:
            cells.append(candidates[item["right"]]["text"])
        else:
            for place in side_order([one["system"] for one in candidates], [one["answer"] for one in candidates]):
                side = candidates[place]
                cells += [names[side["system"]], side["answer"], side["text"], side["action"]]
        described[item["pk"]] = cells, [one["text"] for one in candidates]
    return described


def _masked(batch: Batch, rows: list[Any]) -> list[Any]:
    """Mask the passages that are being erased, whose job has yet to reach every copy."""
    erasing = Unwanted.of(*map(scope_of, batch.project.erasures.filter(finished_at=None)))
    return erasing.masked(rows) if erasing.texts else rows
