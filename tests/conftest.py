import os
from pathlib import Path

import pytest

os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # spinning threads would slow the tests that run beside them
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")  # or PoCL compiles again for each group size


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps the tests' kernels out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TTLGEN_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


class NotYetPassed:
    """CI runs the tests with few tools, and then with all. The second run needs only those that were skipped."""

    def __init__(self, record):
        self._record = record

    def pytest_collection_modifyitems(self, items):
        passed = set(self._record.read_text().splitlines())
        items[:] = [item for item in items if item.nodeid not in passed]

    def pytest_terminal_summary(self, terminalreporter):
        with self._record.open("a") as file:
            file.writelines(f"{report.nodeid}\n" for report in terminalreporter.stats.get("passed", ()))


def pytest_configure(config):
    if record := os.environ.get("PASSED_TESTS"):
        config.pluginmanager.register(NotYetPassed(Path(record)))
