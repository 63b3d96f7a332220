"""What a spec may say of a product, and what comes of it."""

import itertools
import re

import pytest

from toolchain import OUT, generate, run
from ttlgen.cli import main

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


def test_tiles_unroll_as_the_c_iterator_walks(tmp_path):
    run("gcc", "-xc", "-", f"-I{OUT / 'tile_iter'}", "-o", tmp_path / "walker", input=WALKER)
    walks, directions = enumerate(["rows", "columns"]), enumerate(["", "rows", "columns", "rows, columns"])
    for (trans, walk), (flags, backward) in itertools.product(walks, directions):
        tile = f"{{rows: 3, vectors: 2, walk: {walk}, backward: [{backward}]}}"
        out = generate(tmp_path, f"{{targets: [c], kernels: {{walked: {{op: gemm, type: float, tile: {tile}}}}}}}")
        unrolled = re.findall(r"#define TTLGEN_WALK\(step\) \\\n {3}(.*)", (out / "kernels/walked.c").read_text())
        assert set(unrolled) == {run(tmp_path / "walker", trans, flags)}


def test_a_small_fixed_shape_needs_no_heap(tmp_path):
    out = generate(tmp_path, "kernels: {small: {op: gemm, type: double, shape: {m: 16, n: 16, k: 16}}}")
    assert "malloc" not in (out / "kernels/small.c").read_text()


def test_integer_sums_have_no_beta_for_a_c_of_floats(tmp_path):
    out = generate(tmp_path, "{targets: [c], kernels: {real: {op: gemm, type: char, output: float}}}")
    assert "beta" not in (out / "kernels/real.h").read_text() + (out / "kernels/real.c").read_text()


@pytest.mark.parametrize(
    ("keys", "at", "message"),
    [
        ("type: short", "short", "unknown type for gemm 'short'"),
        ("type: float, shape: {m: 0}", "0", "at least 1"),
        ("type: float, tile: {rows: 9, vectors: 4}", "{rows", "at most 32 vectors"),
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
