"""Mistakes and excesses in a kernel are refused, at their place in the spec."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ttlgen
from ttlgen.emit.plan import plan
from ttlgen.spec import model

HEAD = """kernels:
  subject:
    inputs: {src: uchar, rgb: {type: float, channels: 3}}
    outputs: {dst: uchar}
    params: {gain: float, w: {type: int, size: 3}}
"""


@pytest.fixture(scope="module")
def complaint(tmp_path_factory):
    def of(text):
        spec.write_text(text, encoding="utf-8")
        try:
            plan([model.load(spec)])
        except ttlgen.Error as error:
            return str(error).removeprefix(f"{spec}:")
        return ""

    spec = tmp_path_factory.mktemp("mistakes") / "spec.yaml"
    return of


def check_marked(complaint, marked, words):
    """An @ stands just before the place of the mistake."""
    lines = marked[: marked.index("@")].split("\n")
    message = complaint(marked.replace("@", ""))
    assert message.startswith(f"{len(lines)}:{len(lines[-1]) + 1}: error: ")
    assert words in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("dst = @scr;", "did you mean 'src'"),
        ("@dts = src;", "did you mean 'dst'"),
        ("dst = 1 + @sqr(src);", "did you mean 'sqrt'"),
        ("dst = src @src;", "syntax error"),
        ("dst = src +@;", "syntax error"),
        ("dst = src @$ 1;", "syntax error"),
        ("dst = src; @}", "closes nothing"),
        ("if (src) @{ dst = 1;", "never closed"),
        ("dst = 1; @/* oops", "no end"),
        ("@#include <stdio.h>", "preprocessor"),
        ('dst = @"a";', "strings"),
        ("dst = @'a';", "not a number"),
        ("dst = @99999999999999999999;", "not a number"),
        ("@src = 1;", "only a local or an output"),
        ("@dst(1,0) = 1;", "only a local or an output"),
        ("int a = src; dst = a(@x, 0);", "must be a constant"),
        ("dst = @src(65, 0);", "at most 64"),
        ("dst = @src(0, 0, 0, 0);", "an offset is"),
        ("dst = @gain(1, 0);", "only an input or a local"),
        ("dst = rgb[@3];", "no channel 3"),
        ("dst = w[@3];", "'w' has no element 3; its indices are from 0 to 2"),
        ("dst = w[@0xFFFFFFFF];", "no element 4294967295"),
        ("dst = 0; for (int i = 0; i < 3; i++) dst += w[@i - 1];", "no element -1"),
        ("dst = 0; for (int i = 0; i < 4; i++) if (src) dst += rgb(1,0)[@i];", "no channel 3"),
        ("dst = src ? w[@3] : 0;", "no element 3"),
        ("dst = 1 ? w[@3] : w[4];", "no element 3"),
        ("dst = (0 && w[4]) || w[@3];", "no element 3"),
        ("dst = w[@3] && 0;", "no element 3"),
        ("int a[2] = {1, 2}; dst = a[@2];", "'a' has no element 2"),
        ("int a[2][3] = {1}; dst = a[src][@3];", "no element 3"),
        ("int a[2][3]; a[@2][0] = 1;", "no element 2"),
        ("int a[2] = {0}; a[@2]++;", "no element 2"),
        ("dst = @src[0];", "takes no index"),
        ("dst = @gain % 2;", "needs integers"),
        ("dst = @min(src);", "takes 2"),
        ("dst = 1 + @saturate(gain);", "needs a type"),
        ("int a; dst = @a;", "no value yet"),
        ("int a; if (src) a = 1; dst = @a;", "every path"),
        ("int a = 1; int @a = 2;", "already declared"),
        ("int @src = 1;", "already declared"),
        ("const int a = 1; @a = 2;", "const"),
        ("dst = src; dst += @dst(-1,0);", "keep the value of 'dst' in a local"),
        ("int a[2] = {src, 1}; dst = @a[src];", "must be constant"),
        ("int @a[5000];", "from 1 to 4096"),
        ("int @*p;", "only numbers"),
        ("int a; dst = @a = 1;", "a statement of its own"),
        ("@while (src) dst = 1;", "write a 'for' up to the largest count"),
        ("@return;", "only 'functions' return"),
        ("for (int i = 0; i < 3; i++) if (src) @break;", "under an 'if'"),
        ("@gain = 1;", "copy 'gain' to a local"),
        ("dst = @abs(src)[0];", "both arguments and an index"),
        ("dst = 0; for (int i = 0; i < width; i += @i + 1) dst++;", "the step cannot change"),
        ("int step = 1; for (dst = 0; dst < width; dst += @step) step = 2;", "the step cannot change"),
        ("for (int i = 0; i < @src; i++) dst = i;", "put an 'if' inside"),
        ("for (int i = 0; i < @x; i++) dst = i;", "may come from constants, params, sizes"),
        ("for (int i = 0; i < @gain; i++) dst = i;", "cast its bounds"),
        ("for (int i = 0; @i != width; i++) dst = i;", "has the form"),
        ("for (int i = 1; i < width; @i *= 2) dst = i;", "has the form"),
        ("for (int i = 0; i < width; i += @width) dst = i;", "must be a constant"),
        ("for (int i = 0; @i < width; i--) dst = i;", "never end"),
        ("@for (int i = 0; i < width; i++) i++;", "cannot assign 'i'"),
        ("int n = width; for (int i = 0; i < @n; i++) n--;", "cannot change"),
        ("int n = 1; for (int i = 0; i < width; i++) for (int j = 0; j < @n; j++) n += src;", "may come from"),
        ("for (int i = 0; i < width; i++) dst = i; int a = @dst;", "every path"),
        ("int a = src; for (int i = 0; i < width; i++) a += @a(1,0);", "only after that loop"),
        ("int a = src; dst = 0; for (int i = 0; i < width; i++) dst += a(@i,0);", "must be a constant"),
        ("dst = 0; @for (int i = 0; i < width; i++) dst += row_max(src + i);", "apply it to the loop's result"),
        ("dst = 0; @for (int i = 0; i < width; i++) dst += total_sum(src + i);", "apply it to the loop's result"),
        ("for (int i = 0; i < width; i++)" * 8 + "@for (int i = 0; i < width; i++) dst = 1;", "at most 8 deep"),
        ("@for (;;) dst = 1;", "at most 4096"),
        ("for (int i = 0; i < 99; i++) @for (int j = 0; j < 99; j++) dst = j;", "at most 4096"),
    ],
)
def test_mistakes_in_the_text(complaint, text, words):
    check_marked(complaint, f"{HEAD}    compute: |\n      // Déjà vu.\n\n        {text}\n", words)


@pytest.mark.parametrize(
    "text",
    ["dst = @scr;", '"dst = src; dst += @scr;"', "'dst = src;\n       dst = @scr;'", ">-\n      dst =\n      @scr;"],
)
def test_places_in_each_style_of_string(complaint, text):
    check_marked(complaint, f"{HEAD}    compute: {text}\n", "unknown name")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("outputs: {@dst: int}, compute: 'if (x) dst = 1;'", "does not always assign 'dst'"),
        ("outputs: {@dst: {type: int, channels: 2}}, compute: 'dst[0] = 1;'", "never assigns 'dst[1]'"),
        ("outputs: {@dst: {type: int, axes: [y]}}, compute: dst = x;", "changes along the row"),
        ("outputs: {@dst: {type: int, axes: [x]}}, compute: dst = y;", "changes along the column"),
        ("outputs: {dst: {type: int, channels: 2}}, compute: 'dst[@2] = 1;'", "no channel 2"),
        ("op: gemm, type: char, params: {w: {type: int, size: 1}}, compute: 'c = w[@1];'", "no element 1"),
        ("op: scale, type: char, params: {w: {type: int, size: 1}}, compute: 'dst = w[@1];'", "no element 1"),
        ("op: gemm, type: char, compute: 'c = 0; @for (int i = 0; i < width; i++) c++;'", "an epilogue"),
        ("outputs: {h: {type: int, size: 9}}, compute: '@for (int i = 0; i < width; i++) h[i] += 1;'", "histogram"),
        ("outputs: {dst: @flaot}, compute: dst = 1;", "did you mean 'float'"),
        ("inputs: {dst: int}, outputs: {@dst: int}, compute: dst = 1;", "already has"),
        ("inputs: {a: uchar}, outputs: {dst: int}, border: {constant: @256}, compute: dst = a(1);", "cannot be 256"),
        ("outputs: {dst: {type: int, border: @clamp}}, compute: dst = 1;", "only an input"),
        ("outputs: {dst: int}, params: {p: int}, border: {constant: @q}, compute: dst = 1;", "or a scalar param (p)"),
        (
            "inputs: {a: char}, outputs: {b: int}, params: {p: int}, border: {constant: @p}, compute: b = a(1);",
            "give 'p' that type",
        ),
        ("op: gemm, type: char, inputs: {@w: {type: int, border: wrap}}, compute: c = w;", "only a type and the axes"),
        ("inputs: {a: {type: int, step: @[2/3]}}, outputs: {dst: int}, compute: dst = a;", "N or 1/N"),
        ("inputs: {a: {type: int, step: @[17]}}, outputs: {dst: int}, compute: dst = a;", "from 1 to 16"),
        ("outputs: {dst: {type: int, step: @[2]}}, compute: dst = 1;", "only an input"),
        ("outputs: {dst: {type: int, planar: @true}}, compute: dst = 1;", "needs 'channels'"),
        ("outputs: {dst: int}, tile: @[8, 8], compute: dst = 1;", "no tile"),
        ("outputs: {dst: int}, scheme: @double, compute: dst = row_sum(x);", "need the direct scheme"),
    ],
)
def test_mistakes_in_the_keys(complaint, keys, words):
    check_marked(complaint, f"kernels:\n  subject: {{{keys}}}\n", words)


def chain(count, step):
    return "int s0 = src;" + "".join(f"int s{n + 1} = {step.replace('@', f's{n}')};" for n in range(count))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("dst = 1;" * 13000, "at most 100000 characters"),
        ("dst = " + "(" * 5000 + "src" + ")" * 5000 + ";", "nests too deeply"),
        ("dst = " + "-~" * 5000 + "src;", "nests too deeply"),
        ("int a = src; for (int i = 0; i < 4000; i++) a = (a * a + i) / (a - i) ^ a; dst = a;", "20000 operations"),
        (chain(5, "@(64, 0) + @") + "dst = s5;", "reach at most 256"),
        (chain(17, "row_sum(@) + src") + "dst = s17;", "at most 16 row reductions"),
        (chain(17, "row_prefix_sum(@)") + "dst = s17;", "at most 16 prefix sums"),
        (chain(40, "@(0, 0, 60) * @(1, 0, -7) + @(0, 1, 1)") + "dst = s40;", "20000 operations"),
        ("for (int i = 0; i < 4000; i++) { int a[4096] = {0}; } dst = 1;", "steps"),
        ("for (int i = 0; i < 4000; i++) dst = " + "1 + " * 9000 + "1;", "steps"),
        ("int a[4096] = {1}; for (int i = 0; i < 4000; i++) dst = a[src + i];", "steps"),
        ("//\n" * 30000 + "dst = src +;", "syntax error"),
    ],
    ids=range(12),
)
def test_limits(complaint, text, words):
    assert words in complaint(f"{HEAD}    compute: {json.dumps(text)}\n")


def test_limits_on_arguments_and_each(complaint):
    params = ", ".join(f"p{n}: int" for n in range(16))
    assert "at most 16" in complaint(
        f"kernels: {{k: {{outputs: {{dst: int}}, params: {{{params}}}, compute: dst = 1;}}}}"
    )
    each = ", ".join(f"N{n}: [1, 2, 3]" for n in range(40))
    assert "at most 1000" in complaint(
        f"kernels: {{k: {{each: {{{each}}}, outputs: {{dst: int}}, compute: dst = 1;}}}}"
    )


WORDS = """src rgb dst gain a x int float uchar const static struct enum typedef sizeof if else for min saturate row_sum
    0 1 2.5f 1e999 08 = += ++ + - * / % << ? : , ; ; ( ) [ ] { } . & _Alignas _Static_assert"""
TOKENS = WORDS.split()
VALID = """int a [ 2 ] = { 1 , 2 } ; for ( int i = 0 ; i < 2 ; i ++ ) if ( src ( i ) ) a [ i ] += rgb [ 1 ] ;
    dst = ( int ) a [ 0 ] ;"""


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 52), st.integers(0, 2), st.lists(st.sampled_from(TOKENS), max_size=3)), max_size=2
    )
)
def test_mangled_text_is_accepted_or_refused_with_a_place(complaint, edits):
    tokens = VALID.split()
    for at, count, new in edits:
        tokens[at : at + count] = new
    assert re.match(r"$|\d+:\d+: error: ", complaint(f"{HEAD}    compute: {' '.join(tokens)!r}\n"))
