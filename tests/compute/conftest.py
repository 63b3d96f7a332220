import itertools

import pytest
import yaml

import ttlgen


@pytest.fixture(params=["c", "opencl"])
def target(request):
    return request.param


@pytest.fixture(scope="session")
def write_spec(tmp_path_factory):
    """Writes a spec of one kernel, which by default is from bytes in `src` to bytes in `dst`."""
    folder, numbers = tmp_path_factory.mktemp("specs"), itertools.count()

    def write(compute, name="subject", **keys):
        kernel = {"inputs": {"src": "uchar"}, "outputs": {"dst": "uchar"}, **keys, "compute": compute}
        path = folder / f"{next(numbers)}.yaml"
        path.write_text(yaml.safe_dump({"kernels": {name: kernel}}, sort_keys=False), encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def kernel(write_spec):
    return lambda compute, target="c", **keys: ttlgen.load(write_spec(compute, **keys), target)["subject"]
