"""Printing and reading, and what they show of borders and alignment."""

import pytest
from test_ttl_api import CUSTOM_SPEC, output_of
from ttl_hosts import COMPILERS

from toolchain import OUT, generate

HEAD = r"""#include "TTL/TTL_io.h"
#define ROW(values) TTL_create_const_ext_tensor(values, TTL_create_shape(TTL_ARRAYSIZE(values)))
#define STATUS(call) printf("%d", (int)(call))
#define SCAN(T, type, text) { \
    type value; memset(&value, 0, sizeof value); \
    FILE *file = tmpfile(); fputs(text, file); rewind(file); \
    if (TTL_scan_##T##_value(file, &value)) printf("refused "); \
    TTL_print_##T##_value(stdout, value); fclose(file); }
int main(void) {
    int grid[] = {1, -20, 7, 300, 4, 8, 5, 6, 9, 0, 1, 2};
    const TTL_int_int_tensor_t t = TTL_create_int_tensor(grid, TTL_create_shape(2, 2), TTL_create_layout(3, 6));
    (void)t;
"""
PRINT = "TTL_print_tensor(stdout, t, &f)"
THIRDS = 'const double v[] = {1 / 3.0}; const float w[] = {1 / 3.0f}; TTL_half_t h[1]; memcpy(h, "UU", 2);'
THIRDS += 'f.row_delim = "";' + "".join(f"TTL_print_tensor(stdout, ROW({name}), &f);" for name in "vwh")
PRINTED = {
    "TTL_print_coord(stdout, grid, 3)": "1, -20, 7",
    "TTL_print_tile(stdout, TTL_get_tile(0, TTL_create_tiler(t.shape, t.shape)))": "shape (2, 2, 1) at (0, 0, 0)",
    "TTL_print_tiler(stdout, TTL_create_overlap_tiler(TTL_create_shape(9), TTL_create_shape(6), TTL_create_overlap(2),"
    " TTL_create_augmentation(1, 1)))": "space (9, 1, 1), tile (6, 1, 1), overlap (2, 0, 0), "
    "augmentation (1, 1, 0, 0, 0, 0), tiles (3, 1, 1)",
    "TTL_print_tensor(stdout, t, NULL)": "  1 -20 \n300   4 \n\n",
    f'f.align_columns = false, f.element_delim = ",", f.row_delim = ";"; {PRINT}': "1,-20,;300,4,;;",
    f'f.title = "%s"; {PRINT}': "%s:\n  1 -20 \n300   4 \n\n",
    f"f.region = TTL_REGION_FULL; {PRINT}": "  1 -20   7 \n300   4   8 \n\n",
    f"f.valid.offset.x = 1, f.valid.shape.height = 1; {PRINT}": "-20 \n\n",
    f"f.limit = 4; STATUS({PRINT})": "0",
    "TTL_print_tensor(stdout, TTL_create_ext_tensor(grid, "
    "TTL_create_shape(2, 1, 2), t.layout), NULL)": "  1 -20 \n\n5 6 \n\n",
    "TTL_print_tensor(stdout, TTL_create_ext_tensor(grid, TTL_create_shape(1), 8), NULL)": "  1 -20 \n\n",
    "TTL_print_tensor(stdout, TTL_create_ext_tensor((void *)(grid + 1), TTL_create_shape(1), 2), NULL)": "ec ff \n\n",
    "TTL_print_sub_tensor(stdout, TTL_create_int_sub_tensor(grid, t.shape, t.layout, ROW(grid), "
    "TTL_create_offset(-1, -1)), NULL)": "4 \n\n",
    'char text[6]; STATUS(TTL_format_tensor(text, sizeof text, t, NULL)); printf("%s", text)': "19  1 -",
    "STATUS(TTL_print_tensor(stdout, TTL_create_empty_int_int_tensor(), NULL))": "0",
    "STATUS(TTL_print_tensor(stdout, TTL_create_ext_tensor((int *)NULL, t.shape), NULL))": "-1",
    'FILE *file = fopen("/dev/null", "r"); STATUS(TTL_print_tensor(file, t, NULL));'
    "STATUS(TTL_print_int_value(file, 1)); STATUS(TTL_print_shape(file, t.shape)); fclose(file)": "-1-1-1",
    THIRDS: "0.333333 0.333333 85.3125 ",
    "f.precision_type = TTL_PRECISION_FULL;" + THIRDS: "0.33333333333333331 0.333333343 85.312 ",
    "f.precision_type = TTL_PRECISION_CUSTOM, f.precision = 2;" + THIRDS: "0.33 0.33 85 ",
}
SCANNED = {
    "char": {"-128": "-128", "65": "65", "128": "refused 0", "-129": "refused 0"},
    "uchar": {"255": "255", "256": "refused 0", "-1": "refused 0"},
    "short": {" \\n-32768": "-32768", "1.5": "refused 0"},
    "ushort": {"65535": "65535", "": "refused 0"},
    "int": {"-2147483648": "-2147483648", "-": "refused 0"},
    "uint": {"4294967295": "4294967295"},
    "long": {str(-(2**63)): str(-(2**63)), str(2**63): "refused 0"},
    "ulong": {str(2**64 - 1): str(2**64 - 1), str(2**64): "refused 0"},
    "half": {"2049": "2048", "2051": "2052", "65520": "inf", "6e-8": "5.96046e-08", "-0": "-0", "x": "refused 0"},
    "bfloat16": {"257": "256", "259": "260"},
    "float": {"1e10": "1e+10", "nan": "nan"},
    "double": {"1e300": "1e+300"},
}


def check(folder, compiler, cases, include=OUT):
    body = "".join(f'{{ TTL_format_t f = TTL_create_format(); (void)f; {code}; printf("|"); }}\n' for code in cases)
    printed = output_of(folder, compiler, f"{HEAD}{body}}}\n", "-pedantic", include=include)
    assert dict(zip(cases, printed.split("|"), strict=False)) == cases


@pytest.mark.parametrize("compiler", COMPILERS)
def test_shipped_types(tmp_path, compiler):
    spelled = {name: f"TTL_{name}_t" if name in ("half", "bfloat16") else name for name in SCANNED}
    scans = {f'SCAN({n}, {spelled[n]}, "{text}")': shown for n in SCANNED for text, shown in SCANNED[n].items()}
    check(tmp_path, compiler, PRINTED | scans)


def test_vectors_and_structs(tmp_path):
    out = generate(tmp_path, CUSTOM_SPEC.replace("types:", "types:\n  - int"))
    (out / "rgb.h").write_text("typedef struct { unsigned char r, g, b; } rgb;\n")
    cases = {
        'SCAN(float3, float3, "1, 2.5 3")': "1, 2.5, 3",
        'SCAN(half4, TTL_half4_t, "1, 2, 3")': "refused 0, 0, 0, 0",
        'SCAN(tile, tile, "-1, 2, 3, 0.5, 2049")': "-1, 2, 3, 0.5, 2048",
        'SCAN(rgb, rgb, "0a ff 0")': "0a, ff, 00",
        "const float3 v[] = {{{1, 2, 3, 9}}, {{4, 5, 6, 9}}};"
        "TTL_print_tensor(stdout, ROW(v), NULL)": "1 2 3 4 5 6 \n\n",
    }
    check(tmp_path, "gcc", cases, out)


@pytest.mark.parametrize(
    ("row", "plane", "layout", "bytes_"),
    [(1, 1, "5, 5", "20 45 360"), (16, 1, "8, 8", "32 144 432"), (4, 64, "6, 32", "128 192 384")],
)
def test_borders_and_alignment(tmp_path, row, plane, layout, bytes_):
    options = [f"-DTTL_ROW_ALIGNMENT={row}", f"-DTTL_PLANE_ALIGNMENT={plane}", "-DTTL_CHECKED"]
    tiles = ["1 1 2 3 3 4 4 5 6 6", "2 1 2 3 2 5 4 5 6 5", "7 1 2 3 7 7 4 5 6 7", "3 1 2 3 1 6 4 5 6 4"]
    wanted = "".join(f"{layout}: {tile} \n" for tile in tiles) + f"{tiles[-1]} \n\n{bytes_}"
    assert output_of(tmp_path, "gcc", '#include "layouts.c"\n', *options) == wanted
