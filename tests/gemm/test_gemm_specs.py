"""What a spec may say of a product, and what comes of it."""

import itertools

import msgspec
import pytest

from toolchain import OUT, WARNINGS, generate, run
from ttlgen.cli import main
from ttlgen.measure.candidates import candidates
from ttlgen.runtime.kernels import recipes
from ttlgen.spec import model

WALKER = """
#include <stdio.h>
#include <stdlib.h>
#include "tile_iter.c"
int main(int count, char **given) {
    const Tile tile = {.nrRows = 3, .nrCols = 2, .trans = atoi(given[1])};
    PhysTileIterator it;
    for (iterInit(&it, &tile, 1, atoi(given[2])); !iterIsEnd(&it); iterIterate(&it))
        printf(" step(%d, %d)", it.row, it.col);
}
"""
# Each element of a is its row, and each of b is its vector.
SPY = """
#include <stdio.h>
#include <stddef.h>
#include <stdint.h>
#include "ttlgen/vectors.h"
#undef v_mad_f32
#define v_mad_f32(a, b, sum) (printf(" step(%.0f, %.0f)", a[0], b[0]), sum)
#include "walked.c"
int main(void) {
    float a[] = {0, 1, 2}, b[] = {0, 0, 0, 0, 1, 1, 1, 1}, c[3 * 8];
    return walked(&(walked_args){.m = 3, .n = 8, .k = 1, .alpha = 1, .a = {a, 1, 1}, .b = {b, 8, 1}, .c = {c, 8}});
}
"""


@pytest.mark.slow
def test_tiles_unroll_as_the_c_iterator_walks(tmp_path):
    run("gcc", "-xc", "-", f"-I{OUT / 'tile_iter'}", "-o", tmp_path / "walker", input=WALKER)
    walks, directions = enumerate(["rows", "columns"]), enumerate(["", "rows", "columns", "rows, columns"])
    for (trans, walk), (flags, backward) in itertools.product(walks, directions):
        tile = f"{{rows: 3, vectors: 2, walk: {walk}, backward: [{backward}]}}"
        out = generate(tmp_path, f"{{targets: [c], kernels: {{walked: {{op: gemm, type: float, tile: {tile}}}}}}}")
        run("gcc", "-xc", "-", "-DTTLGEN_USE_GENERIC", f"-I{out / 'kernels'}", "-o", tmp_path / "spy", input=SPY)
        assert run(tmp_path / "spy") == run(tmp_path / "walker", trans, flags)


def test_a_small_fixed_shape_needs_no_heap(tmp_path):
    out = generate(tmp_path, "kernels: {small: {op: gemm, type: double, shape: {m: 16, n: 16, k: 16}}}")
    assert "malloc" not in (out / "kernels/small.c").read_text()


@pytest.mark.parametrize("kind", ["c", "cpu", "gpu"])
@pytest.mark.slow
def test_tuning_has_choices_and_each_changes_the_code(tmp_path, kind):
    def source(schedule):
        target, suffix = ("c", "c") if kind == "c" else ("opencl", "cl")
        spec = f"{{targets: [{target}], kernels: {{tuned: {{op: gemm, type: float, schedule: {schedule}}}}}}}"
        return (generate(tmp_path, spec) / f"kernels/tuned.{suffix}").read_text()

    sources = {source("{}")}
    (recipe,) = recipes(model.load(tmp_path / "spec.yaml"))
    for choices in itertools.islice(candidates(recipe.design, kind), 0, 12, 3):
        sources.add(source(msgspec.json.encode({kind: choices}).decode()))
    assert len(sources) == 5


@pytest.mark.parametrize(
    "keys",
    ["type: half", "type: float, shape: {n: 21}", "type: float, shape: {m: 9, k: 64}", "type: char, shape: {n: 1}"],
)
def test_opencl_compiles_without_warnings(tmp_path, keys):
    out = generate(tmp_path, f"{{targets: [opencl], kernels: {{quiet: {{op: gemm, {keys}}}}}}}")
    for is_gpu in 0, 1:
        flags = "-cl-std=CL1.2", "-Xclang", "-finclude-default-header", "-fsyntax-only", f"-DTTLGEN_GPU={is_gpu}"
        run("clang", *WARNINGS, *flags, out / "kernels/quiet.cl")


def test_integer_sums_have_no_beta_for_a_c_of_floats(tmp_path):
    out = generate(tmp_path, "{targets: [c], kernels: {real: {op: gemm, type: char, output: float}}}")
    assert "beta" not in (out / "kernels/real.h").read_text() + (out / "kernels/real.c").read_text()


@pytest.mark.parametrize(
    ("keys", "at", "message"),
    [
        ("type: short", "short", "unknown type for gemm 'short'"),
        ("type: float, shape: {m: 0}", "0", "at least 1"),
        ("type: float, tile: {rows: 9, vectors: 4}", "{rows", "at most 32 vectors"),
        ("type: float, schedule: {c: {rows: 9, vectors: 4}}", "{c:", "at most 32 vectors"),
        ("type: float, schedule: {c: {tile: [64]}}", "{c:", "is [columns, rows]"),
        ("type: float, schedule: {cpu: {tile: [1024, 1024]}}", "{cpu", "the most is 1048576"),
        ("type: float, schedule: {gpu: {rows: 6}}", "{gpu", "a multiple of 4"),
        ("type: float, schedule: {gpu: {tile: [100, 64]}}", "{gpu", "a multiple of [64, 64]"),
        ("type: float, schedule: {gpu: {group: 512}}", "{gpu", "at most 256"),
        ("type: float, schedule: {gpu: {tile: [32, 16], group: 256}}", "{gpu", "at most 128"),
        ("type: float, schedule: {gpu: {depth: 12}}", "{gpu", "cannot be shared evenly"),
        ("type: double, schedule: {gpu: {depth: 32}}", "{gpu", "bytes of local memory"),
        ("type: float, params: {gain: float}", "gain", "no 'compute' to read 'gain'"),
        ("type: float, params: {alpha: float}, compute: c = 1;", "alpha", "already has something called 'alpha'"),
        ("type: float, compute: c = prodcut;", "prodcut", "did you mean 'product'"),
        ("type: float, compute: c = product(1);", "c =", "no offsets, reductions or z"),
        ("type: float, compute: c = row_max(product);", "c =", "no offsets, reductions or z"),
        ("type: float, inputs: {rgb: {type: int, channels: 3}}, compute: c = 1;", "rgb", "only a type and the axes"),
    ],
)
def test_bad_specs(tmp_path, capsys, keys, at, message):
    line = f"  bad: {{op: gemm, {keys}}}"
    (spec := tmp_path / "spec.yaml").write_text(f"kernels:\n{line}\n")
    assert main(["generate", str(spec), "-o", str(tmp_path / "out")]) == 2
    error = capsys.readouterr().err
    assert f"spec.yaml:2:{line.index(at) + 1}: error: " in error
    assert message in error
