"""The tables of docs/performance.md and of the README. Each stands between `<!-- NAME -->` and `<!-- end -->`."""

import math
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import yaml

import results
from results import CONTESTED, FAMILIES, Line
from scoreboard_builds import BUILDS, HEADLINE
from tables import table_lines

CAUSES = Path(__file__).with_name("causes.yaml")
WORST = 10

Causes = list[dict[str, Any]]


def write(lines: list[Line], root: Path) -> list[Line]:
    """Returns those of the worst cases that have no cause."""
    worst = worst_cases(lines, yaml.safe_load(CAUSES.read_text(encoding="utf-8")))
    families = [family for family in FAMILIES if family != "compile"]
    fill(root / "README.md", speed=means(lines, HEADLINE, CONTESTED))
    fill(
        root / "docs/performance.md",
        means=means(lines, BUILDS, families),
        worst=_worst_table(worst),
        compile=_compile_table(lines),
        builds=_builds_table(lines),
    )
    return [line for cause, line, _ in worst if not cause]


def fill(page: Path, **tables: str) -> None:
    text = page.read_text(encoding="utf-8")
    for name, table in tables.items():
        if not (old := re.search(f"(?s)<!-- {name} -->\n(.*?)<!-- end -->", text)):
            raise SystemExit(f"{page} lacks the marks <!-- {name} --> and <!-- end -->")
        text = f"{text[: old.start(1)]}{table}\n{text[old.end(1) :]}"
    page.write_text(text, encoding="utf-8")


def means(lines: list[Line], builds: Iterable[str], families: Iterable[str]) -> str:
    columns = _by_build([line for line in lines if line.peer], _by_build(results.contested(lines), builds))

    def mean(column: list[Line], family: str) -> str:
        found = [line for line in column if line.family == family]
        return f"{results.mean_ratio(found):.2f}" if found else ""

    rows = [(FAMILIES[family], *(mean(column, family) for column in columns.values())) for family in families]
    for title, below in ("*Cases that lose*", 1), ("*Cases that lose by over a tenth*", 0.9):
        rows.append((title, *(f"{results.losing_share(column, below):.0%}" for column in columns.values())))
    return _table(("Family", *(BUILDS[build].title for build in columns)), rows)


def worst_cases(lines: list[Line], causes: Causes) -> list[tuple[str, Line, int]]:
    """Each cause, its worst case, and how many cases lose by it. So one cause cannot fill the list."""
    groups: dict[str | Line, list[Line]] = {}
    for line in results.losses(lines):
        groups.setdefault(_cause(line, causes) or line, []).append(line)
    return [(_cause(group[0], causes), group[0], len(group)) for group in groups.values()][:WORST]


def _cause(line: Line, causes: Causes) -> str:
    for entry in causes:
        is_short = float(line.microseconds) < entry.get("under_microseconds", math.inf)
        if is_short and re.fullmatch(entry["builds"], line.build) and re.fullmatch(entry["work"], line.work):
            return entry["cause"]
    return ""


def _worst_table(worst: list[tuple[str, Line, int]]) -> str:
    rows = (
        (line.work, BUILDS[line.build].title, f"{line.ratio:.2g}", line.peer, cause or "Not yet found.", count)
        for cause, line, count in worst
    )
    return _table(("Case", "Build", "Ratio", "Peer", "Cause", "Losses with this cause"), rows)


def _compile_table(lines: list[Line]) -> str:
    def summary(microseconds: dict[str, str]) -> str:
        seconds = {work: float(text) / 1e6 for work, text in microseconds.items() if text}
        slowest = max(seconds, key=seconds.__getitem__)
        return f"{statistics.median(seconds.values()):.1f} s; at most {seconds[slowest]:.1f} s, for `{slowest}`"

    def row(build: str, column: list[Line]) -> Sequence[object]:
        ours, theirs = (
            {line.work: line.microseconds for line in column},
            {line.work: line.peer_microseconds for line in column},
        )
        return BUILDS[build].title, summary(ours), summary(theirs)

    columns = _by_build([line for line in lines if line.family == "compile"], BUILDS)
    return _table(("Build", "ttlgen", "Halide"), (row(*item) for item in columns.items()))


def _builds_table(lines: list[Line]) -> str:
    def row(build: str, column: list[Line]) -> Sequence[object]:
        machines = "; ".join(sorted({line.machine for line in column}))
        return f"`{build}`", BUILDS[build].title, machines, len(results.contested(column))

    rows = (row(*item) for item in _by_build(lines, BUILDS).items())
    return _table(("Build", "Column", "Machine", "Cases against libraries"), rows)


def _by_build(lines: list[Line], builds: Iterable[str]) -> dict[str, list[Line]]:
    return {build: found for build in builds if (found := [line for line in lines if line.build == build])}


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(table_lines(headings, rows))
