"""Both ways of installing, each into a new environment, and used from outside the checkout."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.full
ROOT = Path(__file__).parent.parent


def run(*words, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_runs_the_demo_and_installs_firmware(source, tmp_path, micropython):
    venv.create(tmp_path / "venv", with_pip=True)
    tools, package = tmp_path / "venv" / "bin", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    run(tools / "pip", "install", package)
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": f"{tools}{os.pathsep}{os.defpath}"}}
    assert "after" in run(tools / "hebbfuse", "demo", **options)
    assert list((tmp_path / "hebbfuse-demo").glob("*.png"))

    board = [tools / "hebbfuse", "sim", "--bare", "--folder", tmp_path / "board"]
    with subprocess.Popen(board, stdout=subprocess.PIPE, text=True, **options) as sim:
        try:
            port = sim.stdout.readline().strip()
            run(tools / "hebbfuse", "install", "--port", port, **options)
            assert "blank" in run(tools / "hebbfuse", "info", "--port", port, **options)
        finally:
            sim.terminate()
