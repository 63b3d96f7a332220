"""Kernels that are written in Python, and what a kernel says of itself."""

import inspect
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import ttlgen

BYTES = {"inputs": {"src": "uchar"}, "outputs": {"dst": "uchar"}}


@pytest.fixture(scope="module", params=["c", "opencl"])
def blur(request):
    text = """
        int sum = src(-1,0) + src + src(1,0);  // a comment; and more
        dst = sum / third(9) + offset;
    """
    keys = {"params": {"offset": "char"}, "border": "clamp", "functions": "int third(int v) { return v / 3; }"}
    return ttlgen.kernel(text, name="blur", description="Averages three.", target=request.param, **BYTES, **keys)


def test_a_kernel_from_text(blur):
    assert blur(src=[[0, 30, 90]], offset=1).tolist() == [[11, 41, 71]]


def test_an_operator_from_keys():
    pad = ttlgen.kernel(op="pad", type="int", border={"constant": -7}, plain=True)
    assert pad(src=[[1]], dst=np.empty((1, 2), np.int32), left=1, top=0).tolist() == [[-7, 1]]


def test_a_mapping_is_a_spec_whose_paths_start_here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shared.yaml").write_text("functions: const int STEP = 4;")
    kernel = {"each": {"T": ("int", "float")}, "outputs": {"dst": "T"}, "shape": [3, 1], "compute": "dst = STEP * x;"}
    kernels = ttlgen.load({"include": ["shared.yaml"], "plain": True, "kernels": {"ramp_{T}": kernel}})
    assert repr(kernels) == "<ttlgen kernels on c: ramp_int, ramp_float>"
    assert kernels["ramp_float"]().tolist() == [[0, 4, 8]]


def test_a_kernel_describes_itself(blur):
    assert str(inspect.signature(blur)) == "(*, src: 'uint8 array', offset: 'int8', dst: 'uint8 array' = None)"
    assert repr(blur) == f"<ttlgen kernel blur(src: uchar[], offset: char) -> dst: uchar[] on {blur.target}>"
    assert blur.__doc__.startswith("Averages three.\n") and "dst = sum / third(9) + offset;" in blur.__doc__
    assert ("__kernel" if blur.target == "opencl" else '#include "blur.h"') in blur.source


def test_a_keyword_of_python_may_name_an_argument():
    kernel = ttlgen.kernel("dst = in;", inputs={"in": "int"}, outputs={"dst": "int"}, plain=True)
    inspect.signature(kernel).bind(**{"in": [5]})
    assert kernel(**{"in": [5]}) == 5


def test_a_kernel_can_be_pickled(blur):
    copy = pickle.loads(pickle.dumps(blur))
    assert (repr(copy), copy.source) == (repr(blur), blur.source)
    assert copy(src=[[0, 30, 90]], offset=0).tolist() == [[10, 40, 70]]


def test_a_pickled_kernel_needs_no_spec_file(tmp_path):
    (spec := tmp_path / "spec.yaml").write_text(
        "functions: const int N = 6;\n"
        "kernels: {six: {outputs: {dst: int}, shape: [1,1], plain: true, compute: dst = N;}}"
    )
    six = ttlgen.load(spec)["six"]
    spec.unlink()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(six).result() == 6


def test_an_error_shows_the_line_with_a_caret():
    with pytest.raises(ttlgen.Error) as raised:
        ttlgen.kernel("int a = src;\n  dst = a + nope;", **BYTES)
    first, *excerpt = str(pickle.loads(pickle.dumps(raised.value))).splitlines()
    assert first.startswith("<compute>:2:13: error: unknown ")
    assert excerpt == ["    2 |   dst = a + nope;", "      |             ^"]


def _endless():
    spec = {}
    spec["kernels"] = spec
    return spec


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"kernels": {"k": {"op": "copy", "type": "uchr"}}}, "<kernels.k.type>:1:1: error: unknown type 'uchr'"),
        ({"kernels": {"k": {"op": "copy", "type": np.uint8}}}, "a spec holds only strings, numbers"),
        ({"kernels": {"k": {"op": "copy", "typ": "int"}}}, "did you mean 'type'"),
        ({"kernels": {1: {}}}, "found 1 for a key"),
        ({"kernels": {"*/": {"op": "copy", "type": "int"}}}, "is not a C name"),
        (_endless(), "nest at most"),
    ],
)
def test_a_bad_mapping(spec, words):
    with pytest.raises(ttlgen.Error, match=words):
        ttlgen.load(spec)
