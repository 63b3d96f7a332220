"""Prefix sums on a GPU. The work-items of a row put the terms of their tiles in registers, and sum them together."""

from typing import NamedTuple

from ttlgen.language.namer import Namer
from ttlgen.language.scans import depths
from ttlgen.plan.passes import Pass, Place, Reduction, View
from ttlgen.plan.pipeline import Pipeline


class Level(NamedTuple):
    """Prefix sums that do not depend on each other."""

    terms: Pass  # writes each one's terms to its view
    views: dict[Reduction, View]  # by its carry


def level_count(step: Pass) -> int:
    return max(depths(step.roots).values(), default=0)


def levels(step: Pass, pipeline: Pipeline, namer: Namer) -> tuple[list[Level], Pass]:
    """With what remains of the pass, which reads the sums from those views."""
    found = []
    while nodes := [node for node, depth in depths(step.roots).items() if node.op == "scan" and depth == 1]:
        places = {node: Place(View(namer.fresh(node.name or "sums"), node.type)) for node in nodes}
        terms = Pass(step.name, {place: node.operands[0] for node, place in places.items()})
        found.append(Level(terms, {node.detail: place.view for node, place in places.items()}))
        reads = {node: pipeline.graph.node("read", node.type, detail=place) for node, place in places.items()}
        step = step.replaced(pipeline.graph, reads)
    return found, step
