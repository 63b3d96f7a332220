"""Which OpenCL device is used when none is given."""

from types import SimpleNamespace

import pyopencl as cl
import pytest

import ttlgen
from ttlgen.cli import main
from ttlgen.runtime import devices

OLD_MESA = SimpleNamespace(name="llvmpipe", driver_version="22.3.6", platform=SimpleNamespace(name="rusticl"))


@pytest.fixture
def choose(monkeypatch):
    """Chooses afresh among these devices."""

    def choice(*found):
        monkeypatch.delenv("PYOPENCL_CTX", raising=False)
        monkeypatch.setattr(cl, "get_platforms", lambda: [SimpleNamespace(get_devices=lambda: found)])
        return devices._default_context_and_queue.__wrapped__()[1].device

    return choice


def test_devices_that_do_not_work_are_passed_over(choose, monkeypatch):
    device, sources = ttlgen.default_queue().device, ["no program at all", "__kernel void fine(void) {}"]
    monkeypatch.setattr(devices, "built", lambda context, *_: cl.Program(context, sources.pop(0)).build())
    assert choose(OLD_MESA, device, device) == device
    assert not sources


@pytest.mark.parametrize("found", [[], [OLD_MESA]])
def test_without_a_device_the_message_has_the_command(choose, found):
    with pytest.raises(ttlgen.Error, match="run: ttlgen install-opencl"):
        choose(*found)


def test_nothing_is_installed_where_a_device_works(tmp_path, capsys):
    assert main(["install-opencl", str(tmp_path / "pocl")]) == 0
    assert ttlgen.default_queue().device.name.strip() in capsys.readouterr().out
    assert not (tmp_path / "pocl").exists()
