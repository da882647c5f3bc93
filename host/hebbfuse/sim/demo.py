"""The whole job on a virtual board: record, learn, flash, and fly again."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hebbfuse.board import Board
from hebbfuse.board.recording import RecordingProgress
from hebbfuse.core import rotations
from hebbfuse.core.accuracy import error_angles, errors
from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.frames import euler_deg
from hebbfuse.io.files import PathLike, atomic_path, check_output
from hebbfuse.learning import learn
from hebbfuse.logs import read_log
from hebbfuse.logs.formats.recording import ENDINGS
from hebbfuse.model.description import outcome
from hebbfuse.sim.flight import Flight, simulate
from hebbfuse.sim.flight_flaws import BADLY_BUILT
from hebbfuse.sim.scene import FLIGHT_RATE_HZ, Chips
from hebbfuse.sim.virtual import VirtualBoard
from hebbfuse_protocol.output import STARTING
from hebbfuse_protocol.pages import TIME_UP

LEARNING_S = 70.0
TUMBLE_S = 25.0
TRIAL_S = 40.0
TELEMETRY_HZ = 25.0
SPARE_S = 0.5  # the board starts a little way into a flight, which then repeats
LOOK_S = 0.2
LOG, MODEL, PLOT = "flight.csv", "quadrotor.model", "demo.png"
COLOURS = {"before learning": "#d55e00", "after learning": "#0072b2"}


@dataclass(frozen=True)
class Trial:
    """A flight as the board saw it and as it was. Quaternions are (n, 4), to east-north-up."""

    t_s: Floats
    estimate: Floats
    truth: Floats

    @property
    def errors_deg(self) -> Floats:
        """(n, 2) tilt and heading error."""
        return np.degrees(np.abs(error_angles(self.estimate, self.truth)[:, :2]))

    @property
    def rms_deg(self) -> tuple[float, float, float]:
        """Tilt, heading and total error from when the estimator has started, with nothing aligned."""
        score = errors(self.estimate, self.truth)
        return score.inclination_deg, score.heading_deg, score.total_deg


@dataclass(frozen=True)
class DemoResult:
    """The second flight on the blank model and on the learned one."""

    before: Trial
    after: Trial
    plot: Path


def run_demo(folder: PathLike, seed: int = 0, tell: Callable[[str], object] = lambda _text: None) -> DemoResult:
    """Leave flight.csv, quadrotor.model and demo.png in a folder. Learning sees only what the board recorded."""
    if seed < 0:
        raise HebbfuseError("the seed must not be negative")
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    _check_folder(folder)
    first = simulate(flaws=BADLY_BUILT, seconds=LEARNING_S, tumble_s=TUMBLE_S, seed=2 * seed, rate_hz=FLIGHT_RATE_HZ)
    second = simulate(flaws=BADLY_BUILT, seconds=TRIAL_S, seed=2 * seed + 1, rate_hz=FLIGHT_RATE_HZ)
    tell("A simulated quadrotor: its compass is mounted askew, beside iron and the motors' wires.")
    with TemporaryDirectory() as flash, TemporaryDirectory() as work:
        with _board(first, flash) as board:
            tell(
                f"1. Recording {LEARNING_S:.0f} s on the board from {board.info().sensors}: turned by hand, then flown"
            )
            tell(f"   Pulled {_record(board, Path(work, LOG))}")
        tell("2. Learning from that recording, with no ground truth and no settings")
        model = learn([read_log(Path(work, LOG))])
        model.save(Path(work, MODEL))
        for line in outcome(model):
            tell(f"   {line}".rstrip())
        with _board(second, flash) as board:
            tell(f"3. Flying a different {TRIAL_S:.0f} s on the blank model, then flashing")
            before = _fly(board, second)
            board.flash(model, MODEL)
        with _board(second, flash) as board:
            tell(f"4. Restarting the board, and flying the same again on {board.info().model}")
            after = _fly(board, second)
        result = DemoResult(before, after, folder / PLOT)
        _plot(result, Path(work, PLOT))
        for name in (LOG, MODEL, PLOT):
            with atomic_path(folder / name) as scratch:
                shutil.copyfile(Path(work, name), scratch)
    return result


def _check_folder(folder: Path) -> None:
    """The plot is written last, so a log or a model that is newer, or has no plot beside it, is the user's own."""
    plot = folder / PLOT
    check_output(plot)
    for path in (folder / LOG, folder / MODEL):
        check_output(path)
        if path.is_file() and not (plot.is_file() and path.stat().st_mtime <= plot.stat().st_mtime):
            raise HebbfuseError(
                f"{path} is not from an earlier demo and would be lost; move it, or choose another folder with -o"
            )


def _record(board: Board, path: Path) -> RecordingProgress:
    board.start_recording(LEARNING_S - SPARE_S)
    while "recording" in board.info().flags:
        time.sleep(LOOK_S)
    pulled = board.pull(path)
    if pulled.ending != ENDINGS[TIME_UP]:
        raise HebbfuseError(f"the recording ended early, since {pulled.ending}; run the demo again")
    return pulled.samples


@contextmanager
def _board(flight: Flight, flash: str) -> Iterator[Board]:
    with VirtualBoard(Chips(flight, lockstep=True), flash) as virtual, Board(virtual.port) as board:
        yield board


def _fly(board: Board, flight: Flight) -> Trial:
    with closing(board.telemetry(TELEMETRY_HZ, "enu")) as stream:
        flown = takewhile(lambda attitude: attitude.t_s < flight.log.t_s[-1], stream)
        attitudes = list(dropwhile(lambda attitude: attitude.status & STARTING, flown))
    t_s = np.array([attitude.t_s for attitude in attitudes])
    truth = rotations.interpolate(t_s, flight.log.t_s, flight.attitude)
    return Trial(t_s, np.array([attitude.quaternion for attitude in attitudes]), truth)


def _plot(result: DemoResult, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 6.5), layout="constrained")
    axes = figure.subplot_mosaic("rT;rT;pT;pH;yH;yH", sharex=True)
    truth_deg = np.unwrap(euler_deg(result.after.truth), period=360, axis=0)
    for index, name in enumerate(("roll", "pitch", "yaw")):
        axes[name[0]].plot(result.after.t_s, truth_deg[:, index], color="0.75", linewidth=4, label="truth")
        axes[name[0]].set_ylabel(f"{name} (°)")
    for (title, colour), trial in zip(COLOURS.items(), (result.before, result.after), strict=True):
        angles_deg = np.unwrap(euler_deg(trial.estimate), period=360, axis=0)
        angles_deg -= 360 * np.round((angles_deg.mean(axis=0) - truth_deg.mean(axis=0)) / 360)
        for index, key in enumerate("rpy"):
            axes[key].plot(trial.t_s, angles_deg[:, index], color=colour, linewidth=1.2, label=title)
        for index, name in enumerate(("Tilt", "Heading")):
            label = f"{title}: {trial.rms_deg[index]:.2f}° RMS"
            axes[name[0]].plot(trial.t_s, trial.errors_deg[:, index], color=colour, linewidth=1.2, label=label)
            axes[name[0]].set_ylabel(f"{name.lower()} error (°)")
    for key in "rTH":
        axes[key].legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    for key in "yH":
        axes[key].set_xlabel("time (s)")
    figure.suptitle("A flight that was not learned from, as the virtual board streamed it")
    figure.savefig(path, dpi=110)
