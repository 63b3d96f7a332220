"""With `plain: true`, every operator and scheme is ISO C11, and gives the same results."""

import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from programs import HERE, Served, link

import ttlgen
from toolchain import ROOT, WARNINGS, generate, require, run
from ttlgen.cli import main
from ttlgen.measure.verify import first_problem, trials_of
from ttlgen.runtime.kernels import recipes
from ttlgen.spec.model import load

BYTES = {"inputs": {"src": "uchar"}, "outputs": {"dst": "uchar"}}
STENCIL = BYTES | {"border": "clamp", "compute": "dst = (src(-1,-1) + src(1,1)) / 2;"}
KERNELS = yaml.safe_load((HERE / "kernels.yaml").read_text())["kernels"] | {
    "doubled": STENCIL | {"scheme": "double"},
    "duplexed": STENCIL | {"scheme": "duplex"},
    "ringed": STENCIL | {"scheme": {"ring": 3}},
    "ported": STENCIL | {"engine": {"header": "thread_dma.h", "start": "dma_start", "wait": "dma_wait"}},
    "unfused": {
        "inputs": {"a": "float", "b": "float"},
        "outputs": {"rest": "float", "wide": "double", "both": "uchar", "narrow": "half"},
        "compute": """float square = a * a; rest = square - b; wide = a * 0.1 - b;
                      both = floor(a) < 0 && min(a, b) > -1; narrow = a;""",
    },
    "floats": {"op": "gemm", "type": "float", "output": "short", "compute": "c = saturate(product * 0.1f + 0.5f);"},
    "layer": {"op": "conv", "type": "half", "window": [3, 2], "stride": [2, 1], "groups": 2, "padding": "same"},
    "scaled_floats": {"op": "scale", "type": "float"},
}
FORBIDDEN = re.compile(
    r"__attribute__|__builtin|__extension__|__restrict|__inline|__typeof|__atomic|__thread|\b_*asm_*\b|[#_] *[Pp]ragma"
    r"|intrin\.h|arm_neon|prefetch|cpuid|\bomp[_.]|\b(?:[cm]|re|aligned_)alloca?\b|\balloca\b|\bfree\("
)
ISO = ["-std=c11", "-pedantic-errors", "-Wvla", *WARNINGS, "-I", ROOT / "examples/thread_dma"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    text = yaml.safe_dump({"plain": True, "targets": ["c"], "kernels": KERNELS}, sort_keys=False)
    return generate(tmp_path_factory.mktemp("plain"), text) / "kernels"


@pytest.fixture(scope="module")
def designs(files):
    return {str(each.design.interface.name): each.design for each in recipes(load(files.parents[1] / "spec.yaml"))}


def program(design, files, *command):
    return link(design, files, *command, "-DTTL_NO_ENGINE", files / f"{design.interface.name}.c")


def test_no_file_holds_an_extension(files):
    found = {(path.name, word) for path in files.rglob("*.[ch]") for word in FORBIDDEN.findall(path.read_text())}
    assert not found


@pytest.mark.parametrize("compiler", ["gcc", "clang", "gcc -ffreestanding", "clang -ffreestanding"])
def test_it_is_iso_c(files, compiler):
    run(*compiler.split(), *ISO, "-fopenmp", "-fsyntax-only", *files.glob("*.c"))


@pytest.mark.parametrize("name", KERNELS)
def test_tcc_gives_the_right_results(files, designs, name):
    with Served(designs[name], program(designs[name], files, "tcc")) as kernel:
        assert first_problem(kernel, "c", None, trials_of(designs[name])) is None


@pytest.mark.parametrize(
    ("emulator", "command"),
    [
        ([], "gcc -O2 -march=native"),
        ([], "gcc -O2 -march=native -std=c11"),
        ([], "gcc -O2 -march=native -std=c11 -ffp-contract=fast"),
        ([], "clang -O2 -march=native -ffp-contract=fast"),
        ([], "clang -O2 -march=native -DTTLGEN_NO_CONTRACTION"),
        (["qemu-aarch64"], "aarch64-linux-gnu-gcc -O2 -static"),
    ],
)
def test_no_product_is_fused(files, designs, emulator, command):
    a = np.random.default_rng(0).uniform(-2, 2, (1, 999)).astype(np.float32)
    with Served(
        designs["unfused"], *map(require, emulator), program(designs["unfused"], files, *command.split())
    ) as kernel:
        rest, wide, *_ = kernel(a=a, b=a * a)
    assert not rest.any()
    np.testing.assert_array_equal(wide, a.astype(float) * 0.1 - a * a)


def test_python_gives_it_scratch_memory_and_the_same_results(tmp_path):
    large = STENCIL | {"scheme": "double", "tile": [128, 64]}
    spec = {"plain": True, "kernels": {"iso": large, "usual": large | {"plain": False}}}
    (path := tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
    kernels, src = ttlgen.load(path), np.random.default_rng(0).integers(0, 256, (99, 301), np.uint8)
    assert [kernel.interface.plain for kernel in kernels.values()] == [True, False]
    for _ in range(2):  # the second call takes the shortcut
        np.testing.assert_array_equal(kernels["iso"](src=src), kernels["usual"](src=src))
    assert main(["verify", str(path), "--target", "c"]) == 0


@pytest.mark.parametrize(("tile", "without"), [([16, 4], "TTLGEN_OK"), ([128, 64], "TTLGEN_ERROR_MEMORY")])
def test_only_a_little_scratch_memory_comes_from_the_stack(tmp_path, tile, without):
    kernel = STENCIL | {"scheme": "double", "tile": tile, "plain": True}
    source = generate(tmp_path, yaml.safe_dump({"targets": ["c"], "kernels": {"k": kernel}})) / "kernels/k.c"
    Path(tmp_path, "main.c").write_text(f"""#include <assert.h>
        int main(void) {{
            static char memory[K_SCRATCH_BYTES + 1];
            uint8_t src[] = {{2, 4}}, dst[2];
            k_args args = {{.width = 2, .height = 1, .src = {{src, 2, 0}}, .dst = {{dst, 2, 0}}}};
            assert(k(&args) == {without});
            args.scratch.data = memory + 1, args.scratch.bytes = K_SCRATCH_BYTES - 1;
            assert(k(&args) == TTLGEN_ERROR_MEMORY);
            args.scratch.bytes++, dst[1] = 0;
            assert(k(&args) == TTLGEN_OK && dst[1] == 3);
        }}\n""")
    run("gcc", *ISO, "-fsanitize=address", "-include", source, tmp_path / "main.c", "-o", tmp_path / "main")
    run(tmp_path / "main")
