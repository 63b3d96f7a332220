"""`ttlgen plan`, against figures worked out by hand and against what a kernel really moves."""

import json
import os
import re
import sys
import textwrap
from xml.etree import ElementTree

import pytest

from toolchain import ROOT, run
from ttlgen.cli import main

SPEC = """
kernels:
  blur:
    inputs: {src: %s}
    outputs: {dst: float}
    compute: dst = src(-1,-2) + src(1,0);
    %s
"""
TILED = "scheme: double\n    tile: [10, 4]"


def plan(folder, capsys, settings, *options, source="short"):
    (folder / "spec.yaml").write_text(SPEC % (source, settings))
    status = main(["plan", str(folder / "spec.yaml"), *map(str, options)])
    return status, re.sub(" +", " ", "".join(capsys.readouterr()))


def test_figures(tmp_path, capsys):
    # Rows of 11 + 12 + 6 shorts are read, 4 + 6 times over: 580 bytes for 400.
    assert plan(tmp_path, capsys, TILED, "--size", "25x8") == (
        0,
        """blur: 25 x 8 in C, with the double scheme
 Tile 10 x 4, in a grid of 3 x 2
 src 12 x 6, with a halo of 1 left, 1 right, 2 top; 580 bytes read
 dst 10 x 4; 800 bytes written
 Buffers 2 x 144 bytes for src
 Buffers 2 x 160 bytes for dst
 Local memory 608 bytes
 Redundant traffic 13.0%
""",
    )


def test_traffic_is_what_the_kernel_moves(tmp_path, capsys):
    _, text = plan(tmp_path, capsys, TILED, "--size", "25x9", source="{type: short, step: [1/2, 2]}")
    script = "import ttlgen, numpy as np\n"
    script += "ttlgen.load('spec.yaml')['blur'](src=np.ones((18, 13), 'i2'), dst=np.ones((9, 25), 'f4'))"
    run(
        sys.executable,
        "-c",
        script,
        cwd=tmp_path,
        env=os.environ | {"CFLAGS": "-DTTL_CHECKED -O0", "TTL_TIMELINE": "t"},
    )
    events = json.loads((tmp_path / "t").read_text())["traceEvents"]
    for name, verb in ("import", "read"), ("export", "written"):
        assert f"{sum(e['args']['bytes'] for e in events if e['name'] == name):,} bytes {verb}" in text


def test_a_narrow_picture_takes_few_transfers_and_shows_its_computing(tmp_path, capsys):
    (tmp_path / "spec.yaml").write_text(
        "engine: {header: a.h, start: a, wait: b}\n"
        "kernels: {invert: {inputs: {src: uchar}, outputs: {dst: uchar}, compute: dst = ~src;}}"
    )
    script = "import ttlgen, numpy as np\nsrc = np.arange(120 * 160).astype('u1').reshape(120, 160)\n"
    script += "assert (ttlgen.load('spec.yaml')['invert'](src=src) == ~src).all()"
    settings = {"CFLAGS": "-DTTL_CHECKED -O0", "TTL_TIMELINE": "t", "TTL_ACCESS_NS": "2"}
    run(sys.executable, "-c", script, cwd=tmp_path, env=os.environ | settings)
    events = json.loads((tmp_path / "t").read_text())["traceEvents"]
    assert [event["args"]["bytes"] for event in events if event["name"] == "import"] == [160 * 24] * 5
    assert round(1000 * sum(event["dur"] for event in events if event["name"] == "compute")) == 2 * 2 * 120 * 160
    assert main(["plan", str(tmp_path / "spec.yaml"), "--size", "160x120"]) == 0
    assert "160 x 24, in a grid of 1 x 5" in capsys.readouterr().out


@pytest.mark.parametrize("device", ["c", "gpu"])
@pytest.mark.parametrize("scheme", ["direct", "double", "simplex", "duplex", "{ring: 5}"])
def test_keeps_to_a_budget_and_draws(tmp_path, capsys, scheme, device):
    options = ["--local-memory", 3000, "--device", device, "--svg", tmp_path / "plan.svg"]
    status, text = plan(tmp_path, capsys, f"scheme: {scheme}", *options)
    used = re.search(r"Local memory (\S+)", text)[1]
    assert status == 0 and int(used.replace(",", "")) <= 3000
    assert f"{used} bytes of local memory" in ElementTree.parse(tmp_path / "plan.svg").getroot().itertext()


@pytest.mark.parametrize("device", ["c", "gpu"])
def test_every_shipped_kernel(capsys, device):
    assert main(["plan", str(ROOT / "specs/kernels"), "--device", device]) == 0
    shares = re.findall(r"Redundant traffic +(\S+)%", capsys.readouterr().out)
    assert len(shares) > 20 and all(0 <= float(share) < 100 for share in shares)


@pytest.mark.parametrize(
    ("options", "message"),
    [("--kernel blue", "blur"), ("--local-memory 70", "even the smallest tile"), ("--size 9999999", "at most")],
)
def test_refusals(tmp_path, capsys, options, message):
    status, text = plan(tmp_path, capsys, TILED, *options.split(), "--svg", tmp_path / "plan.svg")
    assert status == 2 and message in text and not (tmp_path / "plan.svg").exists()


def test_one_run_reports_every_bad_kernel(tmp_path, capsys):
    others = "\n  bad_key: {op: copy, tpye: int}\n  bad_text: {outputs: {dst: int}, compute: dst = scr;}"
    status, text = plan(tmp_path, capsys, TILED + others, "--local-memory", 70)
    assert status == 2 and re.findall(r"yaml:(\d+):\d+: error", text)[1:] == ["9", "10"]

    small = "\n  small: {op: gemm, type: char, local_memory: 70}"
    (spec := tmp_path / "spec.yaml").write_text(f"kernels:{small}{others}")
    assert main(["verify", str(spec)]) == 2
    assert re.findall(r"yaml:(\d+):\d+: error", capsys.readouterr().err) == ["2", "3", "4"]


def test_the_manual_is_current(tmp_path, capsys):
    manual = (ROOT / "docs/plan.md").read_text()
    command, printed = re.search(r"ttlgen (plan .*) --svg docs/plan.svg\n((?:    .*\n)+)", manual).groups()
    arguments = command.split()
    arguments[1] = str(ROOT / arguments[1])
    assert main([*arguments, "--svg", str(tmp_path / "plan.svg")]) == 0
    assert (tmp_path / "plan.svg").read_bytes() == (ROOT / "docs/plan.svg").read_bytes()
    assert capsys.readouterr().out == textwrap.dedent(printed)
