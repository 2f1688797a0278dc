"""The signals, the checks that feed them, and what an honest worker's rate on each check is taken to be."""

from dataclasses import dataclass

SIGNALS = {
    "speed": "Speed",
    "repetition": "Repetition",
    "prompt": "Copies the prompt",
    "copying": "Copies others",
    "dummy": "No response",
    "filters": "Filter hits",
    "language": "Wrong language",
    "typing": "Pasted or untyped",
}


@dataclass(frozen=True, slots=True)
class Check:
    signal: str
    # Ends the sentence "7 of 20 answers …".
    finding: str
    # Honest workers' mean rate. The crowd's median replaces it if that is higher, up to the ceiling, so that a
    # pilot full of junk does not make junk normal.
    usual: float
    ceiling: float
    # How alike honest workers are: the concentration of the beta distribution of their rates.
    likeness: float


CHECKS = {
    "rushed": Check("speed", "took less than a third of the usual time", 0.03, 0.03, 5),
    "repeated": Check("repetition", "repeat one of their own recent answers{field}", 0.1, 0.5, 12),
    "echoed": Check("prompt", "copy the prompt", 0.01, 0.3, 30),
    "copied": Check("copying", "match an uncommon text that another worker wrote earlier", 0.03, 0.4, 40),
    "empty": Check("dummy", "give no response at all", 0.08, 0.4, 6),
    "declined": Check("dummy", "give no response{field}", 0.3, 0.9, 3),
    "filtered": Check("filters", "are hit by a filter rule", 0.01, 0.2, 30),
    "foreign": Check("language", "are not in the project's language", 0.01, 0.1, 30),
    "pasted": Check("typing", "were mostly pasted", 0.04, 0.2, 6),
    "untyped": Check("typing", "hold text that was neither typed nor pasted", 0.02, 0.2, 8),
}

# For each check that applied to an answer, whether it was met. A check of one field is named "check:field".
Marks = dict[str, bool]


def check_of(mark: str) -> Check:
    return CHECKS[mark.partition(":")[0]]
