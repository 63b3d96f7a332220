"""Lays out the scoreboard: a summary and a chart, and then a table for each family."""

import math
import re
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from matplotlib import pyplot, ticker

from scores import Score
from tables import table_lines

Board = dict[str, list[Score]]  # by column

FAMILIES = "TTL", "stencils", "maps", "reductions", "moves", "scale", "GEMM", "other shapes"
CHARTED = {"gcc": "C, one thread", "PoCL": "OpenCL, CPU", "GPU": "OpenCL, GPU"}


def write(board: Board, page: Path) -> None:
    """Replaces what stands between the page's pairs of marks, and the chart beside it."""
    tables = (f"### {family[0].upper()}{family[1:]}\n\n{_table(_only(board, family))}" for family in FAMILIES)
    text = page.read_text()
    for mark, content in (("summary", _summary(board)), ("tables", "\n\n".join(tables))):
        text = re.sub(f"(?s)(?<=<!-- {mark} -->\n).*?(?=<!-- end -->)", content + "\n", text, count=1)
    page.write_text(text)
    _draw(board, page.with_suffix(".svg"))


def _only(board: Board, family: str) -> Board:
    return {
        column: [score for score in scores if ("other shapes" if score.shape else score.family) == family]
        for column, scores in board.items()
    }


def _ratios(scores: Iterable[Score]) -> list[float]:
    return [score.ratio for score in scores if score.ratio]


def _is_on_target(score: Score) -> bool:
    return (score.ratio or 0) >= 2 or ((score.share or 0) >= 0.9 and not _trails(score))


def _trails(score: Score) -> bool:
    return round(score.ratio or 1, 2) < 1


def _summary(board: Board) -> str:
    def mean(scores: list[Score]) -> str:
        return f"{statistics.geometric_mean(_ratios(scores)):.2f}" if _ratios(scores) else ""

    def count(title: str, test: Callable[[Score], bool]) -> Sequence[object]:
        return f"*{title}*", *(sum(map(test, scores)) for scores in board.values())

    rows = [(family, *map(mean, _only(board, family).values())) for family in FAMILIES]
    counts = count("Rows", bool), count("On target", _is_on_target), count("Behind a peer", _trails)
    return "\n".join(table_lines(("Geometric mean", *board), [*rows, *counts]))


def _cell(score: Score | None) -> str:
    if not score:
        return ""
    ratio = "" if not score.ratio else f"{score.ratio:.2f}" if score.ratio < 10 else f"{score.ratio:.0f}"
    share = "" if score.share is None else f"({score.share:.0%})"
    return f"{f'**{ratio}**' if _trails(score) else ratio} {share}".strip()


def _table(board: Board) -> str:
    columns = {column: {score.title: score for score in scores} for column, scores in board.items() if scores}

    def row(title: str) -> Sequence[object]:
        found = [scores.get(title) for scores in columns.values()]
        first = found[0]
        beside = (
            (f"{first.seconds * 1e6:.{int(first.seconds < 1e-4)}f}", first.fastest_peer or "") if first else ("", "")
        )
        return title, *beside, *map(_cell, found)

    titles = dict.fromkeys(title for scores in columns.values() for title in scores)
    return "\n".join(table_lines(("Work", "µs", "Peer", *columns), map(row, titles)))


def _draw(board: Board, file: Path) -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ttlgen", "font.family": "sans-serif"})
    figure, axes = pyplot.subplots(figsize=(9, 5), layout="constrained")
    for place, column in enumerate(column for column in CHARTED if column in board):
        points = [
            (ratio, row + (place - 1) / 4)
            for row, family in enumerate(FAMILIES)
            for ratio in _ratios(_only(board, family)[column])
        ]
        axes.scatter(*zip(*points, strict=True), s=16, alpha=0.65, linewidths=0, label=CHARTED[column])
    for ratio, style in ((1, "-"), (2, ":")):
        axes.axvline(ratio, color="grey", linestyle=style, linewidth=1, zorder=0)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(ticker.FuncFormatter(lambda x, _: f"{x:g}" if x >= 1 else f"1/{math.ceil(1 / x)}"))
    axes.set_xlabel("The fastest peer's time over ttlgen's. Each dot is a row; to the right, ttlgen is faster.")
    axes.set_yticks(range(len(FAMILIES)), FAMILIES)
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=len(CHARTED), frameon=False)
    figure.savefig(file, metadata={"Date": None, "Creator": None})
