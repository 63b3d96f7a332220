"""The scoreboard's CSV, and the tables that are made from it. Nothing here is timed."""

import importlib
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(BENCHMARKS)
    results, page, scoreboard = map(importlib.import_module, ("results", "scoreboard_page", "scoreboard"))


def case(build, family, work, ours=100, **peers):
    score = {"family": family, "work": work, "shape": "", "seconds": ours / 1e6, "share": 0.5}
    return list(scoreboard.lines_of(score | {"peers": {k: v / 1e6 for k, v in peers.items()}}, build, "a PC"))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command on a CSV of these lines, and returns the CSV's lines afterwards."""
    monkeypatch.setattr(results, "CSV", tmp_path / "scores.csv")

    def run(lines, *arguments):
        results.write(lines, results.CSV)
        monkeypatch.setattr(sys, "argv", ["scoreboard.py", *map(str, arguments)])
        scoreboard.main()
        return set(results.read(results.CSV))

    return run


@pytest.fixture
def benchmark_prints(tmp_path, monkeypatch):
    """Puts one script, which reports the case `blur`, in the place of the benchmarks."""
    score = '{"family": "maps", "work": "blur", "shape": "", "seconds": 1e-4, "share": 0.5, "peers": {"new": 3e-4}}'
    monkeypatch.setattr(scoreboard, "SCRIPTS", {"script.py": ("maps",)})
    monkeypatch.setattr(scoreboard, "HERE", tmp_path)
    monkeypatch.setattr(scoreboard, "machine_of", lambda *_: "a PC")
    return lambda then="": (tmp_path / "script.py").write_text(f"print({score!r})\n{then}")


BLUR, NEW_BLUR = case("gcc", "maps", "blur", old=50), case("gcc", "maps", "blur", new=300)
GONE, ON_GPU = case("gcc", "maps", "gone, for good"), case("gpu", "maps", "blur", old=50)


@pytest.mark.parametrize(("options", "kept"), [((), []), (("--only", "blur"), GONE), (("--family", "maps"), GONE)])
def test_measuring_replaces_whole_rows_and_only_a_full_run_drops_any(run, benchmark_prints, options, kept):
    benchmark_prints()
    assert run(BLUR + GONE + ON_GPU, "measure", "gcc", *options) == {*NEW_BLUR, *kept, *ON_GPU}


def test_a_failed_run_keeps_what_it_measured_and_drops_nothing(run, benchmark_prints):
    benchmark_prints("raise SystemExit(1)")
    with pytest.raises(SystemExit, match=r"gcc: script\.py"):
        run(BLUR + GONE, "measure", "gcc")
    assert set(results.read(results.CSV)) == {*NEW_BLUR, *GONE}


def test_merging_takes_one_build_from_another_machine(run, tmp_path):
    theirs = case("gpu", "maps", "other", new=10)
    results.write(BLUR + theirs, tmp_path / "theirs.csv")
    assert run(NEW_BLUR + ON_GPU, "merge", "gpu", tmp_path / "theirs.csv") == {*NEW_BLUR, *theirs}
    with pytest.raises(SystemExit, match="no case of the build 'pocl'"):
        run(NEW_BLUR, "merge", "pocl", tmp_path / "theirs.csv")


def test_means_and_losses_count_each_row_once_against_its_fastest_peer():
    lines = [
        *case("gcc", "maps", "a", slow=9000, fast=800),
        *case("gcc", "maps", "b", peer=50),
        *case("gcc", "maps", "no peer"),
        *case("gcc", "GEMM", "a tie", peer=99.9),
        *case("gcc", "GEMM", "close", peer=95),
        *case("gcc", "TTL", "against a baseline", peer=10),
    ]
    assert page.means(lines, ["gcc", "gpu"], ["maps", "scale"]).splitlines()[2:] == [
        "| Maps | 2.00 |",
        "| Scaling |  |",
        "| *Cases that lose* | 50% |",
        "| *Cases that lose by over a tenth* | 25% |",
    ]


def test_the_worst_cases_are_one_for_each_cause_and_a_missing_cause_is_noticed():
    causes = [{"builds": "gpu", "work": "small.*", "under_microseconds": 30, "cause": "The launch."}]
    lines = [
        *case("gpu", "maps", "small a", 20, peer=8),
        *case("gpu", "maps", "small b", 20, peer=2),
        *case("gpu", "maps", "small but slow", 100, peer=20),
        *case("gcc", "maps", "small b", 20, peer=6),
        *(line for n in range(20) for line in case("gcc", "maps", f"mild {n}", peer=90)),
    ]
    worst = [(cause, line.build, line.work, count) for cause, line, count in page.worst_cases(lines, causes)]
    assert len(worst) == 10
    assert worst[:3] == [
        ("The launch.", "gpu", "small b", 2),
        ("", "gpu", "small but slow", 1),
        ("", "gcc", "small b", 1),
    ]


def test_a_table_replaces_only_what_is_between_its_marks(tmp_path):
    file = tmp_path / "page.md"
    file.write_text("a\n<!-- one -->\nold\n<!-- end -->\nb\n<!-- two -->\n<!-- end -->\n")
    page.fill(file, one=r"\1", two="2")
    assert file.read_text() == "a\n<!-- one -->\n\\1\n<!-- end -->\nb\n<!-- two -->\n2\n<!-- end -->\n"
    with pytest.raises(SystemExit, match="lacks the marks <!-- three -->"):
        page.fill(file, three="3")
