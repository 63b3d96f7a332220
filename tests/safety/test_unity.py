"""Any kernels may share a translation unit, in any order."""

import platform
import random
import re

import pytest
import yaml
from programs import HERE, Served, link

from toolchain import ROOT, WARNINGS, generate, require_system_opencl, run, write_kernels
from ttlgen.emit.plan import plan
from ttlgen.emit.render import Renderer
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.runtime.kernels import recipes
from ttlgen.spec.model import load, load_all

pytestmark = pytest.mark.slow

PORT = ROOT / "examples/thread_dma"
BYTES = {"inputs": {"src": "uchar"}, "outputs": {"dst": "uchar"}}
STENCIL = BYTES | {"compute": "const int w[] = {3, 1, 4}; dst = src(-1,-1) + w[src(1,1)];"}
USUAL = yaml.safe_load((HERE / "kernels.yaml").read_text())["kernels"] | {
    "shallow": STENCIL | {"scheme": {"ring": 2}},
    "deep": STENCIL | {"scheme": {"ring": 4}},
    "layer": {"op": "conv", "type": "char", "window": [2, 1], "groups": "depthwise"},
    "ported": STENCIL | {"engine": {"header": "thread_dma.h", "start": "dma_start", "wait": "dma_wait"}},
}
KERNELS = USUAL | {f"plain_{name}": kernel | {"plain": True} for name, kernel in USUAL.items()}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    text = yaml.safe_dump({"targets": ["c"], "kernels": KERNELS}, sort_keys=False)
    return generate(tmp_path_factory.mktemp("unity"), text) / "kernels"


def unit(folder, sources):
    (folder / "unit.c").write_text("".join(f'#include "{source}"\n' for source in sources))
    return folder / "unit.c"


def test_all_shipped_kernels_and_launchers(files, tmp_path):
    require_system_opencl()
    specs = load_all([ROOT / "specs" / name for name in ("kernels", "edges.yaml", "softmax.yaml")])
    write_kernels(tmp_path, Renderer().render(plan(specs)))
    sources = sorted([*tmp_path.glob("*.c"), *files.glob("plain_*.c")], key=lambda path: path.name)
    for compiler, order in ("gcc", sources), ("clang", sources[::-1]):
        run(compiler, *WARNINGS, "-fopenmp", "-I", PORT, "-fsyntax-only", unit(tmp_path, order))


@pytest.mark.parametrize(
    ("command", "first"),
    [
        ("gcc -O1 -fopenmp -DTTLGEN_NO_DISPATCH", "plain_swept"),
        ("clang -O0 -DTTL_CHECKED -DTTLGEN_NO_DISPATCH", "copied"),
    ],
)
def test_each_gives_the_right_results(files, tmp_path, command, first):
    names = [first, *random.Random(first).sample(sorted(KERNELS.keys() - {first}), len(KERNELS) - 1)]
    source, together = unit(tmp_path, (files / f"{name}.c" for name in names)), tmp_path / "unit.o"
    run(*command.split(), *WARNINGS, "-fno-math-errno", "-DTTL_NO_ENGINE", "-c", source, "-o", together)
    designs = {each.design.interface.name: each.design for each in recipes(load(files.parents[1] / "spec.yaml"))}
    for name in USUAL:
        trials = list(trials_of(designs[name]))
        for design in designs[name], designs[f"plain_{name}"]:
            with Served(design, link(design, files, *command.split(), "-O0", together)) as kernel:
                assert first_problem(kernel, "c", None, trials) is None


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the flags are x86-64's")
@pytest.mark.parametrize("compiler", ["i686-linux-gnu-gcc", "gcc -ffreestanding", "gcc -mfpmath=387"])
@pytest.mark.parametrize("names", [("copied", "staged"), ("staged", "buffered"), ("plain_buffered", "staged")])
def test_one_kernel_may_need_settings_that_another_does_not(files, tmp_path, compiler, names):
    source = unit(tmp_path, (files / f"{name}.c" for name in names))
    run(*compiler.split(), *WARNINGS, "-DTTLGEN_NO_DISPATCH", "-S", source, "-o", tmp_path / "unit.s")


def test_only_kernels_with_an_engine_use_it(files, tmp_path):
    def symbols(*names):
        source = unit(tmp_path, (files / f"{name}.c" for name in names))
        run("gcc", "-DTTLGEN_NO_DISPATCH", "-I", PORT, "-c", source, "-o", tmp_path / "unit.o")
        return run("objdump", "-dr", tmp_path / "unit.o")

    listing = symbols("deep", "ported", "plain_deep", "plain_ported", "shallow")
    functions = dict(re.findall(r"^\w+ <(\w+)>:\n((?:.+\n)*)", listing, re.MULTILINE))
    callers = {name.partition("_ttl_")[0] for name, code in functions.items() if "dma_start" in code}
    assert callers == {"ported", "plain_ported"}
