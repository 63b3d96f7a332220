"""The histogram of a large picture's bytes. Stores limit its speed, so `compute/steps/byte_pairs.j2` counts pairs."""

from typing import NamedTuple

from ttlgen.language.arithmetic import UCHAR
from ttlgen.language.sums import bare
from ttlgen.plan.pipeline import Pipeline
from ttlgen.spec.kernel import Tensor


class BytePairs(NamedTuple):
    source: Tensor
    bins: Tensor


def byte_pairs(pipeline: Pipeline) -> BytePairs | None:
    """If all that a step does is `bins[source] += 1`, and its kernel may take much memory."""
    (bins, *_), written = pipeline.kernel.outputs, pipeline.kernel.written
    if not bins.size or len(pipeline.results) > 2 or written.plain or written.local_memory:
        return None
    index, weight = pipeline.results.values()
    load = bare(index, pipeline.ranges)
    if load.op != "load" or load.type is not UCHAR or not (weight.is_constant and weight.detail == 1):
        return None
    source, _, offset = load.detail
    is_as_stored = not (any(offset) or source.channels or source.is_stepped or source.only_axes is not None)
    return BytePairs(source, bins) if is_as_stored else None
