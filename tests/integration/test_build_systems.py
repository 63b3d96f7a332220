"""The examples, built as their users build them."""

import re
import shutil

import pytest
from consumers import Project

import ttlgen
from toolchain import ROOT, require, require_system_opencl

pytestmark = pytest.mark.slow

NOTHING = (set(), [])
CMAKE_BUILD = ["cmake", "--build", "build", "-j", "4"]


def configure(project, system):
    """Returns the command that builds, in parallel."""
    if system == "make":
        project.environment["CFLAGS"] = "-O0 -fopenmp"
        return ["make", "-j", "4"]
    if system == "meson":
        project.run("meson", "setup", "build", "--buildtype=debug")
        return ["ninja", "-C", "build", "-j", "4"]
    project.cmake("-G", system, "-DCMAKE_BUILD_TYPE=Debug")
    return CMAKE_BUILD


@pytest.mark.parametrize("system", ["Ninja", "Unix Makefiles", "meson", "make"])
def test_a_build_does_just_what_an_edit_needs(tmp_path, system):
    project = Project("demo", tmp_path)
    build = configure(project, system)
    assert project.rebuild(build)[1] == ["brighten", "slope"]
    assert project.run("build/demo") == "40 100 5 0\n"
    assert (project.rebuild(build), project.log.read_text()) == (NOTHING, "")

    project.edit("specs/slope.yaml", "src(1,0) - src", "src - src(1,0)")
    assert project.rebuild(build) == ({"slope", "main"}, ["slope"])
    assert project.run("build/demo") == "-40 -100 -5 0\n"

    project.edit("specs/project.yaml", "# What", "# An edit that changes no output. What")
    assert project.rebuild(build) == (set(), ["brighten", "slope"])
    assert (project.rebuild(build), project.log.read_text()) == (NOTHING, "")

    # A kernel that arrives through an include adds files to the build.
    project.edit("specs/slope.yaml", "project.yaml", "project.yaml, more.yaml")
    (project.folder / "specs/more.yaml").write_text("kernels:\n")
    project.rebuild(build)
    project.edit("specs/more.yaml", "\n", " {one: {outputs: {dst: int}, compute: dst = 1;}}")
    assert project.rebuild(build)[0] == {"one"}
    if system == "meson":  # an older Ninja generates once more after a rule gains outputs
        assert project.rebuild(build)[0] == set()
    assert (project.rebuild(build), project.log.read_text()) == (NOTHING, "")

    project.edit("specs/slope.yaml", ", more.yaml", "")
    (project.folder / "specs/more.yaml").unlink()
    assert "slope" in project.rebuild(build)[1]
    assert not list(project.folder.glob("build/**/demo_one.c"))


def write_project(project, body):
    head = "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nfind_package(ttlgen REQUIRED NO_CMAKE_FIND_ROOT_PATH)\n"
    (project.folder / "CMakeLists.txt").write_text(head + body)


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_follows_folders_overrides_and_the_generator(tmp_path, generator):
    project = Project("demo", tmp_path)
    write_project(project, "ttlgen_add_library(walkers SHARED NO_OPENMP SPECS more)")
    (project.folder / "more/own/iterator").mkdir(parents=True)
    (project.folder / "more/a.yaml").write_text("iterators: {a: }\nprefix: p_\ntemplates: own")
    project.cmake("-G", generator, "-DCMAKE_BUILD_TYPE=Debug")
    assert project.rebuild(CMAKE_BUILD)[0] == {"a"}

    (project.folder / "more/b.yaml").write_text("iterators: {b: }")
    assert project.rebuild(CMAKE_BUILD)[0] == {"b"}
    override = project.folder / "more/own/iterator/iterator.c.j2"
    for extra in "first", "second":
        override.write_text(f'{{% include "ttlgen/iterator/iterator.c.j2" %}}int {extra};\n')
        assert project.rebuild(CMAKE_BUILD)[0] == {"a"}
    assert {"second", "p_iterInit", "iterInit"} <= set(project.run("nm", "build/libwalkers.so").split())

    override.unlink()
    assert project.rebuild(CMAKE_BUILD)[0] == {"a"}
    assert (project.rebuild(CMAKE_BUILD), project.log.read_text()) == (NOTHING, "")
    project.ttlgen.touch()
    assert project.rebuild(CMAKE_BUILD) == NOTHING
    assert "--depfile" in project.log.read_text()


def test_a_c_program_runs_a_kernel_through_the_launcher(tmp_path):
    require_system_opencl()
    project = Project("opencl", tmp_path)
    project.cmake("-G", "Ninja")
    project.run(*CMAKE_BUILD)
    assert project.run("build/launch") == "OpenCL: all 301 x 203 pixels are right\n"


def test_cmake_cross_compiles_and_leaves_out_launchers_without_opencl(tmp_path):
    project = Project("demo", tmp_path)
    project.edit("specs/project.yaml", "targets: [c]", "")
    root = "/usr/aarch64-linux-gnu"
    (tmp_path / "arm.cmake").write_text(
        "set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSTEM_PROCESSOR aarch64)\n"
        f"set(CMAKE_C_COMPILER {require('aarch64-linux-gnu-gcc')})\nset(CMAKE_FIND_ROOT_PATH {root})\n"
        + "".join(
            f"set(CMAKE_FIND_ROOT_PATH_MODE_{kind} ONLY)\n" for kind in ("PROGRAM", "LIBRARY", "INCLUDE", "PACKAGE")
        )
    )
    ninja = shutil.which("ninja", path=project.environment["PATH"]) or require("ninja")
    options = ["-G", "Ninja", "--toolchain", tmp_path / "arm.cmake", f"-DCMAKE_MAKE_PROGRAM={ninja}"]
    project.run("cmake", "-B", "by folder", *options, f"-Dttlgen_DIR={ROOT}/cmake")
    installed = project.ttlgen.parent / "share/cmake/ttlgen"  # as a wheel leaves it, for CMake to find by the PATH
    shutil.copytree(ROOT / "cmake/prefix", installed)
    shutil.copy(ROOT / "cmake/ttlgenConfigVersion.cmake", installed)
    project.run("cmake", "-B", "build", *options, "-DCMAKE_C_FLAGS=-ffast-math")
    commands = project.run(*CMAKE_BUILD, "--verbose").splitlines()
    assert project.run("qemu-aarch64", "-L", root, "build/demo") == "40 100 5 0\n"
    flags = next(line for line in commands if " -c " in line and "demo_slope.c" in line).split()
    assert {"-O3", "-fopenmp", "-ffp-contract=off", "-fno-math-errno"} <= set(flags)
    assert flags.index("-ffast-math") < flags.index("-fno-fast-math")


@pytest.mark.parametrize(
    "source",
    [
        f"find_package(ttlgen {ttlgen.__version__} EXACT REQUIRED)",
        f'add_subdirectory("{ROOT}" ttlgen)',
    ],
    ids=["find_package", "add_subdirectory"],
)
def test_the_ready_made_headers_need_no_generator(tmp_path, source):
    project = Project("invert", tmp_path)
    project.edit("CMakeLists.txt", "find_package(ttlgen REQUIRED NO_CMAKE_FIND_ROOT_PATH)", source)
    project.cmake("-G", "Ninja")
    project.run(*CMAKE_BUILD)
    assert "correctly" in project.run("build/invert")
    assert not project.log.exists()


def test_a_spec_of_headers_alone_makes_an_interface_library(tmp_path):
    project = Project("invert", tmp_path)
    (project.folder / "ttl.yaml").write_text("types: [uchar]\nschemes: [double]")
    project.edit("CMakeLists.txt", "ttlgen::TTL)", "ttl)\nttlgen_add_library(ttl SPECS ttl.yaml)")
    project.cmake("-G", "Unix Makefiles")
    project.run(*CMAKE_BUILD)
    assert "correctly" in project.run("build/invert")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("SPEC main.c", r"expected\s+ttlgen_add_library"), ("SPECS bad.yaml", r"bad.yaml:1:1: error: unknown key")],
)
def test_cmake_reports_mistakes_when_it_configures(tmp_path, arguments, message):
    project = Project("demo", tmp_path)
    (project.folder / "bad.yaml").write_text("kernel: {}")
    write_project(project, f"ttlgen_add_library(k {arguments})")
    with pytest.raises(AssertionError, match=message):
        project.cmake("-G", "Ninja")


def test_the_microcontroller_computes_what_the_pc_does(tmp_path):
    """Its link fails if it needs more than 128 KiB."""
    require("arm-none-eabi-gcc"), require("qemu-system-arm")
    project = Project("cortex_m55", tmp_path)
    project.environment["ttlgen_DIR"] = str(ROOT / "cmake")
    on_board = re.findall(r"^\w+ [0-9a-f]{8}$", project.run("cmake", "--workflow", "--preset", "m55"), re.MULTILINE)
    shutil.rmtree(project.folder / "build")
    project.cmake("-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_C_FLAGS=-DTTLGEN_NO_DISPATCH -DTTL_NO_ENGINE")
    project.run(*CMAKE_BUILD)
    assert on_board == project.run("build/camera").splitlines()
    assert [line.split()[0] for line in on_board] == ["front_end", "resize", "dense", "depthwise"]
