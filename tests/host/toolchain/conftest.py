import textwrap

import pytest

from hebbfuse.toolchain.native import Sizes
from support.kernel_runs import Subject

TEMPLATE = """from hebbfuse_firmware.viper import inline, ptr32, unrolled, unrolled_to, viper
__all__ = ["step", "refresh"]
@viper
def step(s: ptr32, t: ptr32, r: ptr32, o: ptr32):
{body}
@viper
def refresh(s: ptr32, t: ptr32, r: ptr32, o: ptr32):
    pass
{helpers}
"""


@pytest.fixture
def private_cache(tmp_path, monkeypatch):
    """An empty build cache, which keeps throwaway kernels out of the user's."""
    monkeypatch.setattr("hebbfuse.toolchain.cache.user_cache_path", lambda name: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def tiny(tmp_path, private_cache):
    """Makes a kernel of 4-word arrays from the body of `step`, which starts at line 5 of the module `tiny`."""

    def make(body, helpers=""):
        body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
        (tmp_path / "tiny.py").write_text(TEMPLATE.format(body=body, helpers=textwrap.dedent(helpers)))
        return Subject("tiny", Sizes(4, 4, 4, 4), tmp_path / "tiny.py")

    return make
