"""Plans of several launches, for which a product that splits k stands: its results, and its workspace."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
import splitting
from products import assert_product, random
from pyopencl.array import to_device

from toolchain import WARNINGS, generate, require_system_opencl, run
from ttlgen import default_queue
from ttlgen.measure.operators.gemm import Case
from ttlgen.measure.verify import trials_of
from ttlgen.runtime.kernels import recipes
from ttlgen.runtime.opencl import OpenClKernel
from ttlgen.spec import model

HERE = Path(__file__).parent
OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
SPEC = """
targets: [opencl]
kernels:
  product: {op: gemm, type: float, schedule: {gpu: {tile: [32, 16]}}}
  layer:
    op: gemm
    type: char
    output: short
    inputs: {bias: {type: int, axes: [x]}}
    compute: c = saturate((product + bias) / 64 + y);
"""


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    (path := tmp_path_factory.mktemp("plans") / "spec.yaml").write_text(SPEC)
    return path


@pytest.fixture(scope="module")
def designs(spec):
    return {recipe.design.interface.name: recipe for recipe in recipes(model.load(spec))}


@pytest.fixture(scope="module")
def product(designs):
    return next(splitting.splitting_kernels(designs["product"]))


@pytest.mark.parametrize("name", ["product", "layer"])
@pytest.mark.slow
def test_each_kernel_that_splits(designs, name):
    cases = Case((1, 1, 128)), Case((1, 2, 9001), beta=1), Case((19, 2, 1031), transposed="a", gap=3)
    splitting.check(designs[name], (*splitting.SMALL, *cases))


@pytest.mark.slow
def test_splitting_is_clean_under_oclgrind(spec, tmp_path):
    checks = ["--data-races", "--uniform-writes", "--build-options", "-cl-opt-disable", "--log", tmp_path / "log"]
    script = [sys.executable, HERE / "splitting.py", spec, "product"]
    assert "passed on Oclgrind" in run("oclgrind", *checks, *script, env=os.environ | {"PYOPENCL_CTX": "0"})
    assert (tmp_path / "log").read_text() == ""


def test_verify_reaches_a_split(designs):
    kernel, launches = OpenClKernel(designs["product"], as_gpu=True), set()
    for trial in trials_of(designs["product"].design):
        assert trial.run(kernel, default_queue()) is None
        launches.add(len(kernel.last_events))
    assert launches >= {1, 2}


def test_float_results_repeat(product):
    a, b = random((3, 20011), "f"), random((20011, 2), "f")
    first = product(a=a, b=b)
    assert_product(first, a, b)
    assert all((product(a=a, b=b) == first).all() for _ in range(5))


def ones(queue, k):
    return {"a": to_device(queue, np.ones((1, k), "f")), "b": to_device(queue, np.ones((k, 2), "f"))}


def test_a_held_queue_keeps_its_workspace_to_itself(product):
    first, second = (cl.CommandQueue(default_queue().context) for _ in range(2))
    gate, held, free = cl.UserEvent(first.context), ones(first, 1000), ones(second, 2000)
    held["a"].add_event(gate)
    try:
        late = product(**held)
        assert (product(**free).get() == 2000).all()
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert (late.get() == 1000).all()


@pytest.mark.parametrize("properties", [0, OUT_OF_ORDER])
def test_threads_share_queues(product, properties):
    if properties & ~default_queue().device.queue_properties:
        pytest.skip("the device has no out-of-order queues")
    queues = [cl.CommandQueue(default_queue().context, properties=properties) for _ in range(2)]

    def calls(thread):
        factors = ones(queues[thread % 2], k := 300 << thread)
        results = [product(**factors, alpha=alpha) for alpha in range(1, 30)]
        return all((result.get() == alpha * k).all() for alpha, result in enumerate(results, 1))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(calls, range(4)))


def test_the_launcher_and_a_host_of_ones_own(tmp_path):
    require_system_opencl()
    files = generate(tmp_path, SPEC) / "kernels"
    run("gcc", "-std=c11", *WARNINGS, "-c", files / "product_cl.c", cwd=tmp_path)
    sources = HERE / "plans.cpp", "product_cl.o"
    run("g++", *WARNINGS, f"-I{files}", *sources, "-pthread", "-lOpenCL", "-o", "plans", cwd=tmp_path)
    run(tmp_path / "plans", files / "product.cl")
