"""Tables in Markdown."""

from collections.abc import Iterable, Iterator, Sequence


def table_lines(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    yield "| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|"
    for row in rows:
        yield "| " + " | ".join(map(str, row)) + " |"


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row appears as soon as it is measured."""
    for line in table_lines(headings, rows):
        print(line, flush=True)
