"""A pad's margins have 64 bits, and a host's positions may have 32."""

import pytest

from toolchain import BUILDS, WARNINGS, generate, require, run

SPEC = "{targets: [c], plain: true, kernels: {frame: {op: pad, type: uchar, rank: 3, border: clamp}}}"
PROGRAM = """
#include <stdio.h>

int main(void)
{
    const uint8_t src[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    const int64_t max = INT32_MAX, margins[] = {max - 2, 2 - max, max, -max, 2 * max + 2, -2 * max - 2};
    for (int axis = 0; axis < 3; axis++)
        for (int k = 0; k < 6; k++) {
            uint8_t dst[8] = {9, 9, 9, 9, 9, 9, 9, 9};
            frame_args args = {.width = 2, .height = 2, .depth = 2,
                .src = {.data = src, .width = 2, .height = 2, .depth = 2, .row_stride = 2, .plane_stride = 4},
                .dst = {.data = dst, .row_stride = 2, .plane_stride = 4}};
            *(axis == 0 ? &args.left : axis == 1 ? &args.top : &args.front) = margins[k];
            const int status = frame(&args);
            const char *const outcome = status == TTLGEN_OK ? "done" : status == TTLGEN_ERROR_SIZE ? "size" : "other";
            printf("%s:%d%d ", outcome, dst[0], dst[7]);
        }
}
"""


@pytest.mark.parametrize("build", ["sanitized", "arm"])
def test_a_margin_is_exact_or_refused(tmp_path, build):
    (emulator, compiler), source = BUILDS[build], generate(tmp_path, SPEC) / "kernels/frame.c"
    (tmp_path / "main.c").write_text(PROGRAM)
    run(*compiler.split(), *WARNINGS, "-include", source, tmp_path / "main.c", "-o", tmp_path / "main")
    wanted = []
    for stride in 1, 2, 4:
        exact = [f"done:0{7 - stride}", f"done:{stride}7"]
        wanted += exact + (["size:99"] * 4 if build == "arm" else exact * 2)
    assert run(*map(require, emulator), tmp_path / "main").split() == wanted
