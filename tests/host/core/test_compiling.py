"""Compiled functions where nothing can be cached."""

import os
import subprocess
import sys


def test_functions_compile_with_no_writable_folder(tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in the way stops even root
    script = tmp_path / "twice.py"
    script.write_text(
        "from hebbfuse.core.compiling import cached_jit\n@cached_jit()\ndef twice(x): return 2 * x\nprint(twice(21))"
    )
    nowhere = dict.fromkeys(("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "HOME"), str(script / "cache"))
    assert subprocess.check_output([sys.executable, script], env=os.environ | nowhere, text=True).strip() == "42"
