"""Writing a board's raw samples to a log as they arrive."""

import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from hebbfuse.board.connection import LinkLost
from hebbfuse.board.telemetry import SampleBatch
from hebbfuse.calibration.coverage import Coverage, measure
from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log
from hebbfuse.io.files import PathLike
from hebbfuse.logs import LogWriter

WRITE_EVERY_S = 0.2
GAP_STEPS = 1.6  # a step this many times the usual one has missed a sample
MOTION_EVERY = 4  # coverage needs only some of the samples


@dataclass
class RecordingProgress:
    """What has been recorded so far.

    Attributes:
        gaps: places where samples are missing, whether the board missed them or they were lost on the way.
        lost: samples that the board had, and that did not arrive.
        clipped: samples with the gyro or accelerometer at full scale.
        broken_by: what went wrong with the link, if that ended the recording.
    """

    sensors: str = ""
    rows: int = 0
    seconds: float = 0.0
    compass_rows: int = 0
    gaps: int = 0
    lost: int = 0
    clipped: int = 0
    broken_by: str = ""
    _first_s: float = 0.0
    _motion: list[Floats] = field(default_factory=list, repr=False)

    @property
    def rate_hz(self) -> float:
        """The board's true rate."""
        return (self.rows + self.lost - 1) / self.seconds if self.seconds else 0.0

    def coverage(self) -> Coverage:
        """Which movements are there and which are missing. Another thread may ask during the recording."""
        motion = np.concatenate([np.empty((0, 7)), *self._motion])
        return measure(motion[:, 0], motion[:, 1:4], motion[:, 4:])

    def __str__(self) -> str:
        compass = f"compass {self.compass_rows / self.seconds:.0f} Hz" if self.compass_rows and self.seconds else ""
        return (
            f"{self.rows} samples in {self.seconds:.1f} s at {self.rate_hz:.1f} Hz, {compass or 'no compass'}; "
            f"{self.gaps} gaps, {self.lost} lost on the link, {self.clipped} clipped"
        )

    def add(self, samples: SampleBatch) -> None:
        """Count a further block."""
        log = samples.log
        if not self.rows:
            self.sensors, self._first_s = log.sensors, log.t_s[0]
        steps_s = np.diff(log.t_s - self._first_s, prepend=self.seconds)
        motion = np.c_[log.t_s, log.gyro * (log.units.gyro_rad_s or 1.0), log.accel]
        self._motion.append(motion[-self.rows % MOTION_EVERY :: MOTION_EVERY].copy())
        self.rows += len(log)
        self.seconds = float(log.t_s[-1] - self._first_s)
        self.compass_rows += 0 if log.mag is None else int(np.isfinite(log.mag[:, 0]).sum())
        self.lost += samples.lost
        self.clipped += samples.clipped
        self.gaps += int((steps_s * self.rate_hz > GAP_STEPS).sum())


def record(
    blocks: Generator[SampleBatch, None, None],
    path: PathLike,
    seconds: float = float("inf"),
    watch: Callable[[RecordingProgress], object] | None = None,
) -> RecordingProgress:
    """Write blocks until `seconds` of the board's time have passed, a signal comes or the link breaks."""
    if not seconds > 0:
        raise HebbfuseError("the length of a recording must be more than 0 seconds")
    recording = RecordingProgress()
    with _stop_requests() as stop, closing(blocks), LogWriter(path) as writer:
        try:
            for samples in _gathered(blocks, seconds, stop):
                writer.append(samples.log)
                recording.add(samples)
                if watch:
                    watch(recording)
        except LinkLost as error:
            if not recording.rows:
                raise
            recording.broken_by = str(error)
    return recording


def _gathered(blocks: Iterator[SampleBatch], seconds: float, stop: threading.Event) -> Iterator[SampleBatch]:
    """Join the small blocks that arrive into a few a second. The last comes out even if the link breaks."""
    waiting: list[SampleBatch] = []
    end_s, due = None, time.monotonic() + WRITE_EVERY_S
    failure = None
    try:
        for samples in blocks:
            waiting.append(samples)
            end_s = samples.log.t_s[0] + seconds if end_s is None else end_s
            if stop.is_set() or samples.log.t_s[-1] >= end_s:
                break
            if time.monotonic() > due:
                yield _joined(waiting)
                waiting, due = [], time.monotonic() + WRITE_EVERY_S
    except LinkLost as error:
        failure = error
    if waiting:
        yield _joined(waiting)
    if failure:
        raise failure


def _joined(blocks: list[SampleBatch]) -> SampleBatch:
    logs: list[Log] = [block.log for block in blocks]
    arrays = {name: np.concatenate([getattr(log, name) for log in logs]) for name in ("t_s", "gyro", "accel", "mag")}
    extras = {name: np.concatenate([log.extras[name] for log in logs]) for name in logs[0].extras}
    log = replace(logs[0], extras=extras, **arrays)  # type: ignore[arg-type]
    return SampleBatch(log, sum(block.lost for block in blocks))


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C and termination into a request, so that neither lands in the middle of a write."""
    stop = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
