"""One board, as a Python object."""

import time
from collections.abc import Callable, Generator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from hebbfuse.board import flashing, recorder, telemetry
from hebbfuse.board.connection import Connection, LinkLost, find_port, is_terminal_window, open_port
from hebbfuse.board.info import Info, read_info, time_s
from hebbfuse.board.telemetry import SampleBatch, Telemetry
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.files import PathLike
from hebbfuse.model import Model
from hebbfuse_protocol import wire

if TYPE_CHECKING:
    from hebbfuse.board.pulling import Pulled
    from hebbfuse.board.recording import RecordingProgress
    from hebbfuse.board.selftest import SelfTest

SLOWEST_HZ = 0.01
RATE_WINDOW_S = 0.1
RECONNECT_S = 0.3


class Board:
    """A board that runs hebbfuse. Without a port, the only USB serial device is taken.

    with Board("/dev/ttyACM0") as board:
        board.flash(Model.load("quad.model"))
        for attitude in board.telemetry():
            print(attitude.euler_deg)
    """

    def __init__(self, port: str | None = None, baud: int | None = None) -> None:
        self._asked_port, self._baud = port, baud
        self.port = find_port(port)
        self.connection = Connection(open_port(self.port, baud), baud=baud)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the port. The board runs on."""
        self.connection.close()

    @classmethod
    def after_restart(cls, port: str | None, timeout_s: float, baud: int | None = None) -> Self:
        """Wait for a board to answer. If no port is named, it may come back under any name."""
        deadline = time.monotonic() + timeout_s
        while True:
            time.sleep(RECONNECT_S)
            try:
                if port and is_terminal_window(port):
                    raise LinkLost(f"{port} is no longer the board's port")
                with ExitStack() as cleanup:
                    board = cls(port, baud)
                    cleanup.callback(board.close)
                    board.connection.request(wire.ASK)
                    cleanup.pop_all()
                return board
            except LinkLost:
                if time.monotonic() > deadline:
                    raise

    def reconnect(self, timeout_s: float = float("inf")) -> None:
        """Wait until the board answers again."""
        self.close()
        board = self.after_restart(self._asked_port, timeout_s, self._baud)
        self.port, self.connection = board.port, board.connection

    def info(self) -> Info:
        """Firmware, sensors, active model and free memory."""
        return read_info(self.connection)

    def loop_rate_hz(self) -> float:
        """Samples fused in a second of the board's clock, measured now; 0 if it is fusing none."""
        first = self.connection.request(wire.ASK)
        time.sleep(RATE_WINDOW_S)
        last = self.connection.request(wire.ASK)
        span_s = time_s(last) - time_s(first)
        return ((last["index"] - first["index"]) & wire.COUNT_MASK) / span_s if span_s > 0 else 0.0

    def flash(
        self, model: Model, name: str = "unnamed", progress: flashing.Progress | None = None, frame: str | None = None
    ) -> bool:
        """Upload, activate and verify a model's tables. False if the board already ran them.

        A board with a model or an alignment keeps its earth frame, unless `frame` or `learn` was given another.
        """
        return flashing.flash(self.connection, model, name, progress, frame)

    def rollback(self) -> None:
        """Return to the tables that ran before. A second rollback undoes the first."""
        flashing.rollback(self.connection)

    def telemetry(self, rate_hz: float | None = None, frame: str | None = None) -> Generator[Telemetry, None, None]:
        """Attitudes as they arrive: by default at 50 Hz, or less by radio, or in playback of every sample."""
        info = self.info()
        if rate_hz is None:
            rate_hz = float("inf") if info.playback else self.connection.telemetry_hz
        if not rate_hz >= SLOWEST_HZ:
            raise HebbfuseError(f"the telemetry rate must be at least {SLOWEST_HZ} Hz")
        self._check_sampling(info)
        return telemetry.attitudes(self.connection, round(1e6 / rate_hz), frame or info.frame, info.frame)

    def samples(self) -> Generator[SampleBatch, None, None]:
        """Raw samples at the full rate, in blocks."""
        info = self.info()
        self._check_sampling(info)
        if self._baud:
            self.connection.check_carries(self.loop_rate_hz())
        return telemetry.samples(self.connection, info)

    def record(
        self,
        path: PathLike,
        seconds: float = float("inf"),
        watch: "Callable[[RecordingProgress], object] | None" = None,
    ) -> "RecordingProgress":
        """Write raw samples to a log until time is up, Ctrl-C is pressed or the board goes. All that came is kept."""
        from hebbfuse.board.recording import record

        return record(self.samples(), path, seconds, watch)

    def start_recording(self, seconds: float = float("inf"), at_power_up: bool = False) -> recorder.RecorderState:
        """Have the board record into its own store, from now on or from its next power-up."""
        self._check_sampling(self.info())
        return recorder.start(self.connection, seconds, at_power_up)

    def stop_recording(self) -> recorder.RecorderState:
        """End the board's own recording, and cancel one that waits for a power-up."""
        return recorder.stop(self.connection, disarm=True)

    def recorder_state(self) -> recorder.RecorderState:
        """What the board is recording, and what it holds."""
        return recorder.read_state(self.connection)

    def pull(
        self,
        path: PathLike,
        number: int | None = None,
        keep: bool = False,
        progress: flashing.Progress | None = None,
        overwrite: bool = False,
    ) -> "Pulled":
        """Write the board's newest recording, or that of a number, as a log, and then remove it from the board."""
        from hebbfuse.board.pulling import pull

        return pull(self, path, number, keep, progress, overwrite)

    def selftest(self) -> "SelfTest":
        """Compare the board's arithmetic with this computer's, and time it."""
        from hebbfuse.board.selftest import selftest

        return selftest(self.connection)

    @staticmethod
    def _check_sampling(info: Info) -> None:
        if info.fault and info.playback:
            raise HebbfuseError(f"the log does not suit {info.model or 'the blank model'}: {info.fault}")
        if info.fault:
            raise HebbfuseError(f"the board has no working sensors: {info.fault}. Check the wiring and reset it")
