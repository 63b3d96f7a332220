import json

import pytest

from ttlgen.cli import main

SPEC = """
kernels:
  blur:
    inputs: {src: {type: uchar, channels: 3}, gain: {type: float, axes: [x]}}
    outputs: {dst: {type: float, channels: 3, planar: true}}
    params: {table: {type: float, size: 2}, shift: int}
    compute: dst = gain * table[1] * (src(-1,0) + src(1,0) + shift);
  move: {op: copy, type: short}
  shrink: {op: scale, type: uchar}
  frame: {op: pad, type: uchar}
  product: {op: gemm, type: float}
"""


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "spec.yaml").write_text(SPEC)
    return str(tmp_path / "spec.yaml")


@pytest.mark.slow
def test_every_family_is_timed_and_its_rates_follow_from_its_time(spec, capsys):
    assert main(["bench", spec, "--target", "c", "--size", "40x30", "--json"]) == 0
    rows = {row["kernel"]: row for row in json.loads(capsys.readouterr().out)}
    moved = {name: round(row["gigabytes_per_second"] * row["seconds"] * 1e9) for name, row in rows.items()}
    assert moved == {
        "blur": 1200 * 3 * 5 + 40 * 4 + 8,
        "move": 1200 * 4,
        "shrink": 1200 + 60 * 45,
        "frame": 1200 + 38 * 28,
        "product": 4 * (1200 + 1600 + 1200),
    }
    assert rows["product"]["gigaflops"] * rows["product"]["seconds"] * 1e9 == pytest.approx(2 * 40 * 30 * 40)
    assert rows["move"]["gigaflops"] is None
    assert all(row["share_of_copy"] > 0 for row in rows.values())


def test_the_table_has_a_row_for_each_size_and_target(spec, capsys):
    assert main(["bench", spec, "--kernel", "blur", "--size", "8x8", "--size", "33"]) == 0
    heading, *rows = (line.split() for line in capsys.readouterr().out.splitlines())
    assert heading[:3] == ["kernel", "size", "time"]
    assert [row[:2] for row in rows] == [["blur", "8x8"], ["blur", "33x1"]] * 2


def test_a_wrong_kernel_gets_no_time(tmp_path, capsys):
    (tmp_path / "own/compute").mkdir(parents=True)
    (tmp_path / "own/compute/prepare.j2").write_text('{% include "ttlgen/compute/prepare.j2" %}args->shift += 1;')
    (tmp_path / "spec.yaml").write_text(
        "templates: own\nkernels:\n  add: {inputs: {a: float}, outputs: {b: float}, params: {shift: float},"
        " compute: b = a + shift;}"
    )
    assert main(["bench", str(tmp_path / "spec.yaml"), "--target", "c"]) == 1
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "'add' fails on c" in printed.err


def test_an_unknown_kernel_is_named(spec, capsys):
    assert main(["bench", spec, "--kernel", "blurr"]) == 2
    assert "no kernel is called 'blurr'; the specs have blur, move" in capsys.readouterr().err
