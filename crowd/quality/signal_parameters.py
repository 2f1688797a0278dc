"""The signals of bad work, the checks that feed them, honest workers' rates on each, and the thresholds."""

from dataclasses import dataclass

# A worker is judged on this many of their latest answers, and again on the latest few, to notice a change.
SCORING_WINDOW = 100
RECENT_WINDOW = 10
# With fewer answers, suspicion is held down.
ENOUGH_ANSWERS = 10
# A worker is flagged from the first suspicion, and the pause rule acts from the second by default.
FLAGGED_SUSPICION = 0.5
HIGH_SUSPICION = 0.9
MIN_PAUSE_THRESHOLD = 0.5

# Another prompt's answer is equally likely to get any relevance from 0 to 1.
# An answer below this relevance counts against its writer.
POOR_FIT = 0.5
# An answer below this relevance is offered for review.
OFF_TOPIC = 0.25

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
    "gold": "Gold missed",
    "agreement": "Disagreement",
}
# The first is judged only once a relevance check has run, and the others only of those who judge.
OPTIONAL_SIGNALS = {"relevance", "gold", "agreement"}


@dataclass(frozen=True, slots=True)
class SignalCheck:
    signal: str
    # It ends the sentence "7 of 20 answers …".
    finding: str
    # Honest workers' mean rate. The crowd's median replaces it if that is higher, up to the ceiling, so that a
    # pilot full of junk does not make junk normal.
    usual: float
    ceiling: float
    # How alike honest workers are: the concentration of the beta distribution of their rates.
    concentration: float
    # Honest workers do it now and then, so it counts only when it marks most answers.
    harmless_at_times: bool = False
    # It counts only where the crowd's median is known and within the ceiling. Above that, the task is ambiguous.
    needs_consensus: bool = False

    def concentration_at(self, usual: float) -> float:
        """Return the concentration at this usual rate. Honest workers differ more in what is common in their crowd."""
        return max(self.concentration * self.usual / usual, min(self.concentration, 6))


CHECKS = {
    "rushed": SignalCheck("speed", "took less than a third of the usual time", 0.03, 0.03, 8, True),
    "repeated": SignalCheck("repetition", "repeat one of their own recent answers{field}", 0.1, 0.5, 22),
    "echoed": SignalCheck("prompt", "copy the prompt", 0.005, 0.3, 60),
    "copied": SignalCheck("copying", "match an uncommon text that another worker wrote earlier", 0.025, 0.4, 60),
    "empty": SignalCheck("dummy", "give no response at all", 0.08, 0.4, 9),
    "declined": SignalCheck("dummy", "give no response{field}", 0.3, 0.9, 3, True),
    "filtered": SignalCheck("filters", "are hit by a filter rule", 0.005, 0.2, 60),
    "foreign": SignalCheck("language", "are not in the project's language", 0.005, 0.1, 60),
    "pasted": SignalCheck("typing", "were mostly pasted", 0.04, 0.2, 6, True),
    "untyped": SignalCheck("typing", "hold text that was neither typed nor pasted", 0.02, 0.2, 8),
    "unfitting": SignalCheck("relevance", "fit their prompt worse than a stranger's answer would", 0.15, 0.35, 40),
    "missed": SignalCheck("gold", "on gold items are wrong", 0.08, 0.4, 20),
    "disagreed": SignalCheck("agreement", "go against judges who agree with one another", 0.1, 0.35, 25, False, True),
}

# For each check that applied to an answer, whether it was met. A check of one field is named "check:field".
Marks = dict[str, bool]


def check_of(mark: str) -> SignalCheck:
    return CHECKS[mark.partition(":")[0]]
