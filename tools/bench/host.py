"""Speed on the host, from Python and from the command line: python tools/bench/host.py [--hour]

Inputs are simulated flights with seeds that nothing was tuned on. Commands run once first, to fill the caches.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import vqf
from timing import best_s

from hebbfuse import Tracker, learn, replay, simulate
from hebbfuse.sim.flight_flaws import BADLY_BUILT

COPY_CSV = """
import sys, polars
polars.read_csv(sys.argv[1], comment_prefix="#", infer_schema_length=9999).write_csv(sys.argv[2])
"""
SIMULATE = """
import sys, hebbfuse
from hebbfuse.sim.flight_flaws import BADLY_BUILT
seconds, rate_hz = map(int, sys.argv[1:3])
flight = hebbfuse.simulate("quadrotor", BADLY_BUILT, seconds=seconds, rate_hz=rate_hz, tumble_s=30, seed=73)
hebbfuse.write_log(flight.log, sys.argv[3])
"""


def command(*words: object, repeats: int = 3) -> str:
    """Seconds and peak memory of a Python command line."""
    peaks = []

    def once() -> None:
        process = subprocess.Popen(
            [sys.executable, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {words}")
        peaks.append(usage.ru_maxrss / 1024)

    return f"{best_s(once, repeats):7.2f} s {peaks[-1]:6.0f} MB"


def from_python() -> None:
    log = simulate("quadrotor", BADLY_BUILT, seconds=180, tumble_s=30, seed=71).log
    model = learn(log)
    seconds = best_s(lambda: learn(log), 3)
    print(f"learn(), 3 minutes at 200 Hz: {seconds:.2f} s, {180 / seconds:.0f} times real time")
    for length_s, rate_hz in ((60, 200), (600, 1000)):
        log = simulate("quadrotor", BADLY_BUILT, seconds=length_s, rate_hz=rate_hz, seed=72).log
        assert log.mag is not None
        fresh = np.flatnonzero(np.isfinite(log.mag[:, 0]))
        held = log.mag[fresh[np.searchsorted(fresh, np.arange(len(log)), "right").clip(1) - 1]]
        triads = [np.ascontiguousarray(values) for values in (log.gyro, log.accel, held)]
        ours = len(log) / best_s(lambda: replay(model, log))  # noqa: B023
        theirs = len(log) / best_s(lambda: vqf.VQF(1 / rate_hz).updateBatch(*triads))  # noqa: B023
        print(f"replay(), {len(log):,} rows: {ours / 1e6:.1f} M samples/s, VQF {theirs / 1e6:.1f} M")
    tracker = Tracker(model)
    seconds = best_s(lambda: [tracker.update(log.t_s[i], log.gyro[i], log.accel[i], held[i]) for i in range(1000)], 1)
    print(f"Tracker.update(): {1000 * seconds:.0f} µs a sample")


def from_files(folder: Path, sizes: list[tuple[int, int]]) -> None:
    log, model, out = folder / "log.csv", folder / "model.hfm", folder / "out.csv"
    hebbfuse = ("-m", "hebbfuse")
    print(f"\n{'--help':24}", command(*hebbfuse, "--help"))
    for length_s, rate_hz in sizes:
        subprocess.run([sys.executable, "-c", SIMULATE, str(length_s), str(rate_hz), log], check=True)
        print(f"\n{length_s} s at {rate_hz} Hz, {log.stat().st_size / 1e6:.0f} MB")
        jobs = {
            "learn": (*hebbfuse, "learn", log, "-o", model),
            "replay": (*hebbfuse, "replay", model, log, "-o", out),
            "polars reads and writes": ("-c", COPY_CSV, log, folder / "copy.csv"),
            "smooth": (*hebbfuse, "smooth", model, log, "-o", folder / "smooth.csv"),
            "evaluate": (*hebbfuse, "evaluate", out, folder / "smooth.csv"),
            "inspect LOG": (*hebbfuse, "inspect", log),
            "convert": (*hebbfuse, "convert", log, "-o", folder / "copy.csv"),
            "inspect MODEL -o": (*hebbfuse, "inspect", model, "-o", folder / "page.html"),
        }
        for name, words in jobs.items():
            print(f"{name:24}", command(*words, repeats=2 if length_s < 1000 else 1), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hour", action="store_true", help="also an hour at 1 kHz, which takes some minutes")
    sizes = [(180, 200), (360, 1000)]
    if parser.parse_args().hour:
        sizes.append((3600, 1000))
    with tempfile.TemporaryDirectory() as folder:
        from_files(Path(folder), sizes)
    print()
    from_python()  # last, since a child's peak memory starts from its parent's


if __name__ == "__main__":
    main()
