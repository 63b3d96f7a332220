"""The checked target finds planted bugs, passes right programs, and draws their timeline."""

import json
import os
import re
import signal
import subprocess

import pytest
from ttl_hosts import COMPILERS, HERE, check_in_c

from toolchain import OUT, WARNINGS, run

BUGS = {
    "read": "TTL_read_tensor uses the destination",
    "write": "TTL_write_tensor uses the destination",
    "wrong_event": "TTL_read_tensor uses the destination",
    "stale": "TTL_read_tensor uses the destination",
    "write_exported": "TTL_write_tensor changes the source",
    "twice": "TTL_import copies to the destination",
    "import_exported": "TTL_export copies from the destination",
    "export_imported": "TTL_export copies to the source",
    "refill": "TTL_import copies to the source",
    "raw_write": "TTL_wait finds that the destination",
    "raw_source": "TTL_wait finds that the source",
    "raw_exported": "TTL_wait finds that the source",
    "no_wait": "TTL_import has no TTL_wait",
    "idle": "TTL_import has no TTL_wait",
    "no_finish": "TTL_start_duplex_buffering has no TTL_finish_buffering",
    "restart": "TTL_start_duplex_buffering has no TTL_finish_buffering",
    "no_ring_finish": "TTL_start_import_ring_buffering has no TTL_finish_buffering",
    "beyond_x": "TTL_read_tensor is at (4, 0, 0), outside a tile of 4 x 4 x 1",
    "before_y": "TTL_write_tensor is at (0, -1, 0), outside",
    "beyond_z": "TTL_read_tensor is at (0, 0, 1), outside",
    "large_export": "TTL_blocking_export has a tile of 4 x 4 x 1 at (0, 0, 0), which leaves a tensor of 1 x 1 x 1",
    "large_import": "TTL_import has a tile of 4 x 4 x 1 at (0, 0, 0), which leaves",
    **{
        f"astray_{scheme}": "TTL_step_buffering has a tile of 4 x 1 x 1 at (0, 4, 0), which leaves"
        for scheme in ("double", "simplex", "duplex", "ring")
    },
    **{
        f"full_{kind}_ring": "TTL_step_buffering has a tile of 64 bytes, and each buffer of its ring holds 16"
        for kind in ("import", "export")
    },
}


def build(folder, compiler, *arguments, **options):
    flags = [*COMPILERS[compiler], *WARNINGS, "-DTTL_TARGET=c", "-DTTL_CHECKED", "-I", OUT]
    run(compiler, *flags, *arguments, "-o", folder / "program", **options)
    return folder / "program"


@pytest.fixture(scope="module", params=COMPILERS)
def bugs(request, tmp_path_factory):
    return build(
        tmp_path_factory.mktemp("bugs"), request.param, "-O2" if request.param == "gcc" else "-O0", HERE / "bugs.c"
    )


def marked_lines(bug):
    """The line of the error, and that of the note if there is one."""
    marks = [
        re.search(r"/\* ([\w ]*?)(?:;? ?started: (.*))? \*/|$", line)
        for line in (HERE / "bugs.c").read_text().splitlines()
    ]
    return [number for kind in (1, 2) for number, mark in enumerate(marks, 1) if bug in (mark[kind] or "").split()]


def test_each_bug_is_reported_at_its_line(bugs):
    for bug, message in BUGS.items():
        result = subprocess.run([bugs, bug], capture_output=True, text=True, cwd=bugs.parent, check=False)
        assert result.returncode == -signal.SIGABRT, bug
        assert f"error: {message}" in result.stderr, bug
        assert list(map(int, re.findall(r"bugs\.c:(\d+): ", result.stderr))) == marked_lines(bug), bug


def test_data_arrives_only_at_the_wait(bugs):
    assert run(bugs, "none") == "poison 9 poison 9"


def test_our_schemes_are_clean(tmp_path):
    program = build(tmp_path, "gcc", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", HERE / "jobs_main.c")
    check_in_c(program)


def test_units_share_their_transfers(tmp_path):
    head = '#include "TTL/TTL.h"\nint peek(TTL_int_int_tensor_t tile)'
    (tmp_path / "peek.c").write_text(head + " { return TTL_read_tensor(tile, 0); }")
    (tmp_path / "main.c").write_text(f"""{head};
    int main(void) {{
        int far = 0, near;
        TTL_event_t event = TTL_get_event();
        const TTL_int_int_tensor_t tile = TTL_create_int_tensor(&near, TTL_create_shape(1));
        TTL_import(tile, TTL_create_ext_tensor(&far, tile.shape), &event);
        return peek(tile);
    }}""")
    program = build(tmp_path, "gcc", tmp_path / "peek.c", tmp_path / "main.c")
    result = subprocess.run([program], capture_output=True, text=True, cwd=tmp_path, check=False)
    assert re.search(r"peek\.c:2: error.*\n.*main\.c:7: note", result.stderr)


def test_nothing_is_left_when_off():
    assert not re.search("__TTL_(check|call|flight)", run("gcc", "-E", "-I", OUT, HERE / "bugs.c"))


# A tile takes 100 ns to compute, and arrives 225 + 25 ns after it is asked for. With two buffers, tile i + 1 is
# asked for when tile i - 1 is done, so every other tile comes 150 ns late. With four, only the first is late.
@pytest.mark.parametrize(("depth", "waits"), [(2, [250, 150, 150, 150]), (4, [250])])
def test_timeline(tmp_path, depth, waits):
    program, trace = build(tmp_path, "gcc", f"-DTTL_RING_DEPTH={depth}", HERE / "timeline.c"), tmp_path / "trace.json"
    settings = {"TTL_TIMELINE": str(trace), "TTL_DMA_LATENCY_NS": "225", "TTL_DMA_BYTES_PER_NS": "4"}

    def slices(name, **more):
        run(program, env=os.environ | settings | more)
        return [event for event in json.loads(trace.read_text())["traceEvents"] if event["name"] == name]

    for name, lengths in ("wait", waits), ("import", [25] * 8):
        assert [round(1000 * event["dur"]) for event in slices(name, TTL_ACCESS_NS="1")] == lengths
    assert slices("import")[0]["args"] == {"bytes": 100, "call": 'TTL_step_buffering, a "quoted\\name.c:2'}
    assert "Simulated" in slices("process_name")[0]["args"]["name"]
    assert slices("compute") and not slices("compute", TTL_COMPUTE_SCALE="0")
    refusal = subprocess.run([program], env=settings | {"TTL_DMA_BYTES_PER_NS": "0"}, capture_output=True, check=False)
    assert refusal.returncode == 2 and b"TTL_DMA_BYTES_PER_NS" in refusal.stderr
