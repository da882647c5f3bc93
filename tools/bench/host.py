"""Speed on the host, from Python and from the command line: python tools/bench/host.py [--hour]

Inputs are simulated flights with seeds that nothing was tuned on. But for the first runs, each figure is the best of a
few. Wall times need an idle machine; processor times hold on a busy one too.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import vqf
from timing import best_s

import hebbfuse
from hebbfuse import Tracker, learn, read_log, replay, simulate, write_log
from hebbfuse.sim.flight_flaws import BADLY_BUILT
from hebbfuse.toolchain.sources import installed_roots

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


def command(name: str, *words: object, repeats: int, **environment: str) -> tuple[float, float]:
    """Print and give the wall and processor seconds of a Python command line, and print its peak memory."""
    usages = []

    def once() -> None:
        process = subprocess.Popen(
            [sys.executable, *map(str, words)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | environment,
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {words}")
        usages.append(usage)

    wall_s, cpu_s = best_s(once, repeats), min(usage.ru_utime + usage.ru_stime for usage in usages)
    print(f"{name:24} {wall_s:6.2f} s {cpu_s:6.2f} processor s {usages[-1].ru_maxrss / 1024:6.0f} MiB", flush=True)
    return wall_s, cpu_s


def processor_s(job: Callable[[], object], repeats: int = 5) -> float:
    return best_s(job, repeats, time.process_time)


def from_python(folder: Path) -> None:
    log = simulate("quadrotor", BADLY_BUILT, seconds=180, tumble_s=30, seed=71).log
    model = learn(log)
    seconds = best_s(lambda: learn(log), 3)
    print(f"learn(), 3 minutes at 200 Hz: {seconds:.2f} s, {180 / seconds:.0f} times real time")
    attitude, saved, out = replay(model, log), folder / "log.csv", folder / "out.csv"
    calls: dict[str, Callable[[], object]] = {
        "write_log": lambda: write_log(log, saved),
        "read_log": lambda: read_log(saved),
        "from_arrays": lambda: hebbfuse.from_arrays(log.gyro, log.accel, log.mag, t_s=log.t_s, units=log.units),
        "smooth_attitude": lambda: hebbfuse.smooth_attitude(log, model),
        "check": lambda: hebbfuse.check(model, log),
        "write_attitude": lambda: hebbfuse.write_attitude(out, attitude),
        "evaluate": lambda: hebbfuse.evaluate(out, out),
        "Model.save": lambda: model.save(folder / "model.hfm"),
        "Model.load": lambda: hebbfuse.Model.load(folder / "model.hfm"),
        "write_report": lambda: hebbfuse.write_report(model, folder / "page.html"),
        "simulate": lambda: simulate("quadrotor", BADLY_BUILT, seconds=180),
    }
    for name, call in calls.items():
        print(f"{name}(), the same: {best_s(call, 3):.3f} s")
    for length_s, rate_hz in ((60, 200), (600, 1000)):
        log = simulate("quadrotor", BADLY_BUILT, seconds=length_s, rate_hz=rate_hz, seed=72).log
        assert log.mag is not None
        fresh = np.flatnonzero(np.isfinite(log.mag[:, 0]))
        held = log.mag[fresh[np.searchsorted(fresh, np.arange(len(log)), "right").clip(1) - 1]]
        triads = [np.ascontiguousarray(values) for values in (log.gyro, log.accel, held)]
        ours = len(log) / processor_s(lambda: replay(model, log))  # noqa: B023
        theirs = len(log) / processor_s(lambda: vqf.VQF(1 / rate_hz).updateBatch(*triads))  # noqa: B023
        rates = f"{ours / 1e6:.1f} M samples/s, VQF {theirs / 1e6:.1f} M, {ours / theirs:.1f} times as fast"
        print(f"replay(), {len(log):,} rows at {rate_hz} Hz: {rates}")
    samples = list(zip(log.t_s[:5000], log.gyro, log.accel, held, strict=False))

    def follow(tracker: Tracker) -> None:
        for sample in samples:
            tracker.update(*sample)

    plain_us, full_us = (
        1e6 * processor_s(job, 3) / len(samples)
        for job in (
            lambda: follow(Tracker(model)),
            lambda: follow(Tracker(model, nose="x", zero_heading=True, motion=True)),
        )
    )
    print(f"Tracker.update(): {plain_us:.0f} µs a sample; {full_us:.0f} with nose, zero_heading and motion")


def from_files(folder: Path, sizes: list[tuple[int, int]]) -> None:
    log, model, out = folder / "log.csv", folder / "model.hfm", folder / "out.csv"
    ours = ("-m", "hebbfuse")
    command("--help", *ours, "--help", repeats=3)
    for length_s, rate_hz in sizes:
        subprocess.run([sys.executable, "-c", SIMULATE, str(length_s), str(rate_hz), log], check=True)
        print(f"\n{length_s} s at {rate_hz} Hz, {log.stat().st_size / 1e6:.0f} MB")
        repeats = 2 if length_s < 1000 else 1
        command("learn", *ours, "learn", log, "-o", model, repeats=repeats)
        replayed = command("replay", *ours, "replay", model, log, "-o", out, repeats=3 * repeats)
        copied = command("polars reads and writes", "-c", COPY_CSV, log, folder / "copy.csv", repeats=3 * repeats)
        print("{:24} {:6.2f}   {:6.2f}".format("replay over polars", *np.divide(replayed, copied)))
        jobs = {
            "replay to MCAP": ("replay", model, log, "-o", folder / "out.mcap"),
            "smooth": ("smooth", model, log, "-o", folder / "smooth.csv"),
            "evaluate": ("evaluate", out, folder / "smooth.csv"),
            "check": ("check", model, log),
            "inspect LOG": ("inspect", log),
            "convert": ("convert", log, "-o", folder / "copy.csv"),
            "inspect MODEL -o": ("inspect", model, "-o", folder / "page.html"),
        }
        for name, words in jobs.items():
            command(name, *ours, *words, repeats=repeats)


def first_runs(folder: Path) -> None:
    """Each command with empty caches, as after a fresh install."""
    log, model, ours = folder / "log.csv", folder / "model.hfm", ("-m", "hebbfuse")
    subprocess.run([sys.executable, "-c", SIMULATE, "180", "200", log], check=True)
    for words in (
        ("learn", log, "-o", model),
        ("replay", model, log, "-o", folder / "out.csv"),
        ("demo", "-o", folder / "demo"),
    ):
        cache = tempfile.mkdtemp(dir=folder)
        command(f"first {words[0]}", *ours, *words, repeats=1, NUMBA_CACHE_DIR=cache, XDG_CACHE_HOME=cache)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hour", action="store_true", help="also an hour at 1 kHz, which takes some minutes")
    sizes = [(180, 200), (360, 1000)]
    if parser.parse_args().hour:
        sizes.append((3600, 1000))
    for package in (Path(hebbfuse.__file__).parent, *installed_roots()):
        compileall.compile_dir(package, quiet=1)  # as pip does, and has done for the peers
    with tempfile.TemporaryDirectory() as folder:
        first_runs(Path(folder))
        from_files(Path(folder), sizes)
        print()
        from_python(Path(folder))  # last, since a child's peak memory starts from its parent's


if __name__ == "__main__":
    main()
