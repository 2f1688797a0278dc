"""Which paraphrases a release takes, and the split of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count, groupby, starmap

from crowd.kinds import KINDS, RuleAgainst
from crowd.models import Answer
from crowd.usable import USABILITY_COLUMNS, why_unusable
from jobs.context import Progress
from paraphrase.models import KIND, Dialog
from projects.models import Project
from releases.frozen import Row
from releases.lineage import inherit_splits
from releases.mentions import NAMES_A_WORKER, WorkerNames
from releases.models import DIALOG_RATIOS, DIALOGS, SPLITS, WORKER_ELSEWHERE, Release, SplitBy
from releases.sealing import Draft
from releases.splits import Plan
from releases.survey import Survey
from releases.writers import conflict_warnings


@dataclass(frozen=True, slots=True)
class Chosen:
    answer_id: int
    # The dialog's name, with a number added if it has several paraphrases.
    id: str
    name: str
    domain: str
    flow: str
    worker_id: int | None


def choose(project: Project, rule_against: RuleAgainst, survey: Survey, progress: Progress) -> list[Chosen]:
    """A dialog's imported text gives way to a worker's paraphrase of it."""
    dialogs = {row[0]: row[1:] for row in project.dialogs.values_list("pk", "name", "domain", "flow")}
    taken, names = {name for name, _, _ in dialogs.values()}, WorkerNames(project)
    answers = Answer.objects.filter(project=project, kind=KIND).order_by("item", "id")
    rows = answers.values_list("item", "pk", "worker", "data", *USABILITY_COLUMNS).iterator(500)
    chosen = []
    for item_id, own in groupby(rows, key=lambda row: row[0]):
        progress(0, "Reading paraphrases")
        # It was imported a moment ago.
        if item_id not in dialogs:
            continue
        usable = {}
        for _, answer_id, worker_id, data, *columns in own:
            unusable = why_unusable(columns)
            rule = "" if unusable else next(filter(None, starmap(rule_against, KINDS[KIND].passages(data))), "")
            is_named = _names_a_worker(names, item_id, answer_id, worker_id, "\n".join(data["turns"]))
            if cause := unusable or ("filtered" if rule else NAMES_A_WORKER if is_named else None):
                survey.leave_out(DIALOGS, answer_id, cause, rule)
            else:
                usable[answer_id] = worker_id
        name, domain, flow = dialogs.pop(item_id)
        ids = chain([name], (one for number in count(2) if (one := f"{name}~{number}") not in taken))
        for answer_id, worker_id in usable.items():
            if worker_id is None and any(usable.values()):
                survey.leave_out(DIALOGS, answer_id, "paraphrased_again")
            else:
                chosen.append(Chosen(answer_id, next(ids), name, domain, flow, worker_id))
    if dialogs:
        survey.left_out[DIALOGS]["not_paraphrased"] = len(dialogs)
    return chosen


def _names_a_worker(names: WorkerNames, item_id: int, answer_id: int, worker_id: int | None, text: str) -> bool:
    """A name that the dialog came with, such as a brand, is not a worker's. Few dialogs need to be read for it."""
    if not names.are_in(answer_id, worker_id, text):
        return False
    shown = "\n".join(turn["text"] for turn in Dialog.objects.get(pk=item_id).record["turns"])
    return names.are_in(answer_id, worker_id, text, shown)


def split_within_domains(draft: Draft, chosen: Sequence[Chosen], progress: Progress) -> dict[int, str]:
    """By answer, without those that disjoint workers cost. The paraphrases of one dialog always stay together."""
    release, survey = draft.release, draft.survey
    plan = Plan(release.seed, release.dialog_ratios or DIALOG_RATIOS, worker_disjoint=release.worker_disjoint)
    splitter = draft.splitter(plan)
    groups = [_flow_alias(one.domain, one.flow) if release.split_by == SplitBy.FLOW else one.name for one in chosen]
    for one, group in zip(chosen, groups, strict=True):
        progress(0, "Splitting the dialogs")
        splitter.add([(one.domain, group, DIALOGS, survey.pseudonym(one.worker_id))])
        splitter.alias([(group, f"dialog:{one.name}"), (group, _flow_alias(one.domain, one.flow))])
    inherit_splits(splitter, release, [DIALOGS], _aliases_of, progress)
    survey.warnings += conflict_warnings(splitter.settle(), release.split_by)
    splits, split_of = splitter.splits(), {}
    for one, group in zip(chosen, groups, strict=True):
        if splitter.homes.get(survey.pseudonym(one.worker_id) or "") in (None, SPLITS.index(splits[group])):
            split_of[one.answer_id] = splits[group]
        else:
            survey.leave_out(DIALOGS, one.answer_id, WORKER_ELSEWHERE)
    return split_of


def _flow_alias(domain: str, flow: str) -> str:
    return f"flow:{domain}\x1f{flow}"


def _aliases_of(row: Row, ancestor: Release) -> list[str]:
    """A release that split its dialogs at random gave no flow a split."""
    flows = [_flow_alias(row["domain"] or "", row["flow"])] if ancestor.split_by == SplitBy.FLOW else []
    return [f"dialog:{row['source_id']}", *flows]
