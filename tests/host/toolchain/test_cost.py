"""Counting instructions."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hebbfuse.commands.cli import main
from hebbfuse.logs import from_arrays, write_log
from hebbfuse.model import Model
from hebbfuse.toolchain.build import build_kernel, compile_source
from hebbfuse.toolchain.emulator import ENTRY_CHARGE, Emulator
from hebbfuse.toolchain.native import KernelFault, Sizes

BENCH = Path(__file__).parents[3] / "tools/bench"
IMAGE = np.zeros(4, np.int32)
RECORDS = np.array([[0, 3, 0, 0], [1, 3, 0, 0]], np.int32)


@pytest.fixture
def files(tmp_path):
    t_s = np.arange(60) / 200
    sway = np.sin(t_s[:, None] * [9, 11, 13])
    log = from_arrays(sway, sway + np.array([0, 0, 9.8]), sway + np.array([0, 20, -40]), t_s=t_s)
    write_log(log, tmp_path / "log.csv")
    Model.blank().save(tmp_path / "model")
    return str(tmp_path / "model"), str(tmp_path / "log.csv")


@pytest.mark.parametrize(("arch", "division"), [("armv7emsp", 1), ("armv6m", 137)])
def test_counts_follow_the_path_taken(tiny, arch, division):
    skipped, taken = tiny("if r[0]:\n    s[0] = 100 // r[1]").emulated(arch, IMAGE, RECORDS).instructions
    assert 2 * ENTRY_CHARGE < skipped < 2 * ENTRY_CHARGE + 150
    assert division < taken - skipped < division + 15


def test_allocation_is_caught():
    mpy = compile_source("@micropython.viper\ndef step(s: ptr32, t, r, o):\n x = [t]", "tiny", "armv6m")
    with pytest.raises(KernelFault, match="may allocate"):
        Emulator(mpy, "armv6m", Sizes(4, 4, 4, 4)).run(IMAGE, RECORDS)


def test_the_small_core_refuses_the_large_core_s_code(tiny):
    subject = tiny("o[0] = r[0] + 1000")
    with pytest.raises(Exception, match="Invalid instruction"):
        Emulator(build_kernel("armv7emsp", subject.sources, "tiny"), "armv6m", subject.sizes).run(IMAGE, RECORDS)


def test_command_prints_both_cores(files, capsys):
    assert main(["cost", *files, "--json"]) == 0
    costs = json.loads(capsys.readouterr().out)
    assert list(costs) == ["armv7emsp", "armv6m"]
    assert all(ENTRY_CHARGE < cost["mean"] <= cost["worst"] for cost in costs.values())
    assert main(["cost", *files]) == 0
    assert f"(armv6m): mean {costs['armv6m']['mean']:,}, worst" in capsys.readouterr().out


def bench(script, *words):
    return subprocess.run([sys.executable, BENCH / script, *words], capture_output=True, text=True, check=True).stdout


@pytest.mark.full
def test_counts_equal_a_real_interpreter_s(files, micropython):
    rows = [line.split() for line in bench("cost_check.py", files[1]).splitlines()[1:]]
    assert len(rows) == 2
    assert all(emulated == traced for _, emulated, traced, *_ in rows)


@pytest.mark.full
def test_profile_accounts_for_the_cost(files, capsys):
    main(["cost", *files, "--json"])
    profiled = int(bench("cost_profile.py", files[1]).split()[1].replace(",", "")) + ENTRY_CHARGE
    assert profiled == pytest.approx(json.loads(capsys.readouterr().out)["armv6m"]["mean"], rel=0.02)
