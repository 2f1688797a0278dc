"""An assessment in words and figures. Neither holds a name or anything that a worker wrote."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import Any

from crowd.kinds import KINDS
from crowd.signals.limits import ENOUGH_ANSWERS, LATELY
from crowd.signals.norms import Habits, Sample, tallies_of, usual_seconds
from crowd.signals.scoring import Assessment, Finding


def as_percent(suspicion: float) -> str:
    """Rounded down, so that it never reads as certain, or as over a threshold that it is under."""
    return f"{min(int(suspicion * 100), 99)}%"


def figures_of(assessment: Assessment) -> dict[str, dict[str, Any]]:
    return {
        one.check.signal: {
            "kind": one.kind,
            "check": one.mark,
            "count": one.count,
            "out_of": one.out_of,
            "usual": round(one.usual, 3),
            "lately": one.lately,
            "stands_out": one.notable,
        }
        for one in assessment.findings
    }


def reasons_for(assessment: Assessment, samples: Sequence[Sample], norms: Habits) -> list[str]:
    reasons = [_sentence(one, samples, norms) for one in assessment.findings if one.notable]
    if reasons and assessment.answers < ENOUGH_ANSWERS:
        reasons.append(f"Only {assessment.answers} answers so far: too few to be sure.")
    return reasons


def _sentence(finding: Finding, samples: Sequence[Sample], norms: Habits) -> str:
    kind, (check, _, field) = KINDS[finding.kind], finding.mark.partition(":")
    which = f"{kind.label.lower()} answers" if len({one.kind for one in samples}) > 1 else "answers"
    what = finding.check.finding.format(field=f" in “{kind.fields[field]}”" if field else "")
    sentence = f"{'Lately, ' if finding.lately else ''}{finding.count} of {finding.out_of} {which} {what}"

    judged = [one for one in (samples[-LATELY:] if finding.lately else samples) if one.kind == finding.kind]
    if check == "rushed":
        own, usual = median(tallies_of(judged)[finding.kind].seconds), usual_seconds(norms, finding.kind)
        return f"{sentence} (their median is {own:.1f}\u00a0s, the crowd's {usual:.1f}\u00a0s)."
    if check == "copied":
        source, times = Counter(one.copied_from for one in judged if one.copied_from).most_common(1)[0]
        if times > 2:
            return f"{sentence} ({times} match worker #{source})."
    return f"{sentence} (about {finding.usual:.0%} is usual)." if finding.usual >= 0.05 else f"{sentence}."
