from dataclasses import dataclass

# A worker is judged on this many of their latest answers, and again on the latest few, to notice a change.
SCORING_WINDOW = 100
RECENT_WINDOW = 10
# With fewer answers, suspicion is held down.
ENOUGH_ANSWERS = 10
# The suspicion from which a worker is flagged, and that from which the pause rule acts by default.
FLAGGED_SUSPICION = 0.5
HIGH_SUSPICION = 0.9

# An answer with a relevance under the first counts against its writer, and under the second it is offered for review.
# Another prompt's answer is equally likely to get any score from 0 to 1.
POOR_FIT, OFF_TOPIC = 0.5, 0.25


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
OPTIONAL_SIGNALS = {"relevance"}


@dataclass(frozen=True, slots=True)
class SignalCheck:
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
}

# For each check that applied to an answer, whether it was met. A check of one field is named "check:field".
Marks = dict[str, bool]


def check_of(mark: str) -> SignalCheck:
    return CHECKS[mark.partition(":")[0]]
