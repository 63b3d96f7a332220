"""The arrays of other libraries, which a kernel uses where they lie."""

import array
import importlib.util
import sys
import tracemalloc
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

import ttlgen
from toolchain import missing, run


def framework(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        missing(f"{name} is not installed")


def doubling(source, result=None, target="c"):
    return ttlgen.kernel("dst = 2 * src;", inputs={"src": source}, outputs={"dst": result or source}, target=target)


def allocated_by(call):
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


class OnlyDlpack:
    def __init__(self, held):
        self.__dlpack__, self.__dlpack_device__ = held.__dlpack__, held.__dlpack_device__


def only_interface(held):
    return SimpleNamespace(__array_interface__=held.__array_interface__)


@pytest.mark.parametrize("target", ["c", "opencl"])
@pytest.mark.parametrize("wrap", [OnlyDlpack, only_interface, memoryview])
def test_each_protocol_gives_inputs_and_outputs(wrap, target):
    kernel, source, result = (
        doubling("uchar", target=target),
        np.zeros((500, 900), np.uint8),
        np.zeros((500, 1000), "B"),
    )
    src, dst = wrap(source), wrap(result[:, :900])
    for value in 3, 4:
        source[:] = value
        assert kernel(src=src, dst=dst) is dst
        assert (result[:, :900] == 2 * value).all() and not result[:, 900:].any()
    assert target == "opencl" or allocated_by(lambda: kernel(src=src, dst=dst)) < source.size / 10


def test_bytes_and_booleans_serve_as_uchar():
    kernel = doubling("uchar")
    for src in b"\1\0", bytearray([1, 0]), array.array("B", [1, 0]), np.array([True, False]):
        assert kernel(src=src).tolist() == [2, 0]
    with pytest.raises(ValueError, match="read-only"):
        kernel(src=b"\1", dst=b"\0")


def test_only_the_outputs_that_were_given_come_back_as_they_were():
    both = ttlgen.kernel("p = src; q = -src;", inputs={"src": "int"}, outputs={"p": "int", "q": "int"}, plain=True)
    p, q = both(src=[4], q=(given := array.array("i", [0])))
    assert (p.tolist(), q is given, given[0]) == ([4], True, -4)


def test_bfloat16_of_ml_dtypes():
    dst = np.zeros(2, ml_dtypes.bfloat16)
    doubling("bfloat16")(src=np.array([1.5, -3], ml_dtypes.bfloat16), dst=dst)
    assert dst.tolist() == [3, -6]


@pytest.mark.parametrize(
    ("mode", "element", "is_shared"),
    [("L", "uchar", True), ("RGBA", "uchar", True), ("F", "float", True), ("RGB", "uchar", False)],
)
def test_pillow(mode, element, is_shared):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 100, (300, 401, 3), np.uint8)).convert(mode)
    kernel, wanted = doubling(element), 2 * np.asarray(image)
    dst = np.empty_like(wanted)
    for src in image, image.copy(), Image.frombuffer(mode, image.size, image.tobytes(), "raw", mode, 0, 1):
        np.testing.assert_array_equal(kernel(src=src), wanted)
    assert not is_shared or allocated_by(lambda: kernel(src=image, dst=dst)) < dst.nbytes / 10
    with pytest.raises(ValueError, match="read-only"):
        kernel(src=image, dst=image.copy())


def test_a_pillow_image_that_is_empty_or_in_several_blocks():
    kernel = doubling("uchar")
    assert kernel(src=Image.new("L", (0, 3))).shape == (3, 0)
    assert (kernel(src=Image.new("L", (6000, 3000), 7)) == 14).all()


def test_a_tensor_on_another_device_is_refused_by_name():
    tensor = SimpleNamespace(__dlpack__=None, __dlpack_device__=lambda: (2, 0), device="cuda:0")
    with pytest.raises(TypeError, match="'src' is on cuda:0, not on the host"):
        doubling("uchar")(src=tensor)


@pytest.mark.slow
def test_pytorch():
    torch = framework("torch")
    for element, dtype in ("float", torch.float32), ("bfloat16", torch.bfloat16):
        tensor = torch.arange(12, dtype=dtype).reshape(3, 4)
        assert doubling(element)(src=tensor[:, 1:], dst=tensor[:, 1:]).dtype == dtype
        assert tensor[1].tolist() == [4, 10, 12, 14]
    assert doubling("uchar")(src=torch.tensor([True, False])).tolist() == [2, 0]
    scaled = ttlgen.kernel("dst = k;", outputs={"dst": "float"}, params={"k": "float"}, plain=True)
    assert [scaled(k=torch.tensor(k), dst=torch.empty(1)).item() for k in (1.5, 2.5)] == [1.5, 2.5]
    with pytest.raises(TypeError, match="'k' must be a number"):
        scaled(k=torch.ones(2), dst=torch.empty(1))
    for src, words in [
        (torch.ones(2, device="meta"), "is on meta"),
        (torch.ones(2, requires_grad=True), "detach"),
        (torch.tensor([1j]).conj().imag, "resolve_neg"),
        (torch.ones(2, dtype=torch.bfloat16), "holds torch.bfloat16"),
    ]:
        with pytest.raises(TypeError, match=words):
            doubling("float")(src=src)


@pytest.mark.slow
def test_jax():
    """In a process of its own, since its threads would not survive the forks of other tests."""
    if not importlib.util.find_spec("jax"):
        missing("jax is not installed")
    assert run(sys.executable, "-c", WITH_JAX).split() == ["[2.0,4.0]"] * 2 + ["read-only", "refused"]


WITH_JAX = """
import jax, jax.numpy as jnp, ttlgen
for element, dtype in ("bfloat16", jnp.bfloat16), ("float", jnp.float32):
    kernel = ttlgen.kernel("dst = 2 * src;", inputs={"src": element}, outputs={"dst": "float"}, plain=True)
    print(str(kernel(src=jnp.array([1, 2], dtype)).tolist()).replace(" ", ""))
try:
    kernel(src=jnp.ones(2), dst=jnp.zeros(2))
except ValueError as error:
    print(str(error).split()[-1])
try:
    jax.jit(lambda src: kernel(src=src))(jnp.ones(2))
except TypeError as error:
    print("refused" if "'src' must be an array" in str(error) else error)
"""
