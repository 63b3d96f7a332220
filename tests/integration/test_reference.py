"""Doxygen's reference of the committed headers."""

from toolchain import OUT, ROOT, run


def test_the_reference_builds_without_warnings_and_can_be_searched(tmp_path):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    (tmp_path / "out").symlink_to(OUT)
    (tmp_path / "build").mkdir()
    run("doxygen", "docs/Doxyfile", cwd=tmp_path)  # a warning makes it fail
    index = "".join(path.read_text() for path in tmp_path.glob("build/reference/search/all_*.js"))
    for name in "TTL_create_tiler", "TTL_step_buffering", "TTL_import", "iterInit", "edges_cl_launch":
        assert f"['{name}'," in index
    assert "['__TTL_" not in index
