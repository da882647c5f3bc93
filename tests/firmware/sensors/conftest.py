import sys

import pytest


@pytest.fixture(autouse=True)
def own_modules():
    """A rig loads the drivers on its own clock. Afterwards, other tests get back the modules that they had."""

    def touched():
        return [name for name in sys.modules if name in ("utime", "machine") or "hebbfuse_firmware.sensors" in name]

    before = {name: sys.modules[name] for name in touched()}
    yield
    for name in touched():
        del sys.modules[name]
    sys.modules.update(before)
