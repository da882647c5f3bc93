"""SLAM's accuracy and speed: python tools/bench/slam.py [DATA], where DATA holds slam/kitti00 and slam/lecture_hall."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hebbfuse.slam import Odometry, build_map, experiments
from hebbfuse.slam.metrics import score
from hebbfuse.slam.streets import Drive, simulate_drive

# Measured once on kitti00, untuned, and not rerun here.
PEERS = "OpenRatSLAM 45.3 m at 2.3 ms a frame, of which pose cells 1150 µs; ratslam-python 23.6 m at 142 ms a frame"


def best_wall_s(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def compare_filters(run: experiments.Run) -> None:
    for filter in ("cuf", "posecells", "none"):
        print(f"{run.name}, {filter}: {run.score(filter)}")
    cuf_us, cells_us = run.step_us()
    print(f"{run.name}, one step: cuf {cuf_us:.1f} µs, pose cells {cells_us:.0f} µs, ratio {cells_us / cuf_us:.0f}")


def time_video(folder: Path, frames: int) -> None:
    print(
        f"kitti00, Python, decoding included: {frames / best_wall_s(partial(experiments.kitti, folder)):.0f} frames/s"
    )
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "hebbfuse", "slam", str(folder / "frames.mp4"), "-o", f"{scratch}/path.csv"]
        command += ["--fov", str(experiments.KITTI_FOV_DEG)]
        for options in ([], ["--no-picture"]):
            wall_s = best_wall_s(partial(subprocess.run, command + options, check=True, capture_output=True))
            print(f"kitti00, {' '.join(['whole command', *options])}: {wall_s:.2f} s, {frames / wall_s:.0f} frames/s")
    print(f"kitti00, peers: {PEERS}")


def time_a_frame_us(drive: Drive, share: float) -> float:
    """Filter and graph together, for a map of the first part of the drive."""
    frames = round(share * len(drive.odometry.t_s))
    odometry = Odometry(drive.odometry.t_s[:frames], drive.odometry.poses[:frames])
    return 1e6 * experiments.best_time_s(partial(build_map, odometry, drive.matches.until(odometry.t_s[-1]))) / frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path(__file__).resolve().parents[3] / "shared" / "data")
    folder = parser.parse_args().data / "slam"
    if folder.is_dir():
        kitti = experiments.kitti(folder / "kitti00")
        compare_filters(kitti)
        time_video(folder / "kitti00", len(kitti.result.t_s))
        compare_filters(experiments.lecture_hall(folder / "lecture_hall"))
    else:
        print(f"{folder} is not there, so only the simulated drives run")
    for seed in range(3):
        drive = simulate_drive(seed=seed)
        result = build_map(drive.odometry, drive.matches)
        early_us, late_us = time_a_frame_us(drive, 0.1), time_a_frame_us(drive, 1)
        print(
            f"simulated 66 km, seed {seed}: {score(result, drive.truth)}, {drive.closed_share(result):.1%} of "
            f"{len(drive.revisits)} revisits closed; a frame takes {early_us:.1f} µs at a tenth of the way and "
            f"{late_us:.1f} µs at the end, ratio {late_us / early_us:.2f}"
        )


if __name__ == "__main__":
    main()
