"""Tensors overlap if they share a byte, and not merely a span of memory."""

import ctypes
import random

import numpy as np
import pytest
from programs import HERE

from toolchain import WARNINGS, generate, run
from ttlgen.runtime.kernel import Status

MEMORY = np.zeros(4 * 3 * 5 * 6 * 4 * 8, np.uint8)


@pytest.fixture(scope="module")
def is_refused(tmp_path_factory):
    folder = generate(tmp_path_factory.mktemp("overlap"), "kernels: {k: {op: copy, type: char}}") / "kernels"
    checks = "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"
    run("gcc", *WARNINGS, *checks, "-shared", "-fPIC", "-I", folder, HERE / "overlap.c", "-o", folder / "overlap.so")
    status = ctypes.CDLL(str(folder / "overlap.so")).status

    def numbers(array):
        axes = np.column_stack([array.shape, np.array(array.strides) // array.itemsize])
        return np.int64([array.ctypes.data, array.itemsize, array.ndim, *axes.flat]).tobytes()

    return lambda a, b: {Status.OK: False, Status.OVERLAP: True}[status(numbers(a), numbers(b))]


def part(chance, whole, steps):
    """A random box, which may run backwards along any axis."""
    ends = [sorted(chance.sample(range(size + 1), 2)) for size in whole.shape]
    box = whole[tuple(slice(*pair, step) for pair, step in zip(ends, steps, strict=True))]
    return box[tuple(slice(None, None, chance.choice([1, -1])) for _ in steps)]


@pytest.mark.parametrize("shape", [(20, 36), (12, 10, 6), (4, 3, 5, 6, 4)])
@pytest.mark.parametrize("types", ["BB", "ff", "Bf", "dH"])
def test_parts_of_one_array_are_told_apart_exactly(is_refused, shape, types):
    chance, outcomes = random.Random(0), []
    pixels = MEMORY[: np.prod(shape) * 8].reshape(*shape[:-1], -1)
    for _ in range(300):
        a, b = (part(chance, pixels.view(letter), [1] * len(shape)) for letter in types)
        outcomes.append(np.shares_memory(a, b))
        assert is_refused(a, b) == outcomes[-1]
    assert any(outcomes)


def test_no_shared_byte_is_missed_whatever_the_strides(is_refused):
    chance, shared = random.Random(0), 0
    for _ in range(3000):
        wholes = [MEMORY.view(chance.choice("BHf"))[:720].reshape(chance.choice([8, 9, 10]), 2, -1) for _ in "ab"]
        a, b = (part(chance, whole, chance.choices([1, 2, 3], k=3)) for whole in wholes)
        if np.shares_memory(a, b):
            shared += 1
            assert is_refused(a, b)
    assert shared > 100


def test_the_halves_fields_and_planes_of_a_large_picture_are_apart(is_refused):
    picture = np.empty((2, 3, 1080, 1920), np.uint8)
    assert not is_refused(picture[..., :960], picture[..., 960:])
    assert not is_refused(picture[..., 0::2, :], picture[..., 1::2, :])
    assert not is_refused(picture[:, 0], picture[:, 2])
    assert is_refused(picture[..., :961], picture[..., 960:])
