"""An output may be the very input that it depends on, and may interleave with any other."""

import numpy as np
import pytest
from builds import build
from numpy.testing import assert_allclose, assert_array_equal
from pyopencl import array as cl_array

import ttlgen
from ttlgen.runtime.kernels import recipes
from ttlgen.spec.model import load

RGB, PLANES = {"type": "uchar", "channels": 3}, {"type": "uchar", "channels": 3, "planar": True}
SWAP = "dst[0] = src[2]; dst[1] = src[0] + 1; dst[2] = src[1];"
SIZES = [(1, 1), (70, 3), (9, 17), (5, 67), (37, 301), (2, 20011)]


def of(src, dst=None, **keys):
    return {"inputs": {"src": src}, "outputs": {"dst": dst or src}, **keys}


def softmax(a):
    e = np.exp(a - a.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


# The text, the keys, and what it gives. None gives the same result if it is applied twice.
MAP = "dst = src * 3 + x;", of("uchar"), lambda a: a * 3 + np.arange(a.shape[-1]).astype(a.dtype)
CASES = {
    "map": MAP,
    "plain": (MAP[0], of("uchar", plain=True), MAP[2]),
    "retyped": ("dst = src + 1;", of("int", "float"), lambda a: np.float32(a + 1)),
    "channels": (SWAP, of(RGB), lambda a: a[..., [2, 0, 1]] + np.uint8([0, 1, 0])),
    "planes": (SWAP, of(PLANES), lambda a: a[[2, 0, 1]] + np.uint8([0, 1, 0])[:, None, None]),
    "softmax": ("float e = exp(src - row_max(src)); dst = e / row_sum(e);", of("float"), softmax),
    "reread": (
        "float e = exp(src - row_max(src)); dst = e / row_sum(e) + src;",
        of("float"),
        lambda a: softmax(a) + a,
    ),
    "double": (MAP[0], of("uchar", scheme="double"), MAP[2]),
    "simplex": (MAP[0], of("uchar", scheme="simplex"), MAP[2]),
    "duplex": (MAP[0], of("uchar", scheme="duplex"), MAP[2]),
    "ring": (MAP[0], of("uchar", scheme={"ring": 3}), MAP[2]),
}


@pytest.fixture(params=["gcc", "cpu", "gpu"])
def built(request, write_spec, monkeypatch):
    """Makes a function that runs on views of one array, which it may not copy, and gives that array afterwards."""
    monkeypatch.setattr("ttlgen.runtime.c.HostKernel._run_on_copies", lambda *_: pytest.fail("it made a copy"))

    def make(compute, keys):
        kernel = build(write_spec(compute, **keys), "subject", request.param)

        def call(whole, **views):
            memory = whole.copy() if request.param == "gcc" else cl_array.to_device(ttlgen.default_queue(), whole)
            kernel(**{name: view(memory) for name, view in views.items()})
            return memory if request.param == "gcc" else memory.get()

        return call

    return make


@pytest.mark.parametrize(
    ("built", "case"),
    [
        *(("gcc", case) for case in CASES),
        *(("cpu", case) for case in ("map", "planes", "reread")),
        *(("gpu", case) for case in ("map", "channels", "planes", "reread", "ring")),
    ],
    indirect=["built"],
)
@pytest.mark.slow
def test_an_output_replaces_its_input(built, case):
    compute, keys, reference = CASES[case]
    call, tensor, generator = built(compute, keys), keys["inputs"]["src"], np.random.default_rng(0)
    dtype = {"float": np.float32, "int": np.int32}.get(str(tensor), np.uint8)
    for size in SIZES * 2:  # a repeated call takes the shortcut
        shape = (*size, 3) if tensor is RGB else (3, *size) if tensor is PLANES else size
        src = generator.uniform(0, 20, shape).astype(dtype)
        expected = reference(src)
        result = call(src, src=lambda a: a, dst=lambda a, dtype=expected.dtype: a.view(dtype))
        assert_allclose(result.view(expected.dtype), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("built", "scheme"), [("gcc", "direct"), ("gcc", "simplex"), ("gpu", "direct")], indirect=["built"]
)
@pytest.mark.slow
def test_outputs_swap_their_inputs_beside_a_stencil(built, scheme):
    tensors = {"inputs": dict.fromkeys(("a", "b", "near"), "short"), "outputs": dict.fromkeys("cd", "short")}
    call = built("int s = near + near(0,1); c = b + s(-1,0); d = a + 1;", tensors | {"scheme": scheme})
    for height, width in SIZES:
        whole = a, b, near = np.random.default_rng(0).integers(0, 99, (3, height, width), np.int16)
        first, second, third = (lambda array, k=k: array[k] for k in range(3))
        padded = np.pad(near, [(0, 1), (1, 0)])[:, :-1]
        result = call(whole, a=first, b=second, near=third, c=first, d=second)
        assert_array_equal(result, [b + padded[:-1] + padded[1:], a + 1, near])


def test_a_stencil_goes_from_one_half_of_a_picture_to_the_other(built):
    call = built("dst = src(-1,0) + src(1,0);", of("uchar"))
    for height, width in SIZES:
        picture = np.random.default_rng(0).integers(0, 256, (height, 2 * width), np.uint8)
        result = call(picture, src=lambda a, at=width: a[:, :at], dst=lambda a, at=width: a[:, at:])
        padded = np.pad(picture[:, :width], [(0, 0), (1, 1)])
        assert_array_equal(result, np.hstack([picture[:, :width], padded[:, :-2] + padded[:, 2:]]))


@pytest.mark.parametrize(
    ("compute", "keys"),
    [
        ("dst = src(1,0);", of("uchar")),
        ("int s = src + 1; dst = s(0,-1);", of("uchar")),
        ("dst = row_max(src(-1,0));", of("uchar")),
        ("dst = src;", of("uchar", "short")),
        ("dst = src;", of(RGB, PLANES)),
        ("dst = src;", of({"type": "uchar", "step": [2, 1]}, "uchar")),
        ("dst = src;", of({"type": "uchar", "axes": ["x"]}, "uchar")),
        ("dst = row_max(src);", of("uchar", {"type": "uchar", "axes": ["y"]})),
        (SWAP, of(RGB | {"type": "int"}, RGB | {"type": "float"})),
    ],
)
def test_any_other_input_may_not_be_replaced(write_spec, compute, keys):
    (recipe,) = recipes(load(write_spec(compute, **keys)))
    assert not any(operand.may_alias for operand in recipe.design.interface.operands)


@pytest.mark.parametrize("dst", [np.s_[1:, :6], np.s_[:4, 1:7], np.s_[3::-1, :6]])
def test_an_output_that_is_nearly_its_input_is_refused_or_copied(kernel, dst):
    host = np.arange(40, dtype=np.uint8).reshape(5, 8)
    device, expected = cl_array.to_device(ttlgen.default_queue(), host), host[:4, :6] + 1
    with pytest.raises(ValueError, match="overlaps"):
        kernel("dst = src + 1;", "opencl")(src=device[:4, :6], dst=device[dst])
    assert_array_equal(kernel("dst = src + 1;")(src=host[:4, :6], dst=host[dst]), expected)
