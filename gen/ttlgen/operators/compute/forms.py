"""A program as its schedules take it: in a form that suits them all, or in one that is quicker on a CPU."""

from typing import NamedTuple

from ttlgen.language.graph import Graph
from ttlgen.language.program import Program, Results
from ttlgen.language.ranges import Ranges
from ttlgen.operators.compute.lanes import PLAIN, Lanes, in_lanes
from ttlgen.plan.normalise import normalised, with_narrow_extremes
from ttlgen.spec.kernel import Tensor


class Form(NamedTuple):
    program: Program
    results: Results
    columns_per_pixel: int
    ranges: Ranges
    lanes: Lanes = PLAIN
    converts_halves: bool = False  # outside the passes, which then see floats
    suffix: str = ""  # for the names of its functions, as a file may hold several forms

    def pixel(self, tensor: Tensor) -> int:
        """A tensor's elements for each column."""
        return tensor.pixel // self.columns_per_pixel


def general(program: Program) -> Form:
    ranges = Ranges()
    return Form(program, *normalised(program, ranges), ranges)


def for_cpu(program: Program, lanes: Lanes) -> Form:
    """In words; or, with plain lanes, with halves converted in runs and extremes found in narrow types."""
    ranges = Ranges(lanes.word)
    results, columns_per_pixel = normalised(program, ranges)
    if lanes == PLAIN:
        results = with_narrow_extremes(program.graph, results, ranges)
        return Form(program, results, columns_per_pixel, ranges, converts_halves=True, suffix="_on_cpu")
    results = in_lanes(Graph(program.graph.location), results, lanes, columns_per_pixel, ranges)
    return Form(program, results, columns_per_pixel, ranges, lanes, suffix="_in_words")
