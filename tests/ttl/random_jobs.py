"""Random tilers, transfers and pipelines, which Hypothesis draws and shrinks."""

import functools
from dataclasses import replace

import hypothesis
from hypothesis import strategies as st
from ttl_jobs import BORDERS, CALLS, SCHEMES, pipeline, tiles, transfer

_GROUPS = [(1, 1, 1), (3, 1, 1), (4, 2, 2), (8, 8, 1)]


def _any(*alternatives):
    return st.sampled_from(alternatives)


def _several(count, strategy):
    return st.tuples(*[strategy] * count)


@st.composite
def _layouts(draw, shape):
    row = shape[0] + draw(_any(0, 0, 1, 5, -shape[0] % 16))
    return row, row * (shape[1] - 1) + draw(_any(row, row, shape[0], row + 3))


@st.composite
def _transfers(draw, call, widest):
    size = draw(_any(1, 1, 1, 2, 3, 4, 8, 12))
    whole = draw(st.tuples(st.integers(1, 4) | st.integers(1, 1 + widest // size), st.integers(1, 5), _any(1, 1, 2, 3)))
    if call in ("import_clipped", "import_border"):
        shape = tuple(draw(st.integers(1, n + draw(_any(0, 2, 5)))) for n in whole)
        offset = tuple(draw(_any(0, -1) | st.integers(-3, n) | st.integers(-3 * n - 4, 3 * n + 4)) for n in whole)
    else:
        shape = tuple(draw(st.integers(1, n)) for n in whole)
        offset = tuple(draw(st.integers(0, n - part)) for n, part in zip(whole, shape, strict=True))
    layouts, starts = (draw(_layouts(whole)), draw(_layouts(shape))), draw(_several(2, _any(*[0] * 15, *range(16))))
    border = draw(_any(*BORDERS)) if call == "import_border" else "zero"
    return transfer(call, whole, shape, offset, size, layouts, starts, border)


@st.composite
def _pipelines(draw, scheme, widest, groups):
    space = draw(st.tuples(st.integers(1, widest), st.integers(1, 5), _any(1, 1, 3)))
    tile = tuple(draw(st.integers(1 + n // 4, n + 1)) for n in space)
    halo, sizes = draw(_several(6, _any(0, 0, 1, 3))), draw(_several(2, _any(1, 1, 2, 3)))
    layouts, order = draw(_several(2, _layouts(space))), draw(_any(0, 1))
    return pipeline(scheme, space, tile, halo, sizes, layouts, draw(st.integers(1, groups)), order)


def _programs(widest, groups):
    space, tile, overlap = (_several(3, st.integers(low, high)) for low, high in ((0, 9), (1, 7), (0, 2)))
    yield st.builds(tiles, space, tile, overlap, _several(6, _any(0, 0, 1, 8)))
    yield from (_transfers(call, widest) for call in [*CALLS, "import_border"])
    yield from (_pipelines(scheme, widest // 4, groups) for scheme in SCHEMES)


def _explore(use, count, widest, groups):
    for seed, jobs in enumerate(_programs(widest, groups)):

        @hypothesis.seed(seed)
        @hypothesis.settings(max_examples=count, deadline=None, database=None, report_multiple_bugs=False)
        @hypothesis.given(st.builds(replace, jobs, group=_any(*_GROUPS)))
        def each(job):
            use(job)

        each()


@functools.cache
def _drawn(*limits):
    jobs = []
    _explore(jobs.append, *limits)
    return jobs


def check(run, count, widest, groups=1):
    """Gives `run` a list with `count` jobs for each program, whose rows have up to about `widest` bytes.

    One list is much the fastest. If it fails, the jobs go one at a time, so that Hypothesis can shrink the culprit.
    """
    try:
        run(_drawn(count, widest, groups))
    except AssertionError:
        _explore(lambda job: run([job]), count, widest, groups)
        raise
