"""ttlgen as users get it: from a wheel, from Git, and as a pre-commit hook."""

import subprocess
import sys
import zipfile

import pytest
from consumers import BIN, Project, environment, git, repository_of_sources

from toolchain import ROOT, run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return repository_of_sources(tmp_path_factory.mktemp("sources"))


def install(requirement, folder):
    """Into a clean environment. Returns its folder of programs."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-compile", requirement)
    return folder / "bin"


def do_the_main_job(programs, folder):
    (folder / "spec.yaml").write_text("include: [edges, tile_iter]")
    run(programs / "ttlgen", "generate", "spec.yaml", "-o", "out", cwd=folder)
    run("gcc", "-fsyntax-only", "out/kernels/edges.c", "out/tile_iter/tile_iter.c", cwd=folder)


def test_a_wheel_from_the_sdist(sources, tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, sources)  # it builds the wheel from the sdist
    (wheel,) = tmp_path.glob("*.whl")
    names = set(zipfile.ZipFile(wheel).namelist())
    modules = {path.relative_to(sources / "gen").as_posix() for path in sources.glob("gen/ttlgen/**/*.py")}
    assert names >= {"ttlgen/py.typed", "ttlgen/runtime/shortcut.c", "ttlgen/templates/first_spec.yaml", *modules}

    programs = install(wheel, tmp_path / "my env")
    do_the_main_job(programs, tmp_path)
    verify = subprocess.run([programs / "ttlgen", "verify", "spec.yaml"], cwd=tmp_path, capture_output=True, text=True)
    assert verify.returncode == 2
    assert "pip install 'ttlgen[run]'" in verify.stderr

    # CMake finds the package through the PATH alone, and the command through the package alone.
    package = run(programs / "ttlgen", "--cmake-dir").strip()
    for example, path, options in ("invert", [programs], []), ("demo", [], [f"-Dttlgen_DIR={package}"]):
        project = Project(example, tmp_path / example)
        project.environment = environment(*path)
        project.run("cmake", "-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Debug", *options)
        project.run("ninja", "-C", "build")
        project.run(f"build/{example}")
        assert f"TTLGEN_EXECUTABLE:FILEPATH={programs}/ttlgen" in (project.folder / "build/CMakeCache.txt").read_text()


def test_a_git_url(sources, tmp_path):
    do_the_main_job(install(f"git+{sources.as_uri()}", tmp_path / "env"), tmp_path)


def test_the_hook_stops_a_commit_until_the_output_is_right(sources, tmp_path):
    project = tmp_path / "project"
    (project / "specs").mkdir(parents=True)
    (project / ".pre-commit-config.yaml").write_text(
        f"repos: [{{repo: '{sources}', rev: {git(sources, 'rev-parse', 'HEAD').strip()}, hooks: [id: ttlgen-check]}}]"
    )
    git(project, "init")

    def hook():
        git(project, "add", "--all")
        variables = environment() | {"PRE_COMMIT_HOME": str(tmp_path / "hooks"), "PIP_NO_COMPILE": "0"}
        return subprocess.run([BIN / "pre-commit", "run"], cwd=project, env=variables, capture_output=True, text=True)

    for name in "a", "b":
        (project / f"specs/{name}.yaml").write_text(f"iterators: {{{name}: }}")
    run(BIN / "ttlgen", "generate", "specs", "-o", "out", cwd=project)
    assert hook().returncode == 0

    (project / "specs/b.yaml").unlink()
    (project / "out/a/a.c").unlink()
    (project / "out/a/a.h").write_text("an edit\n")
    result = hook()
    assert result.returncode == 1
    for part in "a.c: error: missing", "-an edit", "b.c: error: left over", "run: ttlgen generate specs -o out":
        assert part in result.stdout


def test_this_repositorys_hook_and_workflow_are_valid(tmp_path):
    run(
        BIN / "pre-commit",
        "validate-config",
        ROOT / ".pre-commit-config.yaml",
        env=environment() | {"PRE_COMMIT_HOME": str(tmp_path)},
    )
    run("actionlint", *ROOT.glob(".github/workflows/*.yml"))


def test_the_version_is_printed_without_loading_any_dependency():
    modules = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ttlgen", "--version"], capture_output=True, text=True, check=True
    ).stderr.split()
    assert "ttlgen.cli" in modules
    assert not {"jinja2", "msgspec", "numpy", "pcpp", "pycparser", "yaml"} & set(modules)
