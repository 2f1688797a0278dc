"""Parts of the Markdown tables that benchmarks print."""


def yes_or_no(met: bool) -> str:
    return "yes" if met else "NO"


def table_header(*columns: str) -> str:
    return f"| {' | '.join(columns)} |\n" + "|---" * len(columns) + "|"
