"""The whole job on a virtual board: record, learn, flash, and fly again."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hebbfuse.board import Board
from hebbfuse.core import rotations
from hebbfuse.core.accuracy import error_angles, errors
from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.frames import euler_deg
from hebbfuse.io.files import PathLike, atomic_path
from hebbfuse.learning import learn
from hebbfuse.logs import read_log
from hebbfuse.model.description import outcome
from hebbfuse.sim.flight import Flight, simulate
from hebbfuse.sim.flight_flaws import BADLY_BUILT
from hebbfuse.sim.scene import FLIGHT_RATE_HZ, Chips
from hebbfuse.sim.virtual import VirtualBoard
from hebbfuse_protocol.output import STARTING

LEARNING_S = 70.0
TUMBLE_S = 25.0
TRIAL_S = 40.0
TELEMETRY_HZ = 25.0
SPARE_S = 0.5  # the board starts a little way into a flight, which then repeats
LOOK_S = 0.2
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
    first = simulate(flaws=BADLY_BUILT, seconds=LEARNING_S, tumble_s=TUMBLE_S, seed=2 * seed, rate_hz=FLIGHT_RATE_HZ)
    second = simulate(flaws=BADLY_BUILT, seconds=TRIAL_S, seed=2 * seed + 1, rate_hz=FLIGHT_RATE_HZ)
    tell("A simulated quadrotor: its compass is mounted askew, beside iron and the motors' wires.")
    with TemporaryDirectory() as flash:
        with _board(first, flash) as board:
            tell(
                f"1. Recording {LEARNING_S:.0f} s on the board from {board.info().sensors}: turned by hand, then flown"
            )
            board.start_recording(LEARNING_S - SPARE_S)
            while "recording" in board.info().flags:
                time.sleep(LOOK_S)
            tell(f"   Pulled {board.pull(folder / 'flight.csv', overwrite=True).samples}")
        tell("2. Learning from that recording, with no ground truth and no settings")
        model = learn([read_log(folder / "flight.csv")])
        model.save(folder / "quadrotor.model")
        for line in outcome(model):
            tell(f"   {line}".rstrip())
        with _board(second, flash) as board:
            tell(f"3. Flying a different {TRIAL_S:.0f} s on the blank model, then flashing")
            before = _fly(board, second)
            board.flash(model, "quadrotor.model")
        with _board(second, flash) as board:
            tell(f"4. Restarting the board, and flying the same again on {board.info().model}")
            after = _fly(board, second)
    result = DemoResult(before, after, folder / "demo.png")
    _plot(result)
    return result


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


def _plot(result: DemoResult) -> None:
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
    with atomic_path(result.plot) as scratch:
        figure.savefig(scratch, dpi=110)
