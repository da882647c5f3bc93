"""The accuracy and cost that the README claims, on the real recordings."""

import json
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hebbfuse import learn, measure_cost, read_log
from hebbfuse.toolchain.native import kernel_sizes
from hebbfuse.toolchain.sources import KERNEL
from hebbfuse_protocol import layout
from support.kernel_runs import Subject

pytestmark = pytest.mark.full
SUITES = [("quadrotor", 0), ("broad", 0), ("crazyflie", 0), ("phone", 0), *(("scrambled", seed) for seed in range(5))]


@pytest.mark.parametrize(("suite", "seed"), SUITES)
def test_suite_meets_its_target(shared, suite, seed):
    command = shlex.join([sys.executable, "-m", "hebbfuse"])
    arguments = [sys.executable, "-B", shared / "score.py", suite, "--command", command, "--seed", str(seed)]
    done = subprocess.run(arguments, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.splitlines()[-1].startswith(f"met   {suite}")


def test_real_flight_costs_and_agrees_on_both_cores(shared):
    folder = shared / "data" / "scored" / "quadrotor" / "px4"
    model = learn(read_log(folder / "learn_flight1.csv.gz"))
    records = model.quantiser.records(read_log(folder / "flight2.csv.gz"))
    assert len(Subject(KERNEL, kernel_sizes()).agreed_outputs(model.image, records)) == len(records)
    for core, cost in measure_cost(model.image, records).items():
        assert cost.mean <= 6000 and cost.worst <= 20000, json.dumps({core: cost})


def test_current_is_found_to_drive_the_compass(shared):
    model = learn(read_log(shared / "data" / "logs" / "ardupilot" / "copter4.5_112A.BIN"))
    sockets = range(layout.COMPASS_OFFSET, layout.COMPASS_OFFSET + 3)
    used = [one for one in model.learned["relations"] if one["socket"] in sockets and one["kept"]]
    assert model.quantiser.throttle.columns == ("current",)
    assert np.max([one["held_out"] for one in used]) > 0.8


@pytest.mark.parametrize("suite", ["quadrotor", "broad"])
def test_learned_model_beats_the_blank_one(shared, suite):
    bench = runpy.run_path(str(Path(__file__).parents[2] / "tools" / "bench" / "ablation.py"))
    cases, variants = list(bench["cases"](shared, suite)), bench["variants"]()
    learned, blank = (
        bench["mean_error_deg"](cases, *variants[name])
        for name in ("the learned model", "blank model (units and axis orders only)")
    )
    assert learned < blank
