"""Specs as people save them, and as they get them wrong."""

from pathlib import Path

import pytest

from ttlgen.spec import document

GOOD = """\
# Café 😀
iterators:
  plain: ~
  walker:
    tile_header: blas_kgen.h
kernels:
  mover: {op: acl_copy}
"""
SAME_MEANING = {
    "crlf": GOOD.replace("\n", "\r\n"),
    "cr": GOOD.replace("\n", "\r"),
    "byte order mark": "\ufeff" + GOOD,
    "no final newline": GOOD.rstrip(),
    "trailing spaces": GOOD.replace("\n", "  \n\n"),
    "document markers": f"%YAML 1.2\n---\n{GOOD}...\n---\n",
    "capitals": GOOD.replace("kernels", "Kernels").replace("op: acl_copy", "OP: ACL_COPY"),
    "quotes": GOOD.replace("blas_kgen.h", "'blas_kgen.h'").replace("mover", '"mover"'),
    "emptied list": GOOD + "types:\n#  - uchar\n",
    "merge": GOOD.replace("{op: acl_copy}", "{<<: [&base {op: acl_copy}, *base]}"),
    "json": '{\n\t"iterators": {"plain": null, "walker": {"tile_header": "blas_kgen.h"}},\n'
    '\t"kernels": {"mover": {"op": "acl_copy"}}\n}',
}


@pytest.mark.parametrize("form", SAME_MEANING)
def test_the_form_of_a_spec_changes_nothing(ttlgen, files, form):
    Path("spec.yaml").write_bytes(GOOD.encode())
    assert ttlgen("spec.yaml", "-o", "plain").status == 0
    Path("spec.yaml").write_bytes(SAME_MEANING[form].encode())
    assert ttlgen("spec.yaml", "-o", "out").status == 0
    assert files() == files("plain")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))

# The spec, the line and column of its fault, and a part of the message.
BAD = [
    ("", "1:1", "empty"),
    ("- uchar", "1:1", "found a list; expected a mapping with the keys types, schemes"),
    ("kernel: {}", "1:1", "unknown key 'kernel' (did you mean 'kernels'?); allowed: types, schemes"),
    ("iterators:\n  é: {header: a.h}", "2:7", "allowed: tile_header"),
    ("types: [uchar]\n\ntypes: [int]", "3:1", "duplicate key 'types'; the first is on line 1"),
    ("types: [uchar]\nTypes: [int]", "2:1", "duplicate key 'Types'"),
    ("types: [uchar, flaot]", "1:16", "did you mean 'float'?); allowed: void, char"),
    ("types: [int, int]", "1:14", "listed twice"),
    ("types: uchar, short", "1:8", "expected a list, such as [a, b]"),
    ("types: [{fields: {x: int}}]", "1:9", "missing key 'name'"),
    ("schemes:\r\n  - double\r\n  - triple", "3:5", "allowed: double, duplex, simplex"),
    ("targets: []", "1:10", "at least 1"),
    ("kernels: {a: {op: acl}}", "1:19", "unknown value 'acl'"),
    ("kernels:\n  a:\n    op:acl_copy", "3:5", "put a plain space after ':'"),
    ("iterators:\n  a:\n    tile_header:\xa0b.h", "3:5", "put a plain space after ':'"),
    ("kernels:\n  a:\n    description:\xa0b\n    op: views", "4:7", "a no-break space comes before this"),
    ("kernels: {a: {outputs: {d: int}, compute: d = min(x, 1);}}", "1:54", "quote text that holds a comma"),
    ("kernels:\n  a:\n    compute: d = x ? 1 : 2;", "3:24", "in quotes or in a '|' block"),
    *(
        (f"kernels:\n a:\n  outputs: {{d: int}}\n  compute: {style}\n   d = 1; // one\n   d += x;", "6:1", "joins this")
        for style in ("", ">")
    ),
    ("kernels: {../a: {op: acl_copy}}", "1:11", "not a C name"),
    ("iterators: {int: {}}", "1:13", "reserved"),
    ("iterators: {a: {}, A: {}}", "1:20", "spec.yaml:1:13 yields a/a.h"),
    ('iterators: {a: {tile_header: ""}}', "1:30", "found ''; expected text"),
    ("iterators: {a: {tile_header: 'b\".h'}}", "1:30", "cannot be included"),
    ("iterators: {a: {tile_header: a.h}}", "1:30", "the iterator's own header"),
    ("iterators: {a: {tile_header: !include b.h}}", "1:30", "YAML tags"),
    ("iterators: &all {a: *all}", "1:21", "anchor"),
    ("iterators: {a: {<<: 1}}", "1:21", "merges a mapping"),
    ("iterators: {[a]: {}}", "1:13", "a key must be a name"),
    ("iterators:\n\ta: {}", "2:1", "indent with spaces"),
    ("```yaml\ntypes: [int]\n```", "1:1", "does not allow '`'"),
    ("types: [int\nschemes: [double]", "2:8", "that starts at line 1, column 8"),
    ('types: ["int]\n\n', "3:1", "that starts at line 1, column 9"),
    ("types: [int]\n---\ntypes: [int]", "3:1", "one YAML document"),
    ("# é\r# é\x01", "2:4", "found '\\x01'"),
    (b"types: [int]\n# caf\xe9", "2:6", "save the spec as UTF-8"),
    ("types: [int]".encode("utf-16"), "1:1", "save the spec as UTF-8"),
    ("#" * (document.MAX_BYTES + 1), "1:1", "at most 1048576 bytes"),
    ("- " * 10_000, "1:67", "at most 32 deep"),
    (BOMB, "15:18", "at most 100000 values"),
]


@pytest.mark.parametrize(
    ("text", "position", "message"), BAD, ids=[f"{n}-{case[2][:24]}" for n, case in enumerate(BAD)]
)
def test_a_bad_spec_gets_one_message_that_says_where_and_why(ttlgen, text, position, message):
    Path("spec.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    result = ttlgen("spec.yaml", "-o", "out")
    first, *excerpt = result.err.splitlines()
    assert (result.status, result.out) == (2, "")
    assert first.startswith(f"spec.yaml:{position}: error: ")
    assert message in first
    assert [line[:7] for line in excerpt] in ([], [f"{position.partition(':')[0]:>5} |", "      |"])
    assert not Path("out").exists()


def test_one_run_reports_every_bad_kernel_with_its_line(ttlgen):
    Path("spec.yaml").write_bytes(
        b"kernels:\r\n"
        b"  a: {outputs: {dst: int}, compute: dst = nope;}\r\n"
        b"  good: {op: copy, type: int}\r\n"
        b"  b: {op: copy, typ: int}\r\n"
        b"  c_{T}: {each: {T: [int, uint]}, op: copy, type: word}\r\n"
        b"  3d: {op: copy, type: int}\r\n"
    )
    Path("other.yaml").write_text("kernel: {}")
    result = ttlgen("other.yaml", "spec.yaml", "-o", "out")
    lines = result.err.splitlines()
    assert (result.status, Path("out").exists()) == (2, False)
    places = "other.yaml:1:1", "spec.yaml:2:43", "spec.yaml:4:17", "spec.yaml:5:51", "spec.yaml:6:3"
    assert tuple(line.partition(": ")[0] for line in lines[::3]) == places
    assert lines[4:6] == ["    2 |   a: {outputs: {dst: int}, compute: dst = nope;}", f"      | {'^':>43}"]


def test_a_long_line_is_cut_around_the_caret_and_cannot_steer_the_terminal(ttlgen):
    Path("spec.yaml").write_text(f'{{banner: "{"x" * 5000}\u202e\t", kernel: {{}}}} # {"y" * 5000}', encoding="utf-8")
    _, line, caret = ttlgen("spec.yaml", "-o", "out").err.splitlines()
    assert len(line) < 120 and line.isascii() and line.isprintable()
    assert line[caret.index("^") :].startswith("kernel: ")


def test_a_spec_of_the_largest_size_is_read(ttlgen):
    Path("spec.yaml").write_bytes(b"kernels: {a: {op: acl_copy}} ".ljust(document.MAX_BYTES, b"#"))
    assert ttlgen("spec.yaml", "-o", "out", "--list").out == "out/acl/a.cl\n"


def test_a_folder_means_the_specs_directly_in_it(ttlgen):
    Path("specs/deeper").mkdir(parents=True)
    assert "no .yaml" in ttlgen("specs", "-o", "out").err
    for name, file in enumerate(["b.yml", "a.YAML", ".hidden.yaml", "notes.txt", "deeper/c.yaml"]):
        Path("specs", file).write_text(f"kernels: {{k{name}: {{op: acl_copy}}}}")
    assert ttlgen("specs", "specs/b.yml", "-o", "out", "--list").out == "out/acl/k1.cl\nout/acl/k0.cl\n"


def test_a_missing_spec_is_named(ttlgen):
    result = ttlgen("absent.yaml", "-o", "out")
    assert (result.status, result.err) == (2, "absent.yaml: error: No such file or directory\n")
