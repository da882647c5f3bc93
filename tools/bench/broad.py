"""Accuracy on the public BROAD recordings, beside VQF: python tools/bench/broad.py FOLDER

FOLDER holds the .mat files of Laidig, Caruso, Cereatti and Seel's BROAD (github.com/dlaidig/broad, CC BY 4.0).
"""

import argparse
import re
import sys
from pathlib import Path

import numpy as np
import vqf
from scipy.io import loadmat

from hebbfuse import SI, Log, from_arrays, learn, replay
from hebbfuse.core.accuracy import errors
from hebbfuse.core.arrays import Floats

# The trial that is learned from, and those that are scored with it. In each group the sensor's errors agree.
GROUPS = {4: (1, 10), 9: (2, 6, 7, 14, 16, 21, 28, 30), 24: (12, 27), 35: (32, 34)}


class Trial:
    def __init__(self, path: Path) -> None:
        data = loadmat(path, squeeze_me=True)
        self._triads = [np.ascontiguousarray(data[name], float) for name in ("imu_gyr", "imu_acc", "imu_mag")]
        self._rate_hz = float(data["sampling_rate"])
        self._scored = data["movement"].astype(bool) & np.isfinite(data["opt_quat"][:, 0])
        self._truth = data["opt_quat"][self._scored]

    def log(self) -> Log:
        gyro, accel, mag = self._triads
        return from_arrays(gyro, accel, mag, rate_hz=self._rate_hz, units=SI)

    def by_vqf(self) -> Floats:
        return np.asarray(vqf.VQF(1 / self._rate_hz).updateBatch(*self._triads)["quat9D"])

    def error_deg(self, quaternion: Floats) -> float:
        return errors(quaternion[self._scored], self._truth).total_deg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    paths = {int(found[0]): path for path in folder.rglob("*.mat") if (found := re.search(r"\d\d(?=_)", path.name))}
    if missing := sorted({*GROUPS, *(number for group in GROUPS.values() for number in group)} - set(paths)):
        sys.exit(f"{folder} lacks the trials {missing}")
    rows = []
    print(f"{'RMS total error in degrees':50} hebbfuse    VQF")
    for learning, group in GROUPS.items():
        model = learn(Trial(paths[learning]).log())
        for number in group:
            trial = Trial(paths[number])
            rows.append([trial.error_deg(q) for q in (replay(model, trial.log(), "enu").quaternion, trial.by_vqf())])
            print(f"{paths[number].stem:50} {rows[-1][0]:8.2f} {rows[-1][1]:6.2f}")
    ours, theirs = np.mean(rows, axis=0)
    print(f"{'mean':50} {ours:8.2f} {theirs:6.2f}   ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
