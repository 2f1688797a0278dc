"""The statistics report, to which each task's writer gives a part, and the tokeniser that counts words for it."""

from formats.charts.figures import Figure
from formats.words import Tokeniser, base_language, counting_pattern, word_tokeniser
from releases.outputs import REPORT, OutputContext, OutputKind, Result, require_publish_extra
from releases.writers import WRITERS, writers_in


def tokeniser_for(language: str) -> tuple[str, Tokeniser]:
    """Return the name of the language's tokeniser, and the tokeniser."""
    if base_language(language) == "ja":
        require_publish_extra("fugashi", "ipadic")
        return word_tokeniser(language)
    name = "words and punctuation marks, in lower case; characters in scripts without spaces, such as Chinese and Thai"
    return name, lambda text: counting_pattern().findall(text.lower())


def _compute(output: OutputContext) -> Result:
    result, present = {}, writers_in(output.frozen)
    for writer in WRITERS:
        if part := writer.statistics:
            result[part.key] = part.compute(output) if writer in present else None
    return result


def _figures(result: Result, picked: list[int]) -> list[Figure]:
    figures = []
    for writer in WRITERS:
        if (part := writer.statistics) and result.get(part.key):
            figures += part.figures(result[part.key])
    return figures


STATISTICS = OutputKind("analysis", "Statistics", REPORT, _compute, figures=_figures)
