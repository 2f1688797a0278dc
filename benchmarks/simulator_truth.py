"""Checks seeded dialogs, and sets their statistics beside the paper's: python -m benchmarks.simulator_truth"""

import argparse
import hashlib
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.simulator_speed import DOMAINS, dialogs_by_domain, simulate
from benchmarks.tables import yes_or_no
from simulator.verification.report import RULES, VerificationReport
from simulator.verification.verify import verify

TOLERANCE = 0.2
MAX_VIOLATIONS_SHOWN = 50
# Table 4 of the SIMMC-VR paper: each row's figure, and the count that weighs a domain in the mean of both.
TABLE_4 = {
    "utterances_per_dialog": ("Utterances a dialog", 23.4, "dialogs"),
    "objects_mentioned_per_dialog": ("Objects mentioned a dialog", 13.2, "dialogs"),
    "objects_in_key_frames": ("Objects in a key frame", 24.6, "key_frames"),
    "words_per_user_turn": ("Words a user turn", 12.9, "user_turns"),
    "words_per_assistant_turn": ("Words an assistant turn", 16.7, "assistant_turns"),
    "frames_per_dialog": ("Frames a dialog", 1197.7, "dialogs"),
    "seconds_per_utterance": ("Seconds an utterance (the paper's: of speech)", 4.13, "utterances"),
}
HELD_TO_TOLERANCE = list(TABLE_4)[:3]
OBJECTS_PER_SHOP = "188.6, 62.0"


def file_digests(folder: Path) -> dict[Path, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): hashlib.sha256(path.read_bytes()).digest() for path in files}


def is_reproducible(folder: Path, domain: str, dialogs: int, seed: int, processes: int) -> bool:
    """Return whether a second run, with more processes and another hash seed, writes the same files."""
    again = folder.with_name(f"{folder.name}-again")
    simulate(again, domain, dialogs, seed, "--no-video", f"--processes={processes + 1}", hash_seed=1)
    first, second = file_digests(folder), file_digests(again)
    different = sorted({str(path) for path, _ in first.items() ^ second.items()})
    print(f"{domain}: {len(different)} of {len(first):,} files differ on a second run", *different[:5], flush=True)
    return not different


def compare_with_paper(figures: list[dict[str, Any]]) -> bool:
    """Print Table 4 beside our figures, and return whether those of both domains together are within tolerance."""
    print(f"| | Paper | {' | '.join(DOMAINS)} | Both | Difference | Within 20%: {', '.join(DOMAINS)}, both |")
    print("|---" * 7 + "|")
    for name, label, paper in (("dialogs", "Dialogs", 4075), ("utterances", "Utterances", 95368)):
        counts = [one[name] for one in figures]
        print(f"| {label} |", *(f"{count:,} |" for count in (paper, *counts, sum(counts))), "| |")
    met = True
    for name, (label, paper_mean, weight) in TABLE_4.items():
        both = sum(one[name] * one[weight] for one in figures) / sum(one[weight] for one in figures)
        means = [*(one[name] for one in figures), both]
        within = [abs(mean / paper_mean - 1) <= TOLERANCE for mean in means] if name in HELD_TO_TOLERANCE else []
        met &= all(within[-1:])
        cells = (f"{mean:,.1f} |" for mean in (paper_mean, *means))
        print(f"| {label} |", *cells, f"{both / paper_mean - 1:+.0%} | {', '.join(map(yes_or_no, within))} |")
    print(f"| Objects a shop | {OBJECTS_PER_SHOP} |", *(f"{one['objects_per_shop']:.1f} |" for one in figures), "| | |")
    return met


def print_domain(domain: str, figures: dict[str, Any]) -> None:
    uses = figures["agendas"].values()
    print(
        f"\n{domain}: {figures['shops']} shops; {figures['flows']} flows of at most {figures['most_dialogs_per_flow']}"
        f" dialogs; {len(uses)} agendas, used {min(uses)} to {max(uses)} times; {figures['ambiguous_mentions']}"
        f" ambiguous mentions; {figures['instructions']} instructions, of which {figures['failure_rate']} failed"
        f" ({figures['planned_failure_rate']} of the planned ones)"
    )
    for name in ("mention_kinds", "goals", "acts"):
        print(f"  {name}:", ", ".join(f"{key} {count}" for key, count in figures[name].items()))


def check_simulations(scratch: Path, dialogs: int, seed: int, processes: int) -> bool:
    findings, figures, same = VerificationReport(), [], True
    for domain, count in dialogs_by_domain(dialogs).items():
        folder = scratch / domain
        statistics = simulate(folder, domain, count, seed, "--no-video", f"--processes={processes}").statistics
        same &= is_reproducible(folder, domain, count, seed, processes)
        findings.add(found := verify(folder, processes))
        figures.append(
            statistics | {"objects_in_key_frames": found.objects_in_key_frames, "key_frames": found.key_frames}
        )
    print(*findings.violations[:MAX_VIOLATIONS_SHOWN], "", findings.table(), "", findings.summary(), "", sep="\n")
    close = compare_with_paper(figures)
    for domain, one in zip(DOMAINS, figures, strict=True):
        print_domain(domain, one)
    unused = [rule for rule in RULES if not findings.checked[rule] and rule != "video"]
    outcomes = {
        "No violations": not findings.violations,
        "Every rule but `video` had something to check": not unused,
        "The same seed gives the same files": same,
        "Within 20% of the paper": close,
    }
    print("", *(f"{claim}: {yes_or_no(met)}" for claim, met in outcomes.items()), sep="\n")
    return all(outcomes.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialogs", type=int, default=1080, help="in all")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--out", type=Path, help="an empty folder in which to keep the simulations")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return int(not check_simulations(args.out or Path(scratch), args.dialogs, args.seed, args.processes))


if __name__ == "__main__":
    sys.exit(main())
