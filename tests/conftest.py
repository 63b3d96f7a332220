import os

import pytest

os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # spinning threads would slow the tests that run beside them
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")  # or PoCL compiles again for each group size


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps the tests' kernels out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TTLGEN_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
