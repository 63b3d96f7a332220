"""ttlgen.load: its arguments, and its cache."""

import itertools
import os
import shutil
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal
from pyopencl import array as cl_array

import ttlgen
from toolchain import ROOT, require, run
from ttlgen.measure.verify import trials_of
from ttlgen.runtime.kernels import kernel_for, recipes
from ttlgen.spec import model

IMAGE = np.arange(6 * 70, dtype=np.int16).reshape(6, 70)
GOOD = {"src": IMAGE, "gain": 2, "table": [5, 6]}


def expected(image):
    return 2 * image + np.roll(image, 1, -1) + 5


@pytest.fixture(scope="module", params=["c", "opencl"])
def function(request, kernel):
    keys = {"inputs": {"src": "short"}, "outputs": {"dst": "short", "copy": "short"}, "border": "wrap"}
    params = {"gain": "char", "table": {"type": "uchar", "size": 2}}
    return kernel("dst = gain * src + src(-1,0) + table[0]; copy = src;", request.param, params=params, **keys)


def unaligned(array):
    return np.frombuffer(bytearray(b"\0" + array.tobytes()), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a.T,
        lambda a: a[::-1, ::-1],
        lambda a: a[::-2, 3:],
        lambda a: a[:, ::3],
        lambda a: a.reshape(3, 2, 7, 10).transpose(1, 0, 2, 3),
        unaligned,
    ],
)
def test_any_layout_of_numpy_array(function, view):
    src, dst = view(IMAGE), view(np.zeros_like(IMAGE))
    assert function(**GOOD | {"src": src, "dst": dst})[0] is dst
    assert_array_equal(dst, expected(src))


def test_inputs_broadcast_over_batches(function):
    dst = np.empty((3, *IMAGE.shape), np.int16)
    function(**GOOD, dst=dst)
    assert_array_equal(dst, [expected(IMAGE)] * 3)


@pytest.mark.parametrize("rows", [slice(0, 5), slice(1, 6)])
def test_an_output_may_overlap_an_input(function, rows):
    both = IMAGE.copy()
    function(**GOOD | {"src": both[:5], "dst": both[rows]})
    assert_array_equal(both[rows], expected(IMAGE[:5]))


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"src": None}, TypeError, "needs the argument 'src'"),
        ({"scr": IMAGE}, TypeError, "no argument 'scr'"),
        ({"src": IMAGE.astype(np.uint16)}, TypeError, "'src' holds uint16; expected int16"),
        ({"src": IMAGE.astype(">i2")}, TypeError, "'src' holds >i2"),
        ({"src": "image.png"}, TypeError, "'src' must be an array"),
        ({"src": b"bytes"}, TypeError, "'src' holds uint8; expected int16"),
        ({"dst": np.int16(1)}, TypeError, "'dst' must be an array"),
        ({"src": np.ma.masked_less(IMAGE, 5)}, TypeError, "'src' is masked"),
        ({"src": list(np.ma.masked_less(IMAGE, 5))}, TypeError, "'src' is masked"),
        ({"dst": np.ma.masked_less(IMAGE, 5)}, TypeError, "'dst' is masked"),
        ({"table": [1, np.ma.masked]}, TypeError, "'table' is masked"),
        ({"gain": np.ma.masked}, TypeError, "'gain' must be a number"),
        ({"src": IMAGE[0]}, ValueError, r"'src' has shape \(70,\); expected \(..., height, width\)"),
        ({"dst": IMAGE[:5].copy()}, ValueError, "'dst' has height 5, but 'src' has 6"),
        ({"src": np.stack([IMAGE] * 2), "dst": IMAGE.copy()}, ValueError, "'dst' has the batch axes"),
        ({"dst": IMAGE.tolist()}, TypeError, "'dst' must be an array"),
        ({"dst": np.broadcast_to(IMAGE, IMAGE.shape)}, ValueError, "'dst' is read-only"),
        ({"dst": np.lib.stride_tricks.as_strided(IMAGE.copy(), strides=(2, 2))}, ValueError, "'dst' overlaps itself"),
        (dict.fromkeys(("dst", "copy"), IMAGE.copy()), ValueError, "'dst' and 'copy' overlap"),
        ({"gain": None}, TypeError, "'gain' must be a number"),
        ({"gain": np.int8([1, 2])}, TypeError, "'gain' must be a number"),
        ({"gain": np.array(1.5)}, TypeError, "'gain' must be a number of type char"),
        ({"gain": 1.5}, TypeError, "'gain' must be a number of type char"),
        ({"gain": 128}, ValueError, "'gain' is 128, but a char is from -128 to 127"),
        ({"table": [1, 2, 3]}, ValueError, "'table' has shape"),
        ({"table": [1, 256]}, TypeError, "'table' must be an array of uint8, or a list of values that fit"),
        ({"table": [1, [2]]}, TypeError, "'table' must be an array of uint8"),
        ({"table": ["a", "b"]}, TypeError, "'table' must be an array of uint8"),
    ],
)
def test_bad_arguments_are_refused_by_name(function, change, error, words):
    good = GOOD | {"table": np.uint8([5, 6])} | {name: np.empty_like(IMAGE) for name in change.keys() & {"dst", "copy"}}
    function(**good)  # so that the checks have something to skip
    with pytest.raises(error, match=words):
        function(**good | change)


def test_a_repeated_call_sees_new_values_and_new_layouts(function):
    for turn in range(3):
        for src in IMAGE + turn, IMAGE[::-1], IMAGE.reshape(12, 35), IMAGE.T, unaligned(IMAGE), IMAGE[:, :35]:
            for gain in turn, np.int8(-turn), np.array(turn), np.bool_(turn):
                for dst in None, np.empty_like(src, order="C"):
                    result, copy = function(gain=gain, dst=dst, table=np.uint8([turn, 0]), src=src)
                    assert dst is None or result is dst
                    assert_array_equal(result, gain * src + np.roll(src, 1, -1) + turn)
                    assert_array_equal(copy, src)
    with pytest.raises(TypeError, match=r"no positional arguments; name them, as in \w+\(src=\.\.\., .*gain=\.\.\."):
        function(IMAGE, gain=0, dst=None, table=np.uint8([0, 0]), src=IMAGE)


@pytest.mark.parametrize("target", ["c", "opencl"])
def test_a_repeated_call_takes_every_type_of_scalar(kernel, target):
    params = {"a": "uchar", "b": "double", "c": "half", "d": "long", "e": "bfloat16", "f": "float"}
    function = kernel("dst = src + b + a + c + d + e + f;", target, outputs={"dst": "double"}, params=params)
    for turn in range(3):
        given = {"a": 200 + turn, "b": 0.125 * turn, "c": 1.5 + turn, "d": -(turn << 40), "e": 2.0**turn, "f": turn}
        assert function(src=np.uint8([1]), **given) == 1 + sum(given.values())
    for name, value in itertools.product("cef", (1e300, -1e300, 10**300)):
        for _ in range(2):
            assert function(src=np.uint8([1]), **given | {name: value}) == (np.inf if value > 0 else -np.inf)
    for name in "bcef":
        with pytest.raises(ValueError, match=f"'{name}' is beyond the range"):
            function(src=np.uint8([1]), **given | {name: 10**400})


@pytest.mark.parametrize("op", ["copy", "pad", "scale", "gemm"])
def test_a_repeated_call_of_an_operator_is_right_without_python(tmp_path, monkeypatch, op):
    monkeypatch.setenv("CFLAGS", "-O1")
    (tmp_path / "spec.yaml").write_text(f"kernels: {{subject: {{op: {op}, type: float}}}}")
    (recipe,) = recipes(model.load(tmp_path / "spec.yaml"))
    function = kernel_for(recipe, "c")
    for trial in itertools.islice(trials_of(recipe.design), 6):
        assert trial.run(function) is None
        with mock.patch.object(function, "_run", side_effect=AssertionError(trial.title)):
            assert trial.run(function) is None


def test_a_repeated_call_keeps_no_references(kernel):
    function, src, dst = kernel("dst = src;"), np.uint8([1]), np.uint8([0])
    function(src=src, dst=dst)
    before = sys.getrefcount(src), sys.getrefcount(dst)
    for _ in range(3):
        function(src=src, dst=dst)
        function(src=dst, dst=dst)
        allocated = weakref.ref(function(src=src))
        assert allocated() is None
    assert (sys.getrefcount(src), sys.getrefcount(dst)) == before


@pytest.mark.parametrize("target", ["c", "opencl"])
def test_a_product_that_adds_to_c_needs_it_each_time(tmp_path, target):
    (tmp_path / "spec.yaml").write_text("kernels: {product: {op: gemm, type: float}}")
    product, a = ttlgen.load(tmp_path / "spec.yaml", target)["product"], np.float32([[3]])
    assert product(a=a, b=a, beta=0.0) == 9
    with pytest.raises(TypeError, match="needs 'c'"):
        product(a=a, b=a, beta=1.0)


def test_calls_from_several_threads(function):
    images = [IMAGE[:, n:] + n for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        for image, (dst, _) in zip(images, pool.map(lambda src: function(**GOOD | {"src": src}), images), strict=True):
            assert_array_equal(dst, expected(image))


@pytest.mark.parametrize("function", ["opencl"], indirect=True)
def test_pyopencl_arrays(function):
    queue = ttlgen.default_queue()
    src, dst = cl_array.to_device(queue, IMAGE), cl_array.zeros(queue, IMAGE.shape, np.int16)
    _, copy = function(**GOOD | {"src": src[1:, 3:], "dst": dst[:5, :67]})
    assert copy.queue == queue
    assert_array_equal(copy.get(), IMAGE[1:, 3:])
    assert_array_equal(dst.get(), np.pad(expected(IMAGE[1:, 3:]), [(0, 1), (0, 3)]))
    other_context = cl.Context([queue.device])
    elsewhere = cl_array.to_device(cl.CommandQueue(other_context), IMAGE)
    for change, words in (
        ({"src": src.T}, "'src' has strides"),
        ({"dst": src}, "overlaps"),
        ({"dst": elsewhere}, "context"),
    ):
        with pytest.raises(ValueError, match=words):
            function(**GOOD | {"src": src} | change)


def test_unknown_kernels_and_targets(write_spec):
    with pytest.raises(KeyError, match="the spec has subject"):
        ttlgen.load(write_spec("dst = src;"))["other"]
    with pytest.raises(ValueError, match="unknown target 'cuda'"):
        ttlgen.load(write_spec("dst = src;"), "cuda")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TTLGEN_CACHE_DIR", str(tmp_path / "a cache"))
    monkeypatch.setenv("CFLAGS", "-O0")
    return tmp_path / "a cache"


def builds_in(cache):
    return {library: library.stat().st_mtime_ns for library in cache.glob("*/kernel.so")}


def script(spec):
    return f"import ttlgen; print(ttlgen.load({str(spec)!r})['subject'](src=[1]))"


def test_the_cache_follows_the_spec_and_not_its_date(write_spec, cache):
    spec = write_spec("dst = src + 1;")
    text, times = spec.read_text(), (spec.stat().st_atime_ns, spec.stat().st_mtime_ns)
    for digit, count in (1, 1), (2, 2), (1, 2):
        before = builds_in(cache)
        spec.write_text(text.replace("1", str(digit)))
        os.utime(spec, ns=times)
        assert ttlgen.load(spec)["subject"](src=[1]) == 1 + digit
        assert len(builds_in(cache)) == count
        assert before.items() <= builds_in(cache).items()


@pytest.mark.slow
def test_the_cache_follows_the_flags_the_compiler_and_the_processor(write_spec, cache, tmp_path, monkeypatch):
    spec, compiler, processor = write_spec("dst = src;"), tmp_path / "cc", tmp_path / "processor"

    def count():
        assert ttlgen.load(spec)["subject"](src=[1]) == 1
        return len(builds_in(cache))

    assert count() == 1
    monkeypatch.setenv("CFLAGS", "-O0 -g")
    assert count() == 2
    monkeypatch.setenv("CC", str(compiler))
    processor.write_text("")
    for builds, version in enumerate(("", " -DNEWER"), 3):
        compiler.write_text(f'#!/bin/sh\nexec {require("gcc")} "$@" $(cat "{processor}"){version}\n')
        compiler.chmod(0o755)
        assert count() == builds
    for builds, meaning in (4, ""), (5, "-D__OTHER_VECTORS__"):  # the same command, on another machine
        processor.write_text(meaning)
        run(sys.executable, "-c", script(spec))
        assert len(builds_in(cache)) == builds


@pytest.mark.slow
def test_the_cache_follows_ttlgen_itself(write_spec, cache, tmp_path):
    spec, package = write_spec("dst = src;"), tmp_path / "ttlgen"
    shutil.copytree(Path(ttlgen.__file__).parent, package)
    shutil.copytree(ROOT / "templates", package / "templates", dirs_exist_ok=True)
    for builds, file in enumerate((None, "__init__.py", "templates/banner.j2"), 1):
        if file:
            (package / file).write_text((package / file).read_text() + "\n")
        run(sys.executable, "-c", script(spec), cwd=tmp_path)
        assert len(builds_in(cache)) == builds


def test_the_cache_drops_what_was_used_longest_ago(cache, monkeypatch):
    def use(number):
        ttlgen.kernel(f"dst = {number};", name=f"add{number}", outputs={"dst": "int"}, plain=True)
        for entry in cache.iterdir():  # a minute passes
            os.utime(entry, (entry.stat().st_mtime - 60,) * 2)

    def ballast(number):
        (next(cache.glob(f"add{number}-*")) / "ballast").write_bytes(bytes(10**7))

    monkeypatch.setenv("TTLGEN_CACHE_MB", "25")
    (cache / "notes").mkdir(parents=True)
    for number in 1, 2, 3:
        use(number)
        ballast(number)
    use(1)
    use(4)
    kept = {entry.name.partition("-")[0] for entry in cache.iterdir()} - {"shortcut"}
    assert kept == {"add1", "add3", "add4", "notes"}


@pytest.mark.slow
def test_processes_share_the_cache(write_spec, cache):
    command = [sys.executable, "-c", script(write_spec("dst = src + 6;"))]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [process.communicate()[0] for process in processes] == ["[7]\n"] * 3
    files = sorted(file.name for file in cache.glob("*/*") if file.name != "ttlgen")
    assert files == ["SHA256SUMS", "SHA256SUMS", "kernel.so", "shortcut.c", "subject.c", "subject.h", "support.so"]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("kernel.so", Path.unlink),
        ("kernel.so", lambda file: os.truncate(file, 5000)),
        ("kernel.so", lambda file: file.write_bytes(bytes(file.stat().st_size))),
        ("subject.cl", lambda file: os.truncate(file, 100)),
        ("SHA256SUMS", lambda file: os.truncate(file, 0)),
    ],
)
def test_a_damaged_entry_is_built_again(write_spec, cache, tmp_path, monkeypatch, name, damage):
    spec = write_spec("dst = src;")
    ttlgen.load(spec, "opencl")["subject"]
    monkeypatch.setenv("TTLGEN_CACHE_DIR", str(moved := shutil.copytree(cache, tmp_path / "moved")))
    damage(file := next(moved.glob(f"*/{name}")))
    ttlgen.load(spec, "opencl")["subject"]
    assert file.stat().st_size == next(cache.glob(f"*/{name}")).stat().st_size
    assert any(file.read_bytes())


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("CC", "no-such-cc", "no C compiler called 'no-such-cc'"),
        ("CFLAGS", "-ffast-math", "would change the results"),
        ("TTLGEN_CACHE_MB", "1G", "expected a whole number of megabytes"),
    ],
)
def test_a_failed_build_is_reported_and_not_cached(kernel, cache, monkeypatch, variable, value, words):
    monkeypatch.setenv(variable, value)
    with pytest.raises(ttlgen.Error, match=words):
        kernel("dst = src * 0.5f;")
    assert not builds_in(cache)


@pytest.mark.parametrize("flags", ["-Ofast", "-funsafe-math-optimizations", "-ffast-math -fno-finite-math-only"])
def test_no_flag_makes_the_process_flush_subnormals(write_spec, cache, monkeypatch, flags):
    monkeypatch.setenv("CFLAGS", flags)
    load = f"ttlgen.load({str(write_spec('dst = src;'))!r}, 'opencl')['subject']"  # its rule builds with any flags
    assert run(sys.executable, "-c", f"import ttlgen; tiny = 1e-310; {load}; print(tiny * 2)") == "2e-310\n"


@pytest.mark.parametrize("lack", ["exit 1", 'set -- -I "${0%/*}" "$@"'], ids=["option", "header"])
def test_a_compiler_without_openmp_builds_for_one_thread(kernel, cache, tmp_path, monkeypatch, lack):
    (tmp_path / "omp.h").write_text("#error not installed\n")
    (compiler := tmp_path / "cc").write_text(f'#!/bin/sh\n[ "$1" = -fopenmp ] && {lack}\nexec gcc "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CC", str(compiler))
    assert kernel("dst = src + 1;")(src=[1]) == 2


FORKING = """
import multiprocessing, sys, numpy as np, ttlgen
kernel, image = ttlgen.load(*sys.argv[1:])["subject"], np.ones((2000, 2000), np.uint8)
def total():
    return kernel(src=image).sum()
total()
with multiprocessing.get_context("fork").Pool(1) as pool:
    try:
        print(pool.apply_async(total).get(timeout=60))
    except ttlgen.Error as error:
        print(error)
"""


@pytest.mark.parametrize(("target", "printed"), [("c", "8000000"), ("opencl", "OpenCL does not survive fork")])
@pytest.mark.slow
def test_a_forked_worker_does_not_hang(write_spec, monkeypatch, target, printed):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert printed in run(sys.executable, "-c", FORKING, write_spec("dst = src + 1;"), target)
