"""A tuning file keeps every entry, whoever else writes to it."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from ttlgen.cli import main
from ttlgen.measure import tune
from ttlgen.spec import model, tuning
from ttlgen.spec.schema import Choices


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def spec(path, file="all.tuning", **addends):
    Path(path).parent.mkdir(exist_ok=True)
    kernels = {name: {"outputs": {"dst": "int"}, "compute": f"dst = x + {n};"} for name, n in addends.items()}
    Path(path).write_text(json.dumps({"tuning": file, "targets": ["c"], "kernels": kernels}))


def digest(path, name):
    return tuning.digest(model.load(Path(path), tuned=False).kernels[name])


def result(path, name, strip, kind="c"):
    """A line as the emitted program prints it."""
    fields = {"kernel": name, "digest": digest(path, name), "kind": kind, "choices": {"strip": strip}, "gain": 2}
    return f"ttlgen-result {json.dumps(fields)}\n"


def strips(path):
    """Those of the generated kernels, by name."""
    assert main(["generate", path, "-o", f"{path}.out"]) == 0
    sources = Path(f"{path}.out/kernels").glob("*.c")
    return {source.stem: int(re.search(r"_strip = (\d+)", source.read_text())[1]) for source in sources}


@pytest.fixture(params=["search", "results"])
def tuned(request, monkeypatch):
    """Tunes one kernel so that this strip wins."""

    def command(path, name, strip):
        monkeypatch.setattr(tune, "build", lambda *_: None)
        monkeypatch.setattr(tune, "candidates", lambda *_: [Choices(strip=strip)])
        monkeypatch.setattr(tune.Judge, "check", lambda _, batch: [None] * len(batch))
        monkeypatch.setattr(tune.Judge, "__call__", lambda _, choices: 2.0 if choices.strip == strip else 1.0)
        Path("results").write_text(result(path, name, strip))
        assert main(["tune", path, "--kernel", name, *["--results", "results"] * (request.param == "results")]) == 0

    return command


@pytest.mark.parametrize(("name", "addend"), [("other", 1), ("k", 2), ("k", 1)], ids=["other", "namesake", "twin"])
@pytest.mark.slow
def test_two_specs_share_a_file(tuned, capsys, name, addend):
    spec("spec.yaml", k=1)
    spec("b/spec.yaml", "../all.tuning", **{name: addend})
    tuned("spec.yaml", "k", 64)
    strips("b/spec.yaml")
    tuned("b/spec.yaml", name, 96)
    assert (strips("spec.yaml"), strips("b/spec.yaml")) == ({"k": 64}, {name: 96})
    spec("spec.yaml", k=3)
    tuned("spec.yaml", "k", 160)
    assert (strips("spec.yaml"), strips("b/spec.yaml")) == ({"k": 160}, {name: 96})
    assert Path("all.tuning").read_text().count("digest") == 2
    assert capsys.readouterr().err == ""


def test_two_specs_share_a_file_through_a_link(tuned):
    spec("a.yaml", a=1)
    spec("b.yaml", "link.tuning", b=1)
    Path("link.tuning").symlink_to("all.tuning")
    tuned("a.yaml", "a", 64)
    tuned("b.yaml", "b", 96)
    tuned("a.yaml", "a", 160)
    assert (strips("a.yaml"), strips("b.yaml"), Path("link.tuning").is_symlink()) == ({"a": 160}, {"b": 96}, True)


def test_the_entries_of_version_1_stay(tuned):
    spec("a.yaml", k=1, mine=1)
    spec("b.yaml", k=2, theirs=1)
    Path("all.tuning").write_text(
        "version: 1\nkernels:\n"
        + "".join(
            f"  {n}: {{digest: '{digest('b.yaml', n)}', schedule: {{c: {{strip: 96}}}}}}\n" for n in ("k", "theirs")
        )
    )
    tuned("a.yaml", "k", 64)
    tuned("a.yaml", "mine", 160)
    assert (strips("a.yaml"), strips("b.yaml")) == ({"k": 64, "mine": 160}, {"k": 96, "theirs": 96})


def test_a_renamed_spec_keeps_its_entries(tuned):
    spec("old.yaml", k=1)
    tuned("old.yaml", "k", 64)
    Path("old.yaml").rename("new.yaml")
    assert strips("new.yaml") == {"k": 64}
    tuned("new.yaml", "k", 96)
    assert yaml.safe_load(Path("all.tuning").read_text())["kernels"]["k"]["spec"] == "new.yaml"


def test_the_entry_of_a_kernel_that_left_is_reported_and_kept(tuned, capsys):
    spec("a.yaml", j=1, k=1)
    tuned("a.yaml", "j", 64)
    spec("a.yaml", k=1)
    tuned("a.yaml", "k", 96)
    assert strips("a.yaml") == {"k": 96}
    assert "all.tuning:4:3: warning: 'j' has left a.yaml" in capsys.readouterr().err
    spec("a.yaml", j=1, k=1)
    assert strips("a.yaml") == {"j": 64, "k": 96}


def test_one_file_of_results_serves_kernels_of_the_same_name():
    spec("a.yaml", k=1)
    spec("b.yaml", k=2)
    Path("results").write_text(result("a.yaml", "k", 64) + result("b.yaml", "k", 96))
    assert main(["tune", "a.yaml", "b.yaml", "--results", "results"]) == 0
    assert (strips("a.yaml"), strips("b.yaml")) == ({"k": 64}, {"k": 96})
    spec("b.yaml", k=3)
    assert main(["tune", "a.yaml", "--results", "results"]) == 0
    assert main(["tune", "a.yaml", "b.yaml", "--results", "results"]) == 2


def test_parallel_runs_keep_every_kernel_and_device():
    names, kinds = ["a", "b", "c", "d"], ["c", "cpu", "gpu"]
    spec("spec.yaml", **dict.fromkeys(names, 1))

    def store(name, kind):
        Path(f"{name}.{kind}").write_text(result("spec.yaml", name, 64, kind))
        return main(["tune", "spec.yaml", "--results", f"{name}.{kind}"])

    with ThreadPoolExecutor(12) as pool:
        runs = [pool.submit(store, name, kind) for name in names for kind in kinds]
    assert {run.result() for run in runs} == {0}
    stored = yaml.safe_load(Path("all.tuning").read_text())["kernels"]
    assert {name: list(entry["schedule"]) for name, entry in stored.items()} == dict.fromkeys(names, kinds)
    assert not list(Path().glob(".*"))
