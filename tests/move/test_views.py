import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pytest

from toolchain import WARNINGS, follow, generate, run

SOURCE = Path(__file__).with_name("views.c")
SPEC = "kernels: {views: {op: views}, move: {op: copy, type: float}}"
TENSOR = np.arange(1, 1 + 2 * 3 * 8 * 12, dtype=np.float32).reshape(2, 3, 8, 12)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    out = generate(tmp_path_factory.mktemp("views"), SPEC)
    flags = [*WARNINGS, "-DTTLGEN_RULE_ONLY", f"-I{out}"]
    run("g++", *flags, "-fsyntax-only", "-xc++", SOURCE)
    checks = ["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]
    run("gcc", *flags, *checks, "-std=c11", "-shared", "-fPIC", SOURCE, out / "kernels/move.c", "-o", out / "views.so")
    loaded = ctypes.CDLL(str(out / "views.so"))
    loaded.through.restype = loaded.join.restype = ctypes.c_char_p
    return loaded


def described(array):
    return array.ctypes, array.ndim, np.int64(array.shape[::-1]).ctypes


def through(library, kind, numbers, dense, tensor=TENSOR, backwards=False):
    return library.through(*described(tensor), ord(kind), np.int64([*numbers, 0]).ctypes, dense.ctypes, backwards)


def assert_yields(library, kind, numbers, wanted, tensor=TENSOR):
    dense = np.zeros(tensor.size + 1, np.float32)
    assert through(library, kind, numbers, dense, tensor) is None
    assert dense[dense != 0].tolist() == wanted.ravel().tolist(), numbers


@pytest.mark.parametrize(
    ("kind", "numbers", "wanted"),
    [
        ("u", (2, 1, 0, 1, 9, 7, 2, 1), TENSOR[1:, :2, 1:, 2:11]),
        ("u", (12, 0, 0, 0, 0, 1, 1, 1), TENSOR[:0]),
        ("l", (1, -3, 0, 0, -1, 99, 2, 2), TENSOR[:, :2, -3:, 1:-1]),
        ("x", (1, 4, 2), np.split(TENSOR, 4, 2)[2]),
        ("p", (3, 0, 2, 1), TENSOR.transpose(2, 1, 3, 0)),
        ("h", (), TENSOR.transpose(0, 2, 3, 1)),
        ("c", (), TENSOR.transpose(0, 3, 1, 2)),
        ("b", (3, 2), TENSOR.reshape(2, 3, 4, 2, 4, 3).transpose(3, 5, 0, 1, 2, 4)),
        ("i", (4, 3), TENSOR.reshape(6, 2, 4, 4, 3).swapaxes(2, 3)),
        ("t", (6, 2), TENSOR.swapaxes(2, 3).reshape(6, 2, 6, 4, 2).swapaxes(2, 3)),
    ],
)
def test_a_view_and_its_inverse(library, kind, numbers, wanted):
    assert_yields(library, kind, numbers, wanted)
    restored = np.zeros_like(TENSOR)
    assert through(library, kind, numbers, wanted.copy(), restored, backwards=True) is None
    np.testing.assert_array_equal(restored, np.where(np.isin(TENSOR, wanted), TENSOR, 0))


def test_strided_slices_follow_numpy(library):
    random, tensor = np.random.default_rng(1), TENSOR[0, :, :5, :7].copy()
    for _ in range(3000):
        masks = [*random.integers(0, 8, 2), random.integers(0, 8) & random.integers(0, 8)]
        starts, ends = random.choice([*range(-9, 10), -(2**63), 2**63 - 1], (2, 3)).tolist()
        steps = random.choice([-3, -2, -1, -1, 1, 1, 2, 9, -(2**63), 2**63 - 1], 3).tolist()
        index = []
        for axis in (2, 1, 0):
            no_start, no_end, is_dropped = (mask >> axis & 1 for mask in masks)
            part = slice(None if no_start else starts[axis], None if no_end else ends[axis], steps[axis])
            index.append((-(steps[axis] < 0) if no_start else starts[axis]) if is_dropped else part)
        numbers = [*masks, *starts, *ends, *steps]
        if all(isinstance(at, slice) or -size <= at < size for at, size in zip(index, tensor.shape, strict=True)):
            assert_yields(library, "s", numbers, tensor[tuple(index)], tensor)
        else:
            assert b"outside its parent" in through(library, "s", numbers, np.zeros_like(tensor), tensor)


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("joined", [np.stack, np.concatenate])
def test_stack_and_concatenate(library, joined, axis):
    parts = [TENSOR[0], TENSOR[1] if joined is np.stack else TENSOR[1].take([0, 1], -1 - axis)]
    wanted = joined(parts, -1 - axis)
    whole, position = np.zeros_like(wanted), np.int64([0])
    errors = [library.join(*described(whole), *described(part), axis, position.ctypes) for part in parts * 2]
    assert errors[:3] == [None, None, b"the view lies outside its parent"]
    np.testing.assert_array_equal(whole, wanted)
    part, position = parts[0][:2, :2, :2].copy(), np.int64([0])
    assert b"different shapes" in library.join(*described(whole), *described(part), axis, position.ctypes)


@pytest.mark.parametrize("length", [3, 500])
def test_a_view_that_changes_within_the_macro_is_refused(library, length):
    whole = np.zeros(length, np.float32)
    assert library.join_within_the_macro(whole.ctypes, ctypes.c_int64(length), TENSOR.ctypes) != 0
    assert not whole.any()


def test_a_void_pointer_does_not_compile(tmp_path):
    command = ["gcc", "-DTTLGEN_RULE_ONLY", f"-I{generate(tmp_path, SPEC)}", "-fsyntax-only", "-xc", "-"]
    text = SOURCE.read_text().replace("copied(const float *src", "copied(const void *src")
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert result.returncode != 0
    assert "TTLGEN_FIRST_ELEMENT" in result.stderr


@pytest.mark.parametrize(
    ("kind", "numbers", "cause"),
    [
        ("u", (4, 0, 0, 0, 9, 1, 1, 1), "outside its parent"),
        ("u", (-1, 0, 0, 0, 1, 1, 1, 1), "outside its parent"),
        ("u", (0, 0, 0, 0, 1, -1, 1, 1), "size is negative"),
        ("s", (15, 15, 0, *[0] * 8, 1, 0, 1, 1), "step is zero"),
        ("x", (0, 5, 0), "does not divide"),
        ("x", (0, 4, 4), "no such part"),
        ("x", (4, 1, 0), "no such axis"),
        ("p", (0, 1, 1, 3), "each axis once"),
        ("b", (5, 2), "does not divide"),
        ("i", (0, 1), "does not divide"),
    ],
)
def test_an_error_names_its_cause_and_nothing_is_written(library, kind, numbers, cause):
    dense = np.zeros_like(TENSOR)
    assert cause in through(library, kind, numbers, dense).decode()
    assert not dense.any()


@pytest.mark.slow
def test_the_manuals_example(tmp_path):
    follow("views.md", tmp_path)
