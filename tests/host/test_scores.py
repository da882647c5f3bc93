"""The accuracy and cost that the README claims, on the real recordings and the simulated situations."""

import json
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hebbfuse import learn, measure_cost, read_log
from hebbfuse.toolchain.emulator import CORES
from hebbfuse.toolchain.native import kernel_sizes
from hebbfuse.toolchain.sources import KERNEL
from hebbfuse_protocol import layout
from support.kernel_runs import Subject

pytestmark = pytest.mark.full
ROOT = Path(__file__).parents[2]
# The most that each error may be, as a share of VQF's: a little above the figure on the benchmarks page.
HELD = {
    "quadrotor": {"total": 0.18},
    "broad": {"total": 0.55},
    "crazyflie": {"inclination": 0.6},
    "phone": {"relative": 0.55},
    "scrambled": {"total": 0.7},
    "tumvi": {"inclination": 0.56},
    "plane": {"inclination": 0.105, "total": 0.15},
    "plane_speed": {"inclination": 0.095},
    "car": {"inclination": 0.145, "relative": 0.06},
    "car_speed": {"inclination": 0.125},
    "blackbird": {"inclination": 0.33, "relative": 0.32},
    "quiver": {"inclination": 0.42},
}
MOST_MEAN = (1950, 3700)  # instructions, on the Cortex-M4F and M0+


def run_script(*arguments):
    done = subprocess.run([sys.executable, "-B", *arguments], capture_output=True, text=True)
    print(done.stdout, done.stderr)
    return done


@pytest.fixture(scope="module")
def ablation():
    return runpy.run_path(str(ROOT / "tools" / "bench" / "ablation.py"))


@pytest.mark.parametrize(("suite", "seed"), [*((suite, 0) for suite in HELD), ("scrambled", 1), ("scrambled", 2)])
def test_suite_holds_its_figures(shared, tmp_path, suite, seed):
    command, figures = shlex.join([sys.executable, "-m", "hebbfuse"]), tmp_path / "figures.json"
    run_script(shared / "score.py", suite, "--command", command, "--seed", str(seed), "--json", figures)
    score = runpy.run_path(str(shared / "score.py"))
    rules = json.loads((shared / "data" / "scored" / "suites.json").read_text())[suite]
    results = [score["Result"](**row) for row in json.loads(figures.read_text())[suite]]
    met, summary = score["verdict"](rules | {"also": HELD[suite]}, results)
    assert met, summary


@pytest.mark.parametrize("seed", range(3))
def test_every_situation_is_met(shared, seed):
    assert run_script(shared / "score_situations.py", "--seed", str(seed)).returncode == 0


def test_real_flight_costs_what_the_readme_says_and_agrees_on_both_cores(shared):
    folder = shared / "data" / "scored" / "quadrotor" / "px4"
    model = learn(read_log(folder / "learn_flight1.csv.gz"))
    records = model.quantiser.records(read_log(folder / "flight2.csv.gz"))
    assert len(Subject(KERNEL, kernel_sizes()).agreed_outputs(model.image, records, CORES)) == len(records)
    claims = re.findall(r"Instructions a sample[^|]*\| ([\d,]+) \|", (ROOT / "README.md").read_text("utf-8"))
    costs = measure_cost(model.image, records).values()
    for cost, claimed, most in zip(costs, claims, MOST_MEAN, strict=True):
        assert cost.mean == pytest.approx(int(claimed.replace(",", "")), rel=0.1)
        assert cost.mean <= most and cost.worst <= 10_000


def test_current_is_found_to_drive_the_compass(shared):
    model = learn(read_log(shared / "data" / "logs" / "ardupilot" / "copter4.5_112A.BIN"))
    sockets = range(layout.COMPASS_OFFSET, layout.COMPASS_OFFSET + 3)
    used = [one for one in model.learned["relations"] if one["socket"] in sockets and one["kept"]]
    assert model.quantiser.throttle.columns == ("current",)
    assert np.max([one["held_out"] for one in used]) > 0.8


@pytest.mark.parametrize(
    ("suite", "without"),
    [
        ("broad", "blank model"),
        ("crazyflie", "velocity blank"),
        ("car", "velocity blank"),
        ("car_speed", "velocity blank"),
    ],
)
def test_what_is_learned_earns_its_place(shared, ablation, suite, without):
    cases, variants = list(ablation["cases"](shared, suite)), ablation["variants"]()
    learned, simpler = (ablation["least_error_deg"](cases, variants[name]) for name in ("the learned model", without))
    assert simpler > 1.25 * learned
