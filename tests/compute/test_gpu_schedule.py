"""The direct scheme's schedule for GPUs, on whatever OpenCL device there is. On NVIDIA's, this tests its PTX too."""

import os
import sys
from unittest import mock

import builds
import numpy as np
import pytest
import split_rows
from pyopencl.array import to_device

from toolchain import run
from ttlgen import default_queue
from ttlgen.measure.operators.compute import Case, trials
from ttlgen.runtime.kernels import recipes
from ttlgen.runtime.opencl import OpenClKernel
from ttlgen.runtime.program import Program
from ttlgen.spec import model

# Rows that are short, aligned, a tile and a bit, and odd over several warps, which start at every byte of an access.
STENCIL_CASES = (
    Case((1, 3, 1)),
    Case((7, 2, 1), batches=2, gap=1),
    Case((64, 11, 1), extreme=True),
    Case((19, 5, 1), gap=-1),
    Case((1331, 18, 1), start=1, extreme=True),
)
# Rows that one work-item, one warp and one group hold, and those that none can.
ROW_CASES = (
    *(Case((width, 3, 1), start=width % 2) for width in (1, 5, 96, 333, 1024, 1027, 4096, 4099)),
    Case((600, 70, 1), batches=2, gap=-1),
)

IN_PAIRS = {
    "bytes": {
        "inputs": {"a": "uchar", "b": "char"},
        "outputs": {"wrapped": "uchar", "small": "char", "wide": "short", "clamped": "uchar", "real": "float"},
        "border": {"constant": 7},
        "compute": """
            int slope = a(0,1) - 3 * b(0,-1), sum = a(0,-1) + (a << 2);
            wrapped = (sum(-1,0) + sum) ^ (a | 5);
            small = max(min(b(1,0), a - 100), -b(-2,0) - 1);
            wide = slope(-2,0) * -9 + abs(slope(1,0));
            clamped = saturate(slope + (sum(2,0) >> 3) + (sum & 12) / 4);
            real = slope(1,0) - slope;""",
    },
    "shorts": {
        "inputs": {"a": "ushort", "b": "short"},
        "outputs": {"most": "ushort", "least": "short", "whole": "int"},
        "border": "mirror",
        "compute": """
            int top = max(a(0,-1), max(a, a(0,1)));
            most = max(top(-1,0), top(2,0)) >> 1;
            least = min(b(-1,0), min(b, b(1,1)));
            whole = min(top, 40000) * b;""",
    },
    "steps": {
        "inputs": {
            "src": {"type": "uchar", "step": [2, 2], "channels": 3},
            "coarse": {"type": "uchar", "step": ["1/2", 1]},
        },
        "outputs": {"dst": {"type": "uchar", "channels": 3}},
        "border": "wrap",
        "compute": "dst = (src(-1,0) + 2 * src + src(1,0) + src(0,1) + 3 * src(2,-1) + coarse) >> 3;",
    },
}


def problems(spec, cases):
    (recipe,) = recipes(model.load(spec))
    kernel = OpenClKernel(recipe, as_gpu=True)
    return [problem for trial in trials(recipe.design, cases) if (problem := trial.run(kernel, default_queue()))]


@pytest.mark.parametrize("name", IN_PAIRS)
@pytest.mark.slow
def test_narrow_values_in_pairs(write_spec, name):
    spec = write_spec(**IN_PAIRS[name], schedule={"gpu": {"rows": 2}})
    (recipe,) = recipes(model.load(spec))
    assert next(recipe.design.outputs(["opencl"])).context["gpu"].tile.twins
    assert not problems(spec, STENCIL_CASES)


def test_outputs_are_clamped_as_they_are_packed(write_spec):
    types = {"uchar": np.uint8, "char": np.int8, "ushort": np.uint16, "short": np.int16}
    ways = {"nearest": "saturate(real)", "truncated": "real", "clamped": "saturate(whole)"}
    outputs = {f"{way}_{name}": name for name in types for way in ways}
    text = "".join(f"{way}_{name} = {value};" for name in types for way, value in ways.items())
    kernel = builds.build(write_spec(text, inputs={"real": "float", "whole": "int"}, outputs=outputs), "subject", "gpu")
    edges = np.add.outer([0, 127, 255, 32767, 65535, 3e9], [-1, -0.5, 0, 0.5, 0.75, 1.5]).ravel()
    real = np.float32([np.nan, np.inf, -np.inf, *edges, *-edges])
    whole = np.nan_to_num(np.float64(real)).clip(-(2**31), 2**31 - 1).astype(np.int32)
    results = iter(kernel(real=real, whole=whole))
    for dtype in types.values():
        for value in np.rint(real), np.trunc(real), whole:
            expected = np.nan_to_num(value).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
            assert next(results).tolist() == expected.tolist()


def test_interleaved_outputs_of_every_size(write_spec):
    outputs = {name: {"type": name, "channels": 3} for name in ("ushort", "float", "long")}
    spec = write_spec(
        "".join(f"o_{name} = src + x * channel + gain * y;" for name in outputs),
        inputs={"src": "uchar", "gain": {"type": "int", "axes": ["y"]}},
        outputs={f"o_{name}": output for name, output in outputs.items()},
        schedule={"gpu": {"columns": 4, "rows": 2}},
    )
    assert not problems(spec, (*STENCIL_CASES, Case((1024, 3, 1)), Case((1130, 3, 1), gap=-1)))


def test_rows_of_every_length_are_reduced(write_spec):
    spec = write_spec(
        "long total = row_sum((long)src * gain); dst = src - row_min(src) + total; most = row_max(src(1,0));",
        inputs={"src": "uchar", "gain": {"type": "int", "axes": ["x"]}},
        outputs={"dst": "ushort", "most": {"type": "uchar", "axes": ["y"]}},
        schedule={"gpu": {"columns": 8, "chunks": 2, "group": 128}},
    )
    assert not problems(spec, ROW_CASES)


@pytest.mark.parametrize("scheme", ["direct", "double"])
@pytest.mark.slow
def test_rows_that_are_far_apart(write_spec, scheme):
    spec = write_spec("dst = src(0,-12) - src(1,-11) + src(0,14);", border="mirror", scheme=scheme)
    assert not problems(spec, (Case((5, 3, 1)), Case((37, 45, 1), start=1)))


@pytest.mark.slow
def test_a_buffered_tile_with_an_odd_step(write_spec):
    spec = write_spec(
        "uchar mixed = src(-1,0) ^ coarse(-2,0); dst = mixed(2,1) + coarse(3,0);",
        inputs={"src": "uchar", "coarse": {"type": "uchar", "step": ["1/3", 1]}},
        scheme="double",
        tile=[48, 4],
    )
    with mock.patch.object(Program, "launch", autospec=True, side_effect=Program.launch) as spy:
        assert not problems(spec, (Case((5, 2, 1)), Case((101, 6, 1), start=1)))
    (launch,) = spy.call_args.args[2].launches
    assert launch.global_size[0] // launch.local_size[0] == 6  # a group for each tile, however little it holds


IN_PLACE = {
    "map": ("dst = 3 * src + other(1,0); twice = 2 * src;", lambda src, other: 3 * src + other),
    "late": (
        "dst = 3 * src + row_max(other); twice = 2 * src;",
        lambda src, other: 3 * src + other.max(1, keepdims=True),
    ),
    "rows": (
        "dst = 3 * src + row_max(src) + other(1,0); twice = 2 * src;",
        lambda src, other: 3 * src + src.max(1, keepdims=True) + other,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", IN_PLACE)
def test_overlapping_tiles_and_shared_rows_run_in_place(write_spec, name):
    text, expected = IN_PLACE[name]
    tensors = {"inputs": {"src": "uchar", "other": "uchar"}, "outputs": {"dst": "uchar", "twice": "short"}}
    spec = write_spec(text, **tensors, border="wrap", schedule={"gpu": {"columns": 8, "chunks": 2, "group": 64}})
    kernel, random = builds.build(spec, "subject", "gpu"), np.random.default_rng(0)
    for shape in (3, 5), (3, 64), (5, 77), (2, 1021), (1, 5003), (1, 5008), (1, 60003):
        src, other = random.integers(0, 250, (2, *shape), np.uint8)
        both = to_device(default_queue(), src)
        _, twice = kernel(src=both, other=other, dst=both)
        assert np.array_equal(both.get(), expected(src, np.roll(other, -1, 1)))
        assert np.array_equal(twice.get(), 2 * src.astype(np.int16))


def test_long_rows_take_a_launch_for_each_round(write_spec):
    spec = write_spec(
        """float shifted = src - row_max(src), centred = shifted - row_sum(shifted) / width;
        dst = centred * gain / (1 + row_max(fabs(centred))) + row_min(src);""",
        inputs={"src": "float", "gain": {"type": "float", "axes": ["x"]}},
        outputs={"dst": "float"},
        schedule=split_rows.SCHEDULE,
    )
    split_rows.check(spec, 4, (Case((16001, 1, 1), start=1), Case((4096, 2, 1), batches=2), Case((4005, 3, 1), gap=-1)))


@pytest.mark.slow
def test_split_totals_are_exact_and_clean_under_oclgrind(write_spec, tmp_path):
    spec = write_spec(
        "sum = row_sum((long)src(1,0,1) * x) + row_sum(src > row_min(src)); top = row_max(src);",
        outputs={"sum": {"type": "long", "axes": ["y", "z"]}, "top": {"type": "uchar", "axes": ["y", "z"]}},
        schedule=split_rows.SCHEDULE,
    )
    split_rows.check(spec, 3, (Case((6001, 2, 2), batches=2, gap=1, extreme=True),))
    checks = ["--data-races", "--uniform-writes", "--build-options", "-cl-opt-disable", "--log", tmp_path / "log"]
    script = [sys.executable, split_rows.__file__, spec, "3"]
    assert "passed on Oclgrind" in run("oclgrind", *checks, *script, env=os.environ | {"PYOPENCL_CTX": "0"})
    assert (tmp_path / "log").read_text() == ""
