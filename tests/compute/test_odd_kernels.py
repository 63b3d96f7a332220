"""The least kernels that a rewrite or a compiler once got wrong."""

import mmap
import re

import builds
import numpy as np
import pytest

from toolchain import WARNINGS, run
from ttlgen.cli import main

IN_WORDS = {"schedule": {"c": {"word": 2}, "cpu": {"word": 2}}}
SRC = np.arange(80, dtype=np.uint8).reshape(2, 40)
X = np.indices(SRC.shape)[1]
NEXT = np.pad(SRC[:, 1:], ((0, 0), (0, 1)))


@pytest.mark.parametrize(
    ("text", "keys", "wanted"),
    [
        ("long s = x; dst = (float)s + s(1,0) + src;", {}, 2 * X + 1 + SRC),
        ("long s = x & 1 ? 3 : x; dst = (float)x + s(1,0) + src;", IN_WORDS, X + np.where(X & 1, X + 1, 3) + SRC),
        ("int dst_in_words = src * 3; dst = dst_in_words(1,0);", IN_WORDS, 3 * NEXT),
        (
            "float src_parts = src * 3; dst = src_parts(2,0);",
            {"inputs": {"src": {"type": "uchar", "step": ["1/2"]}}},
            3 * SRC[:, 1:21].repeat(2, 1),
        ),
    ],
    ids=["x as a stage", "x as a stage in words", "the name of a pass in words", "the name of a split"],
)
def test_odd_stages(kernel, text, keys, wanted):
    got = kernel(text, "opencl", outputs={"dst": "float"}, **keys)(src=SRC, dst=np.empty(SRC.shape, np.float32))
    assert np.array_equal(got, wanted)


def test_words_may_leave_no_line_to_keep(kernel):
    subject = kernel("int s = x & 1; dst = (s(1,0) * p + p) * p >> 9;", inputs={}, params={"p": "int"})
    assert subject(p=100, dst=np.empty((1, 3), np.uint8)).tolist() == [[39, 19, 39]]


def test_short_rows_reach_the_far_end_of_a_long_input(write_spec):
    spec = write_spec("dst = src(-1,0);", inputs={"src": {"type": "uchar", "step": [2]}}, border="wrap")
    row = np.frombuffer(mmap.mmap(-1, 2**31 + 8), np.uint8)  # whose pages stay untouched
    row[[1, -1]] = 5, 7
    got = builds.build(spec, "subject", "gcc")(src=np.broadcast_to(row, (4, row.size)), dst=np.empty((4, 2), np.uint8))
    assert got.tolist() == [[7, 5]] * 4


@pytest.mark.parametrize(
    ("text", "axes", "keys"),
    [
        ("dst = src(1,1);", "xy", {"shape": [5, 40]}),
        ("dst = row_max(src);", "y", {"shape": [5, 40]}),
        ("dst = 0; for (int i = 0; i < width; i++) dst ^= src.at(i);", "y", {}),
        ("dst = 0; for (int i = 0; i < width; i++) dst += x + i;", "xy", {}),
    ],
    ids=["a fixed shape", "fixed rows", "a loop and no pass", "a box sum that ignores the row"],
)
def test_no_opencl_compiler_is_upset(write_spec, tmp_path, text, axes, keys):
    spec = write_spec(text, outputs={"dst": {"type": "uchar", "axes": list(axes)}}, **keys)
    assert main(["generate", str(spec), "-o", str(tmp_path)]) == 0
    for device in "-DTTLGEN_GPU=0", "-DTTLGEN_GPU=1":
        run("clang", "-xcl", "-cl-std=CL1.2", device, *WARNINGS, "-fsyntax-only", tmp_path / "kernels/subject.cl")


def test_a_choice_without_branches_upsets_no_other_device(write_spec, tmp_path):
    spec = write_spec("dst = src(1,0) * 2 || src * 3;", inputs={"src": "half"}, scheme="double")
    assert main(["generate", str(spec), "-o", str(tmp_path)]) == 0
    run("clang", "-xcl", "--target=spir64", *WARNINGS, "-fsyntax-only", tmp_path / "kernels/subject.cl")


def test_a_round_that_reads_no_rows_asks_the_cache_for_none(write_spec):
    spec = write_spec("dst = row_min(row_sum(row_max(src)));", outputs={"dst": {"type": "int", "axes": ["y"]}})
    assert builds.build(spec, "subject", "gcc-ubsan")(src=SRC.repeat(4, 1)[::-1]).tolist() == [79 * 160, 39 * 160]


def test_a_map_to_halves_upsets_no_compiler(write_spec):
    """Its outputs never stream, which left a parameter unused."""
    subject = builds.build(write_spec("dst = src / 4.0f;", outputs={"dst": "half"}), "subject", "gcc")
    assert np.array_equal(subject(src=SRC), SRC / 4)


@pytest.mark.parametrize(
    ("index", "wanted"),
    [
        ("(src | src(1,0)) != 0", (SRC | NEXT) != 0),
        ("2 * (src > 5) + 1", 2 * (SRC > 5) + 1),
        ("src ? 4 : 2", 2 + 2 * (SRC > 0)),
    ],
    ids=["itself", "scaled", "a choice"],
)
def test_a_table_indexed_by_a_test(write_spec, index, wanted):
    """gcc crashed on the gather."""
    spec = write_spec(
        f"dst = lut[{index}]; pair = src;",
        outputs={"dst": "uchar", "pair": {"type": "uchar", "channels": 2}},
        params={"lut": {"type": "uchar", "size": 5}},
        schedule={"c": {"word": 4}},
    )
    lut = np.uint8([9, 5, 7, 3, 1])
    assert np.array_equal(builds.build(spec, "subject", "gcc")(src=SRC, lut=lut)[0], lut[wanted.astype(int)])


@pytest.mark.parametrize(("constant", "value"), [("-2.5f", -2), ("round(-2.5f)", -3), ("max(floor(-0.5), -9.0)", -1)])
def test_a_saturated_constant_is_worked_out_here(write_spec, tmp_path, constant, value):
    """NVIDIA's compiler made -1 of the first."""
    spec = write_spec(f"dst = src + (char)saturate({constant});", outputs={"dst": "int"})
    assert main(["generate", str(spec), "-o", str(tmp_path)]) == 0
    assert not re.search("_from_(float|double)", (tmp_path / "kernels/subject.cl").read_text())
    assert np.array_equal(builds.build(spec, "subject", "gcc")(src=SRC), SRC.astype(int) + value)


def test_a_complement_that_is_never_zero_upsets_no_compiler(write_spec):
    spec = write_spec("dst = (src ^ 4294967295u ? 3 : 5) + (-1 ^ src);", outputs={"dst": "int"})
    assert np.array_equal(builds.build(spec, "subject", "gcc")(src=SRC), 3 + ~SRC.astype(int))


def test_long_float_arithmetic_is_written_once(write_spec, tmp_path):
    """In lanes of bytes, each step would be there four times."""
    spec = write_spec("float v = src; for (int k = 0; k < 600; k++) v = sqrt(v + 2); dst = v;")
    spec.write_text("targets: [c]\n" + spec.read_text())
    assert main(["generate", str(spec), "-o", str(tmp_path)]) == 0
    assert (tmp_path / "kernels/subject.c").read_text().count("v_sqrt_f32") == 600
