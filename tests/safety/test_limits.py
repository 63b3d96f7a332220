"""Past a limit the answer comes at once, and below the limits the work is in proportion to the spec.

Work is counted in Python calls, which a busy machine does not change. A million take about half a second.
"""

import cProfile
from pathlib import Path

import pytest

TENSORS = "inputs: {src: float}, outputs: {dst: float}"


def listed(pattern, count):
    return ", ".join(pattern.replace("#", str(n)) for n in range(count))


def kernel(text, keys=""):
    return f"kernels: {{k: {{{TENSORS}, {keys} compute: '{text}'}}}}"


def each(count, keys):
    return f"kernels: {{'k{{N}}': {{each: {{N: [{listed('#', count)}]}}, {keys}}}}}"


def chain(count, link):
    links = "".join(f"float s{n + 1} = {link.replace('@', f's{n}')};" for n in range(count))
    return kernel(f"float s0 = src; {links} dst = s{count};")


def counted(command, spec, *line):
    with cProfile.Profile() as profile:
        result = command(spec, *line)
    return *result, sum(entry.callcount for entry in profile.getstats())


DEEP_ALIASES = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} {'[' * 25}*a{n}{']' * 25}\n" for n in range(60))
TOO_MUCH = {
    "nested aliases": (DEEP_ALIASES, "at most 32 deep"),
    "a long alias": (f"banner: &long {'a' * 500_000}\ntypes: [{'*long,' * 90_000}]", "4194304 characters"),
    "each of many values": (each(1000, f"shape: [{listed('#', 5000)}]"), "100000 values, with 'each'"),
    "each of a long text": (each(1000, f"compute: {'dst = 1;' * 12_000}"), "4194304 characters, with 'each'"),
    "one more than each allows": (each(1001, f"{TENSORS}, compute: {'dst = 1;' * 12_000}"), "at most 1000 kernels"),
    "a long value of each": (f"kernels: {{k: {{each: {{N: [{'a' * 101}]}}}}}}", "at most 100 characters"),
    "each within each": ("kernels: {'k{A}': {op: views, each: {A: ['{B}{B}'], B: [b]}}}", "'k{B}{B}' is not a C name"),
    "types": (f"types: [{listed('t#', 1001)}]", "at most 1000 in 'types'"),
    "iterators": (f"iterators: {{{listed('t#: ', 1001)}}}", "at most 1000 in 'iterators'"),
    "fields": (f"types: [{{name: s, fields: {{{listed('f#: int', 1001)}}}}}]", "at most 1000"),
    "banner": (f"banner: {'a' * 10_001}", "at most 10000"),
    "description": (kernel("dst = 1;", f"description: {'a' * 10_001},"), "at most 10000"),
    "compound literals": (kernel(f"dst = {'(int[(' * 18}1{')]){1}' * 18};"), "expected ')' before '{'"),
    "stages": (chain(600, "@(1) + @"), "reach at most 256"),
    "a tile": (kernel("dst = src(1);", f"scheme: double, tile: [{1 << 40}, {1 << 40}],"), "may have only"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_too_much_is_refused_at_once(command, name):
    spec, words = TOO_MUCH[name]
    status, message, calls = counted(command, spec)
    assert (status, message.count(": error: ")) == (2, 1)
    assert message.startswith("spec.yaml:")
    assert words in message
    assert calls < 2_000_000


def test_includes_share_the_limits(command):
    Path("more.yaml").write_text(each(600, "op: views"))
    status, message = command(f"include: [more.yaml]\n{each(600, 'op: views').replace('k{', 'j{')}")
    assert status == 2
    assert "at most 1000 in 'kernels'" in message


GROWING = {
    "types": lambda n: f"types: [{listed('{name: s#, fields: {a: int}}', n // 2)}]",
    "kernels": lambda n: "targets: [c]\n" + each(n // 2, f"{TENSORS}, compute: 'dst = N * src(1, 1);'"),
    "stages": lambda n: "targets: [c]\n" + chain(4 * n, "@(1, 0) + @(0, -1)"),
}


@pytest.mark.parametrize("what", GROWING)
@pytest.mark.slow
def test_each_further_one_costs_the_same(command, what):
    command(GROWING[what](2))  # loads the modules and the templates
    statuses, _, calls = zip(*(counted(command, GROWING[what](n)) for n in (2, 4, 10)), strict=True)
    assert statuses == (0, 0, 0)
    assert (calls[2] - calls[1]) / 6 < 1.25 * (calls[1] - calls[0]) / 2


HUGE_SHAPE = kernel("dst = src;", f"shape: [{1 << 40}, {1 << 40}],")


@pytest.mark.parametrize(
    ("spec", "line", "words"),
    [
        (kernel("dst = src;"), "bench --target c --size 999999x999999", "at most 4294967296"),
        (kernel("dst = src;"), "tune --target c --size 999999x999999", "at most 4294967296"),
        (kernel("dst = src;"), f"tune --emit tuner.c --size {10**30}", "at most 4294967296"),
        (kernel("dst = t[x];", f"params: {{t: {{type: int, size: {1 << 40}}}}},"), "verify", "at most 4294967296"),
        (HUGE_SHAPE, "verify", "at most 4294967296"),
        (HUGE_SHAPE, "plan", "at most 1048576 along each axis"),
        ("types: [int]", "bench", "no kernel to run"),
        ("targets: [c]\n" + kernel("dst = src;"), "tune --target opencl", "no kernel to run on opencl"),
    ],
    ids=range(8),
)
@pytest.mark.slow
def test_what_cannot_be_measured_is_refused(command, spec, line, words):
    status, message = command(spec, f"{line} spec.yaml")
    assert (status, message.count(": error: ")) == (2, 1)
    assert words in message
    assert [path.name for path in Path().iterdir()] == ["spec.yaml"]
