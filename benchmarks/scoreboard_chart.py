"""Draws each case's ratio to its fastest peer, by device and family."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot, ticker

import results
from results import CONTESTED, FAMILIES, Line
from scoreboard_builds import BUILDS, HEADLINE

WIN, LOSS = "#2b6cb0", "#d9480f"
EDGE = 16  # ratios beyond it are drawn at it


def draw(lines: list[Line], file: Path) -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "ttlgen", "font.size": 9})
    figure, panels = pyplot.subplots(2, 2, figsize=(9, 6), sharex=True, sharey=True, layout="constrained")
    for axes, build in zip(panels.flat, HEADLINE, strict=True):
        for place, family in enumerate(CONTESTED):
            cases = results.against_fastest(line for line in lines if (line.build, line.family) == (build, family))
            if cases:
                lost, ratios = results.losses(cases), np.clip([line.ratio for line in cases], 1 / EDGE, EDGE)
                spread = (np.arange(len(cases)) * 0.618 + 0.5) % 1 - 0.5  # so that neighbours do not hide each other
                colours = [LOSS if line in lost else WIN for line in cases]
                axes.scatter(ratios, place + 0.6 * spread, 12, colours, alpha=0.7, linewidths=0)
                axes.vlines(results.mean_ratio(cases), place - 0.4, place + 0.4, "black")
        axes.axvline(1, color="grey", linewidth=0.8, zorder=0)
        axes.set_title(BUILDS[build].title)
        axes.set_xscale("log", base=2)
        axes.set(xlim=(0.85 / EDGE, EDGE / 0.85), ylim=(len(CONTESTED) - 0.4, -0.6))
        axes.set_xticks(2.0 ** np.arange(-4, 5))
        axes.xaxis.set_major_formatter(ticker.FuncFormatter(lambda x, _: f"{x:g}" if x >= 1 else f"1/{1 / x:g}"))
        axes.set_yticks(range(len(CONTESTED)), [FAMILIES[family] for family in CONTESTED])
    figure.supxlabel(
        "The fastest peer's time over ttlgen's. A dot is a case, and a bar is a geometric mean. "
        f"Ratios beyond {EDGE} or 1/{EDGE} are drawn at the edge.",
        fontsize=9,
    )
    figure.savefig(file, metadata={"Date": None, "Creator": None} if file.suffix == ".svg" else None)
