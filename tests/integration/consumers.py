"""A user's project, built with real tools."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from toolchain import ROOT, run

BIN = Path(sys.executable).parent


def environment(*first):
    """With these folders and then pip's programs on the PATH, and nothing from a Make or Git that runs the tests."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "GIT_"))}
    return kept | {"PATH": os.pathsep.join(map(str, [*first, BIN, os.environ["PATH"]]))}


class Project:
    """A copy of an example, in a path with spaces, whose ttlgen keeps a log."""

    def __init__(self, example, tmp_path):
        self.folder, self.log, self.ttlgen = tmp_path / "my project", tmp_path / "log", tmp_path / "my tools/ttlgen"
        shutil.copytree(ROOT / "examples" / example, self.folder, ignore=shutil.ignore_patterns("build"))
        self.ttlgen.parent.mkdir()
        log, real = shlex.quote(str(self.log)), shlex.quote(str(BIN / "ttlgen"))
        self.ttlgen.write_text(f'#!/bin/sh\necho "$@" >> {log}\nexec {real} "$@"\n')
        self.ttlgen.chmod(0o755)
        self.environment = environment(self.ttlgen.parent)

    def run(self, tool, *arguments):
        found = shutil.which(self.folder / tool) or shutil.which(tool, path=self.environment["PATH"])
        return run(found or tool, *arguments, cwd=self.folder, env=self.environment)

    def cmake(self, *options):
        package = run(BIN / "ttlgen", "--cmake-dir").strip()
        self.run("cmake", "-B", "build", f"-Dttlgen_DIR={package}", f"-DTTLGEN_EXECUTABLE={self.ttlgen}", *options)

    def edit(self, path, old, new):
        text = (self.folder / path).read_text()
        assert old in text
        (self.folder / path).write_text(text.replace(old, new))

    def rebuild(self, command):
        """Build, and return the names of the sources that were compiled and of the specs that were generated."""
        before = self._objects()
        self.log.write_text("")
        self.run(*command)
        compiled = {path.name.split(".c.o")[0].removesuffix(".o") for path, _ in self._objects() - before}
        writes = [line for line in self.log.read_text().splitlines() if "--depfile" in line]
        specs = [Path(word).stem for line in writes for word in line.split() if word.endswith(".yaml")]
        return {name.rpartition("_")[2] for name in compiled}, sorted(specs)

    def _objects(self):
        return {(path, path.stat().st_mtime_ns) for path in self.folder.glob("build/**/*.o")}


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return run("git", *identity, *arguments, cwd=folder, env=environment())


def repository_of_sources(folder):
    """A new Git repository with what it takes to package ttlgen."""
    for name in "cmake", "gen", "out", "specs", "templates":
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml":
        shutil.copy(ROOT / name, folder)
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Sources")
    return folder
