"""The signals, the checks that feed them, and what an honest worker's rate on each check is taken to be."""

from dataclasses import dataclass

SIGNALS = {
    "speed": "Rushed",
    "repetition": "Repetition",
    "prompt": "Prompt copied",
    "copying": "Others copied",
    "dummy": "No response",
    "filters": "Filter hits",
    "language": "Wrong language",
    "typing": "Not typed",
    "relevance": "Off topic",
}
# Judged only once a relevance check has run.
ON_REQUEST = {"relevance"}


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
    # Honest workers do it now and then, so it tells only when it marks most answers.
    harmless_at_times: bool = False

    def likeness_at(self, usual: float) -> float:
        """Where something is common in a crowd, honest workers also differ more in it."""
        return max(self.likeness * self.usual / usual, min(self.likeness, 6))


CHECKS = {
    "rushed": Check("speed", "took less than a third of the usual time", 0.03, 0.03, 8, True),
    "repeated": Check("repetition", "repeat one of their own recent answers{field}", 0.1, 0.5, 22),
    "echoed": Check("prompt", "copy the prompt", 0.005, 0.3, 60),
    "copied": Check("copying", "match an uncommon text that another worker wrote earlier", 0.025, 0.4, 60),
    "empty": Check("dummy", "give no response at all", 0.08, 0.4, 9),
    "declined": Check("dummy", "give no response{field}", 0.3, 0.9, 3, True),
    "filtered": Check("filters", "are hit by a filter rule", 0.005, 0.2, 60),
    "foreign": Check("language", "are not in the project's language", 0.005, 0.1, 60),
    "pasted": Check("typing", "were mostly pasted", 0.04, 0.2, 6, True),
    "untyped": Check("typing", "hold text that was neither typed nor pasted", 0.02, 0.2, 8),
    "unfitting": Check("relevance", "fit their prompt worse than a stranger's answer would", 0.15, 0.35, 40),
}

# For each check that applied to an answer, whether it was met. A check of one field is named "check:field".
Marks = dict[str, bool]


def check_of(mark: str) -> Check:
    return CHECKS[mark.partition(":")[0]]
