import json

import pytest
import yaml

import ttlgen
from toolchain import WARNINGS, require_opencl_cpu, require_system_opencl, run
from ttlgen.cli import main
from ttlgen.measure import remote, tune
from ttlgen.spec.schema import Choices

pytestmark = pytest.mark.slow

KERNEL = """
kernels:
  blur:
    inputs: {src: uchar}
    outputs: {dst: uchar}
    compute: dst = (src(0,-1) + src(1,0) + src(0,1)) / 3;
"""
# As the first version of the format has it. Every later release must read this.
STORED = """
version: 1
kernels:
  blur:
    digest: 246a0550f617d8d5
    schedule:
      c: {strip: 256, band: 32}
      gpu: {columns: 8, rows: 2, group: 64}
"""


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "spec.yaml").write_text("tuning: spec.tuning\n" + KERNEL)
    return tmp_path / "spec.yaml"


def generated(spec, file="blur.c"):
    assert main(["generate", str(spec), "-o", str(spec.parent / "out"), "--depfile", str(spec.parent / "d")]) == 0
    return (spec.parent / "out/kernels" / file).read_text()


def stored(spec):
    return yaml.safe_load(spec.with_suffix(".tuning").read_text())["kernels"]["blur"]["schedule"]


def test_generate_uses_a_stored_file_and_depends_on_it(spec):
    spec.with_suffix(".tuning").write_text(STORED)
    texts = [generated(spec, file) for file in ("blur.c", "blur.cl")]
    assert "blur_strip = 256" in texts[0]
    (same := spec.parent / "same/spec.yaml").parent.mkdir()
    same.write_text(KERNEL + "    schedule: {c: {strip: 256, band: 32}, gpu: {columns: 8, rows: 2, group: 64}}\n")
    assert texts == [generated(same, file) for file in ("blur.c", "blur.cl")]
    assert "spec.tuning" in (spec.parent / "d").read_text()
    assert main(["verify", str(spec), "--target", "c"]) == 0


def test_an_entry_for_a_changed_kernel_is_reported_and_not_used(spec, capsys):
    spec.with_suffix(".tuning").write_text(STORED)
    spec.write_text(spec.read_text().replace("/ 3", "/ 4"))
    assert "blur_strip = 256" not in generated(spec)
    assert "spec.tuning:4:3: warning: 'blur' has changed" in capsys.readouterr().err
    with pytest.warns(UserWarning, match="has changed"):
        ttlgen.load(spec)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "spec.yaml:1:9: error: there is no tuning file"),
        (STORED.replace("version: 1", "version: 3"), "spec.tuning:2:10: error: this is 3; it must be at most 2"),
        (STORED.replace("band", "bend"), "spec.tuning:7:23: error: unknown key 'bend'"),
    ],
)
def test_a_missing_or_bad_file_is_an_error(spec, capsys, text, message):
    if text:
        spec.with_suffix(".tuning").write_text(text)
    assert main(["generate", str(spec), "-o", str(spec.parent / "out")]) == 2
    assert message in capsys.readouterr().err


def judged_by(monkeypatch, judge):
    monkeypatch.setattr(tune, "build", lambda *_: None)
    monkeypatch.setattr(tune.Judge, "check", lambda _, batch: [None] * len(batch))
    monkeypatch.setattr(tune.Judge, "__call__", lambda _, choices: judge(choices))


def test_the_fastest_candidate_is_stored_and_other_devices_keep_theirs(spec, monkeypatch):
    spec.with_suffix(".tuning").write_text(STORED)
    judged_by(
        monkeypatch, lambda choices: {Choices(strip=512): 1.2, Choices(strip=512, band=32): 1.5}.get(choices, 1.0)
    )
    assert main(["tune", str(spec), "--target", "c"]) == 0
    assert stored(spec) == {"c": {"strip": 512, "band": 32}, "gpu": {"columns": 8, "rows": 2, "group": 64}}


def test_the_search_climbs_on_from_the_best_so_far(spec, monkeypatch):
    tried = []
    judged_by(monkeypatch, lambda choices: tried.append(choices) or (1.2 if choices == Choices(band=32) else 1.0))
    offered = [Choices(band=32), Choices(strip=64), Choices(strip=64, band=64), Choices(strip=128, band=32)]
    monkeypatch.setattr(tune, "candidates", lambda *_: offered)
    assert main(["tune", str(spec), "--target", "c"]) == 0
    assert tried == [offered[index] for index in (0, 0, 3, 1, 2)]


def test_a_missing_compiler_is_not_blamed_on_the_candidates(spec, monkeypatch, capsys):
    monkeypatch.setenv("CC", "no-such-cc")
    assert main(["tune", str(spec), "--target", "c"]) == 2
    assert "no C compiler called" in capsys.readouterr().err
    assert not spec.with_suffix(".tuning").exists()


def test_an_interrupt_keeps_the_best_so_far(spec, monkeypatch):
    def judge(choices):
        if choices.strip and choices.band:
            raise KeyboardInterrupt
        return 1.3 if choices.strip == 512 else 1.0

    judged_by(monkeypatch, judge)
    assert main(["tune", str(spec), "--target", "c"]) == 130
    assert stored(spec) == {"c": {"strip": 512}}


def test_wrong_and_crashing_candidates_are_disqualified_and_the_search_goes_on(spec, monkeypatch, capsys):
    (spec.parent / "own/compute").mkdir(parents=True)
    (spec.parent / "own/compute/prepare.j2").write_text(
        '{% include "ttlgen/compute/prepare.j2" %}'
        "if (blur_strip == 512) __builtin_trap();\nif (blur_strip == 256) return TTLGEN_OK;\n"
    )
    spec.write_text("templates: own\n" + spec.read_text())
    monkeypatch.setattr(tune, "candidates", lambda *_: [Choices(strip=strip) for strip in (512, 256, 128)])
    assert main(["tune", str(spec), "--target", "c", "--size", "64x8", "--seconds", "600"]) == 0
    printed = capsys.readouterr().out
    assert "3 of 3 candidates tried" in printed
    assert "disqualified strip 512: it crashed" in printed
    assert "disqualified strip 256: 'blur' fails on c" in printed
    assert stored(spec) in ({}, {"c": {"strip": 128}})


@pytest.mark.parametrize(
    ("target", "key"), [("c", "scheme: direct"), ("c", "scheme: double"), ("c", "plain: true"), ("opencl", "")]
)
def test_the_emitted_program_times_candidates_and_its_results_are_read_back(spec, monkeypatch, target, key):
    if target == "opencl":
        require_system_opencl()
    monkeypatch.setattr(remote, "MOST_CANDIDATES", 2)
    spec.write_text(spec.read_text() + f"    {key}\n")
    source, program, results = (spec.parent / name for name in ("tuner.c", "tuner", "results.txt"))
    assert main(["tune", str(spec), "--target", target, "--size", "99x9", "--emit", str(source)]) == 0
    run("gcc", "-std=c11", "-O1", *WARNINGS, source, "-o", program, "-lm", *["-lOpenCL"] * (target == "opencl"))
    lines = [json.loads(line.removeprefix("ttlgen-result ")) for line in run(program).splitlines()]
    assert len(lines) == 2
    assert all(line["gain"] > 0 for line in lines)

    lines[0]["gain"], lines[1]["gain"] = 1.1, 2.0
    results.write_text("noise\n" + "".join(f"ttlgen-result {json.dumps(line)}\r\n" for line in lines))
    assert main(["tune", str(spec), "--results", str(results)]) == 0
    assert stored(spec) == {lines[1]["kind"]: lines[1]["choices"]}

    spec.write_text(spec.read_text().replace("/ 3", "/ 4"))
    assert main(["tune", str(spec), "--results", str(results)]) == 2


@pytest.mark.parametrize("target", ["c", "opencl"])
def test_the_emitted_program_runs_every_operator(tmp_path, monkeypatch, target):
    if target == "opencl":
        require_system_opencl()
        require_opencl_cpu()
    monkeypatch.setattr(remote, "candidates", lambda _, kind: [Choices(strip=64)] * (kind != "gpu"))
    operators = {"gemm": "", "conv": ", window: [3, 1]", "copy": "", "pad": "", "scale": ""}
    spec, source, program = (tmp_path / name for name in ("spec.yaml", "tuner.c", "tuner"))
    spec.write_text(
        "kernels:\n" + "".join(f"  my_{op}: {{op: {op}, type: float{keys}}}\n" for op, keys in operators.items())
    )
    assert main(["tune", str(spec), "--target", target, "--size", "40x9", "--emit", str(source)]) == 0
    run("gcc", "-std=c11", *WARNINGS, source, "-o", program, "-lm", *["-lOpenCL"] * (target == "opencl"))
    lines = [json.loads(line.removeprefix("ttlgen-result ")) for line in run(program).splitlines()]
    assert [line["kernel"] for line in lines if line["gain"] > 0] == [f"my_{op}" for op in operators]
