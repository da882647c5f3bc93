"""The smoother's error and speed beside VQF's offline smoother, on recordings with motion-capture truth.

    python tools/bench/smooth.py [SUITE ...] [--data ../shared/data/scored] [--hour]

A suite holds folders of BROAD's .mat files or of CSV files with truth in ref_qw to ref_qz. In each folder the
learn_* recording gives the calibration, and the others are scored. Times are CPU seconds once compiled.
"""

import argparse
import resource
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import vqf
from scipy.io import loadmat

from hebbfuse.calibration import calibrate
from hebbfuse.core import rotations
from hebbfuse.core.accuracy import errors
from hebbfuse.core.arrays import Flags, Floats
from hebbfuse.core.log import SI, Log
from hebbfuse.core.series import resample
from hebbfuse.io.tabular import read_text_table
from hebbfuse.logs import from_arrays
from hebbfuse.model import Model
from hebbfuse.offline import smooth_attitude
from hebbfuse.sim.flight import simulate
from hebbfuse.sim.flight_flaws import BADLY_BUILT
from hebbfuse.smoothing import smooth

MEASURES = {"broad": "total_deg", "quadrotor": "total_deg", "crazyflie": "inclination_deg", "phone": "relative_deg"}


@dataclass(frozen=True)
class Recording:
    """`peer` is what VQF is given: the device's own calibration where the file has it."""

    log: Log
    peer: list[Floats]
    truth: Floats
    scored: Flags


@dataclass(frozen=True)
class Row:
    name: str
    ours_deg: float
    on_gyro_clock_deg: float
    peer_deg: float
    ours_s: float
    peer_s: float


def load(path: Path) -> Recording:
    if path.suffix == ".mat":
        trial = loadmat(path, squeeze_me=True)
        triads = [np.ascontiguousarray(trial[key], float) for key in ("imu_gyr", "imu_acc", "imu_mag")]
        log = from_arrays(triads[0], triads[1], triads[2], rate_hz=float(trial["sampling_rate"]), units=SI)
        return Recording(log, triads, trial["opt_quat"], trial["movement"] > 0)
    columns = read_text_table(path).columns

    def stacked(prefix: str, axes: str = "xyz") -> Floats:
        return np.column_stack([columns.get(prefix + axis, np.full(len(columns["t"]), np.nan)) for axis in axes])

    motors = {name: values for name, values in columns.items() if name.startswith("motor")}
    mag = stacked("m") if "mx" in columns else None
    log = from_arrays(stacked("g"), stacked("a"), mag, t_s=columns["t"], extras=motors, units=SI)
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


def score(data: Path, suite: str) -> Iterator[Row]:
    for folder in sorted((data / suite).iterdir()):
        (learning,) = folder.glob("learn_*")
        calibration = calibrate([load(learning).log])
        model = replace(Model.blank(), learned={"calibration": calibration.to_dict()})
        for path in sorted(set(folder.iterdir()) - {learning}):
            recording = load(path)
            plain = smooth(recording.log, calibration).attitude
            start = time.process_time()
            ours = smooth_attitude(recording.log, model, "enu").quaternion
            ours_s = time.process_time() - start
            peer, peer_s = run_vqf(recording)
            rows = recording.scored & np.isfinite(recording.truth[:, 0])
            found = (errors(attitude[rows], recording.truth[rows]) for attitude in (ours, plain, peer))
            ours_deg, plain_deg, peer_deg = (getattr(one, MEASURES[suite]) for one in found)
            yield Row(path.name.split(".")[0], ours_deg, plain_deg, peer_deg, ours_s, peer_s)


def time_simulated(seconds: float, rate_hz: float) -> None:
    log = simulate("tumble", BADLY_BUILT, seconds=seconds, rate_hz=rate_hz).log
    start = time.process_time()
    calibration = calibrate([log])
    middle = time.process_time()
    smooth(log, calibration)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{seconds:.0f} s at {rate_hz:.0f} Hz: calibrate {middle - start:.2f} s, "
        f"smooth {time.process_time() - middle:.2f} s, peak {peak_mb:.0f} MB with the simulator"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", default=list(MEASURES), metavar="SUITE")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared" / "data" / "scored")
    parser.add_argument("--hour", action="store_true", help="also time six minutes and an hour at 1 kHz")
    args = parser.parse_args()
    print(f"{'error in degrees, time in s':44} {'smooth':>7} {'no look-ahead':>14} {'VQF':>6} {'time':>6} {'VQF':>6}")
    for suite in args.suites:
        rows = list(score(args.data, suite))
        mean = Row(f"{suite}, mean", *np.mean([list(vars(row).values())[1:] for row in rows], axis=0))
        for row in (*rows, mean):
            print(
                f"{row.name:44} {row.ours_deg:7.2f} {row.on_gyro_clock_deg:14.2f} {row.peer_deg:6.2f} "
                f"{row.ours_s:6.2f} {row.peer_s:6.2f}"
            )
    for seconds, rate_hz in [(180, 286), (360, 1000), (3600, 1000)] if args.hour else [(180, 286)]:
        time_simulated(seconds, rate_hz)


if __name__ == "__main__":
    main()
