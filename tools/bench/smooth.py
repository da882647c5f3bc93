"""The smoother's error and speed beside VQF's offline smoother, on recordings with a reference attitude.

    python tools/bench/smooth.py [SUITE ...] [--data ../shared/data/scored] [--hour]

The data's suites.json names the suites and their measures. A suite holds folders of BROAD's .mat files or of CSV files
with the reference in ref_qw to ref_qz. In each folder the learn_* recording gives the calibration, and the others are
scored. A row is overconfident if it is off by more than three reported standard deviations plus the reference's own
doubt. Times are CPU seconds once compiled.
"""

import argparse
import json
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import vqf
from scipy.io import loadmat

from hebbfuse.calibration import calibrate
from hebbfuse.core import rotations
from hebbfuse.core.accuracy import error_angles, errors
from hebbfuse.core.arrays import Flags, Floats
from hebbfuse.core.frames import GRAVITY_M_S2
from hebbfuse.core.log import SI, Log, Units
from hebbfuse.core.series import resample
from hebbfuse.io.tabular import read_text_table
from hebbfuse.learning.quantising import choose_scales
from hebbfuse.logs import from_arrays
from hebbfuse.model import Model
from hebbfuse.offline import smooth_attitude
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import BADLY_BUILT
from hebbfuse.smoothing import smooth

EXTRAS = ("motor", "throttle", "current", "temperature")


@dataclass(frozen=True)
class Recording:
    """`peer` is what VQF is given: the device's own calibration where the file has it."""

    log: Log
    peer: list[Floats]
    truth: Floats
    scored: Flags


@dataclass(frozen=True)
class Row:
    """The errors are by measure."""

    name: str
    ours_deg: dict[str, float]
    peer_deg: dict[str, float]
    overconfident: float
    ours_s: float
    peer_s: float


def load(path: Path, given: Sequence[str] = ()) -> Recording:
    """Of the speed and GPS columns, the log has only those `given`."""
    if path.suffix == ".mat":
        trial = loadmat(path, squeeze_me=True)
        triads = [np.ascontiguousarray(trial[key], float) for key in ("imu_gyr", "imu_acc", "imu_mag")]
        log = from_arrays(triads[0], triads[1], triads[2], rate_hz=float(trial["sampling_rate"]), units=SI)
        return Recording(log, triads, trial["opt_quat"], trial["movement"] > 0)
    columns = read_text_table(path).columns

    def stacked(prefix: str, axes: str = "xyz") -> Floats:
        return np.column_stack([columns.get(prefix + axis, np.full(len(columns["t"]), np.nan)) for axis in axes])

    extras = {name: values for name, values in columns.items() if name.startswith(EXTRAS) or name in given}
    mag = stacked("m") if "mx" in columns else None
    log = from_arrays(stacked("g"), stacked("a"), mag, t_s=columns["t"], extras=extras, units=SI)
    peer = [stacked(f"peer_{name}" if f"peer_{name}x" in columns else name) for name in "gam" if f"{name}x" in columns]
    return Recording(log, peer, stacked("ref_q", "wxyz"), columns.get("scored", np.zeros(len(log))) > 0)


def run_vqf(recording: Recording) -> tuple[Floats, float]:
    """With its defaults, on an even time grid. Also returns the time of the filter alone."""
    t_s = recording.log.t_s
    step_s = float(np.median(np.diff(t_s)))
    grid_s = np.arange(t_s[0], t_s[-1] + step_s / 2, step_s)
    known = [np.isfinite(triad[:, 0]) for triad in recording.peer]
    gyro, accel, *mag = (resample(grid_s, t_s[k], triad[k]) for k, triad in zip(known, recording.peer, strict=True))
    start = time.process_time()
    found = vqf.offlineVQF(gyro, accel, mag[0] if mag else None, step_s)["quat9D" if mag else "quat6D"]
    took_s = time.process_time() - start
    return rotations.interpolate(t_s, grid_s, found), took_s


def scrambler(random: np.random.Generator) -> Callable[[Log], Log]:
    """One badly built board: raw counts, turned chips, iron, gain errors and a late compass."""
    orders = rotations.signed_orders()
    soft = random.uniform(-0.05, 0.05, (3, 3))
    turn = random.choice(orders[np.linalg.det(orders) > 0])
    builds = {
        "gyro": np.diag(random.uniform(0.97, 1.03, 3)) * np.degrees(16.4),
        "accel": turn @ np.diag(random.uniform(0.98, 1.02, 3)) * 2048 / GRAVITY_M_S2,
        "mag": random.choice(orders) @ (np.eye(3) + soft + soft.T) * 30,
    }
    offsets = {name: random.uniform(-size, size, 3) for name, size in zip(builds, (33, 60, 3000), strict=True)}
    late_rows = random.integers(10)

    def scramble(log: Log) -> Log:
        counts = {name: (getattr(log, name) @ builds[name].T + offsets[name]).round() for name in builds}
        counts["mag"] = counts["mag"][np.maximum(np.arange(len(log)) - late_rows, 0)]
        return replace(log, units=Units(), **counts)

    return scramble


def suites(data: Path) -> dict[str, Any]:
    return json.loads((data / "suites.json").read_text(encoding="utf-8"))


def score(data: Path, name: str) -> Iterator[Row]:
    suite, random = suites(data)[name], np.random.default_rng(0)
    measures, given = [suite["metric"], *suite.get("also", {})], suite.get("given", [])
    for folder in sorted((data / suite.get("folder", name)).glob(suite.get("vehicles", "*"))):
        disguise = scrambler(random) if suite.get("scramble") else replace
        (learning,) = folder.glob("learn_*")
        log = disguise(load(learning, given).log)
        calibration = calibrate([log], suite.get("hemisphere"))
        learned = {"calibration": calibration.to_dict()}
        model = replace(Model.blank(), quantiser=choose_scales([log], calibration), learned=learned)
        for path in sorted(set(folder.iterdir()) - {learning}):
            recording = load(path, given)
            log, start = disguise(recording.log), time.process_time()
            ours = smooth_attitude(log, model, "enu")
            ours_s = time.process_time() - start
            peer, peer_s = run_vqf(recording)
            rows = recording.scored & np.isfinite(recording.truth[:, 0])
            found = (errors(attitude[rows], recording.truth[rows]) for attitude in (ours.quaternion, peer))
            ours_deg, peer_deg = ({key: getattr(one, f"{key}_deg") for key in measures} for one in found)
            off_deg = np.degrees(np.abs(error_angles(ours.quaternion[rows], recording.truth[rows])[:, :2]))
            claimed_deg = 3 * np.column_stack([ours.tilt_sd_deg, ours.heading_sd_deg])[rows] + suite.get("doubt_deg", 1)
            overconfident = (off_deg > claimed_deg)[:, : 1 + ("total" in measures)].any(axis=1).mean()
            yield Row(path.name.split(".")[0], ours_deg, peer_deg, overconfident, ours_s, peer_s)


def mean_of(name: str, rows: Sequence[Row]) -> Row:
    def mean(values: Sequence[Any]) -> Any:
        if isinstance(values[0], dict):
            return {key: mean([one[key] for one in values]) for key in values[0]}
        return float(np.mean(values))

    return Row(name, *map(mean, list(zip(*(vars(row).values() for row in rows), strict=True))[1:]))


def time_simulated(motion: str, seconds: float, rate_hz: float) -> None:
    log = simulate(motion, BADLY_BUILT, seconds=seconds, rate_hz=rate_hz).log
    start = time.process_time()
    calibration = calibrate([log])
    middle = time.process_time()
    smooth(log, calibration)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{motion}, {seconds:.0f} s at {rate_hz:.0f} Hz: calibrate {middle - start:.2f} s, "
        f"smooth {time.process_time() - middle:.2f} s, peak {peak_mb:.0f} MB with the simulator"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared" / "data" / "scored")
    parser.add_argument("--hour", action="store_true", help="also time six minutes and an hour at 1 kHz")
    args = parser.parse_args()
    for suite in args.suites or suites(args.data):
        rows = list(score(args.data, suite))
        for row in (*rows, mean_of(f"{suite}, mean", rows)):
            cells = (f"{key} {ours:5.2f} (VQF {row.peer_deg[key]:5.2f})" for key, ours in row.ours_deg.items())
            times = f"{row.ours_s:.2f} s (VQF {row.peer_s:.2f})"
            print(f"{row.name:44}", *cells, f"overconfident {row.overconfident:3.0%}", times, sep="  ")
    for seconds, rate_hz in [(180, 286), (360, 1000), (3600, 1000)] if args.hour else [(180, 286)]:
        for motion in ("tumble", "aeroplane"):
            time_simulated(motion, seconds, rate_hz)


if __name__ == "__main__":
    main()
