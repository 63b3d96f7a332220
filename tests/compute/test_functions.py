"""`functions`, in a spec and in a kernel."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ttlgen

BYTES = np.arange(256, dtype=np.uint8)
FUNCTIONS = """
static inline uchar grade(int v) {
  int bonus;
  if (v < LOW) return 0;
  else if (v & 1) { if (v > 200) return saturate(2 * v); bonus = STEPS[v % 3]; }
  else bonus = lowest_bit(v);
  v += bonus;
  if (is_set(v & 6)) return v; else return abs();
}
int lowest_bit(const int v) { for (int i = 0; i < 6; i++) if (v >> i & 1) return i; return -1; }
bool is_set(bool v) { return v; }
int abs(void) { return 7; }
const int LOW = 2 * STEPS[1], STEPS[] = {1, 5, 9};
"""


def grade(v):
    if v < 10 or (v & 1 and v > 200):
        return 0 if v < 10 else 255
    v += (1, 5, 9)[v % 3] if v & 1 else next((i for i in range(6) if v >> i & 1), -1)
    return v % 256 if v & 6 else 7


def test_early_returns_constants_and_conversions(kernel, target):
    text = "int v = src; dst = grade(v); twice = grade(dst) + v;"
    dst, twice = kernel(text, target, functions=FUNCTIONS, outputs={"dst": "uchar", "twice": "int"})(src=BYTES)
    assert dst.tolist() == list(map(grade, range(256)))
    assert twice.tolist() == [grade(grade(v)) + v for v in range(256)]


@pytest.mark.slow
def test_each_file_keeps_its_meaning_and_an_edit_is_seen(tmp_path):
    kernel = "{inputs: {src: uchar}, outputs: {dst: int}, compute: 'dst = %s;'%s}"
    (tmp_path / "left.yaml").write_text(f"include: [base.yaml]\nkernels: {{left: {kernel % ('max(src, K)', '')}}}")
    own = kernel % ("F(max(src, K))", ", each: {F: [f], T: [char]}, functions: 'const int K = 1; T f(T v) {return v;}'")
    spec = tmp_path / "spec.yaml"
    spec.write_text(
        "include: [left.yaml, base.yaml]\nfunctions: 'int max(int a, int b) { return a + b + K; }'\n"
        f"kernels: {{own: {own}}}"
    )
    assert ttlgen.load(with_base(spec, 10))["own"](src=[3, 200]).tolist() == [14, -45]
    for constant in 10, 20:
        assert ttlgen.load(with_base(spec, constant))["left"](src=[3, 200]).tolist() == [constant, 200]


def with_base(spec, constant):
    spec.with_name("base.yaml").write_text(f"functions: const int K = {constant};")
    return spec


@pytest.mark.slow
def test_epilogues(tmp_path):
    (spec := tmp_path / "spec.yaml").write_text(
        """
functions: "float leaky(float v) { if (v < 0) return v * SLOPE; return v; } const float SLOPE = 0.25f;"
plain: true
kernels:
  layer: {op: gemm, type: float, functions: const int BIAS = 1;, compute: c = leaky(product + BIAS);}
  grow: {op: scale, type: float, interpolation: nearest, functions: const int N = 2;, compute: dst = leaky(N * src);}
"""
    )
    kernels, a = ttlgen.load(spec), np.float32([[-9, 3]])
    assert kernels["layer"](a=a, b=np.eye(2, dtype=np.float32)).tolist() == [[-2, 4]]
    assert_array_equal(kernels["grow"](src=a, dst=np.empty((1, 4), np.float32)), [[-4.5, -4.5, 6, 6]])


@pytest.mark.parametrize(
    ("functions", "compute", "words"),
    [
        ("int f(int a) { return @b; }", "dst = f(1);", "unknown name 'b'"),
        ("int f(int a) { return @src; }", "dst = f(1);", "pass its value as an argument"),
        ("int f(int a) { return @src(1, 0); }", "dst = f(1);", "pass its value"),
        ("int f(int a) { return @x; }", "dst = f(1);", "pass its value"),
        ("int f(int a) { @dst = a; return a; }", "dst = f(1);", "cannot see"),
        ("int f(int a) { return @v; }", "int v = 1; dst = f(1);", "unknown name"),
        ("int f(int a) { return a +@; }", "dst = 1;", "syntax error"),
        ("int f(int a) { return g(a); } int g(int a) { return @f(a); }", "dst = f(1);", "f -> g -> f"),
        ("const int A = B, B = @A;", "dst = A;", "cannot use itself"),
        ("int @f(int a) { if (a) return 1; }", "dst = f(src);", "on every path"),
        ("int f(int n) { @for (int i = 0; i < n; i++) return 1; return 0; }", "dst = f(width);", "cannot return"),
        ("int f(int a) { @return; }", "dst = f(src);", "needs a value"),
        ("int f(int a) { int @a = 1; return a; }", "dst = f(src);", "already declared"),
        ("int f(@flaot) { return 1; }", "dst = 1;", "a type and a name"),
        ("int f(int @a[2]) { return 1; }", "dst = 1;", "one number"),
        ("void @f(int a) { }", "dst = 1;", "must return a number"),
        ("@integral(float a) { return a; }", "dst = 1;", "the type that 'integral' returns"),
        ("int f(void a) { return 1; }", "dst = @f();", "takes 1"),
        ("int @f(int a);", "dst = 1;", "any order"),
        ("int @count = 0;", "dst = 1;", "must be const"),
        ("typedef int @word;", "dst = 1;", "expected a function"),
        ("const int A = 1; int @A(int a) { return a; }", "dst = 1;", "already defined at"),
        ("@#define R 2", "dst = 1;", "takes constants"),
        ("int f(int a) { return a; }", "dst = @f(1, 2);", "takes 1"),
        ("int f(int a) { return a; }", "dst = @f;", "give it arguments"),
        ("const int A = 1;", "dst = @A(1);", "not a function"),
        ("const int A = 1;", "@A = 2;", "only a local"),
        ("const int A = 1;", "int @g(int a) { return a; } dst = g(1);", "move it to the key 'functions'"),
        ("const int A = 1;", "int @g(int a); dst = g(1);", "move it to the key 'functions'"),
    ],
)
def test_mistakes_give_their_own_file_and_place(tmp_path, functions, compute, words):
    texts = {
        "shared.yaml": f"functions: |\n  // Shared.\n  {functions}\n",
        "spec.yaml": "include: [shared.yaml]\nkernels:\n  subject:\n    inputs: {src: uchar}\n"
        f"    outputs: {{dst: uchar}}\n    compute: |\n      {compute}\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text.replace("@", ""))
    ((name, lines),) = [(name, text[: text.index("@")].split("\n")) for name, text in texts.items() if "@" in text]
    with pytest.raises(ttlgen.Error, match=words) as error:
        ttlgen.load(tmp_path / "spec.yaml")
    assert str(error.value).startswith(f"{tmp_path / name}:{len(lines)}:{len(lines[-1]) + 1}: error: ")


@pytest.mark.slow
def test_calls_that_multiply_meet_the_limit_on_steps(kernel):
    doubling = "".join(f"int f{n + 1}(int v) {{ return f{n}(v) + f{n}(v); }}" for n in range(30))
    with pytest.raises(ttlgen.Error, match="steps"):
        kernel("dst = f30(1);", functions="int f0(int v) { return v; }" + doubling)
