"""The terminal dashboard of `hebbfuse monitor`."""

from collections import deque

import numpy as np
from rich.console import Group, RenderableType
from rich.layout import Layout
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from hebbfuse.board.flags import HARMLESS, SHOWN_AS_MOTION
from hebbfuse.board.info import Info
from hebbfuse.board.instruments import Compass, Horizon, Plot
from hebbfuse.board.telemetry import Telemetry
from hebbfuse.board.watching import source_of
from hebbfuse.core.claims import CLAIM_NAMES
from hebbfuse.io.console import printable

PLOT_EVERY_S = 0.1
PLOT_POINTS = 600
RATE_POINTS = 20
ANGLES = {"roll": "bright_red", "pitch": "bright_green", "yaw": "bright_cyan"}
BAR_CELLS = 12
CUES_CELLS = 28  # for the widest angles


class Dashboard:
    """Takes telemetry in one thread, and may be drawn by rich from another."""

    def __init__(self, info: Info) -> None:
        self.info = info
        self.trouble = ""
        self.latest: Telemetry | None = None
        self._history: deque[Telemetry] = deque(maxlen=PLOT_POINTS)

    def add(self, attitude: Telemetry) -> None:
        """Show a further attitude."""
        if self.latest and attitude.t_s < self.latest.t_s:
            self._history.clear()
        if not self._history or attitude.t_s - self._history[-1].t_s >= PLOT_EVERY_S:
            self._history.append(attitude)
        self.latest, self.trouble = attitude, ""

    def __rich__(self) -> RenderableType:
        now, history = self.latest, list(self._history)
        if now is None or not history:
            return Text(printable(self.trouble) or "waiting for the board")
        bank_deg, climb_deg, heading_deg = pilot_angles(now)
        instruments, plots, root = Layout(ratio=2), Layout(ratio=3), Layout()
        instruments.split_column(
            Layout(Panel(Horizon(bank_deg, climb_deg), title="horizon", padding=0)),
            Layout(Panel(Compass(heading_deg), title="compass", padding=0), size=5),
        )
        plots.split_column(*(Layout(_plot(history, now, axis)) for axis in range(3)))
        upper, lower = Layout(), Layout(size=6)
        upper.split_row(instruments, plots)
        lower.split_row(
            Layout(Panel(_cues(now), title=f"angles ({now.frame.upper()})"), minimum_size=CUES_CELLS),
            Layout(Panel(_hypotheses(now), title="candidate headings")),
            Layout(Panel(self._state(now, history[-RATE_POINTS:]), title="board")),
        )
        root.split_column(Layout(self._title(), size=1), upper, Layout(_motion(now), size=1), lower)
        return root

    def _title(self) -> Text:
        if self.trouble:
            return Text(printable(f"reconnecting: {self.trouble}"), "bold white on red", no_wrap=True)
        about = f"model: {self.info.model or 'blank'} · {source_of(self.info)}"
        return Text.assemble(("hebbfuse ", "bold"), printable(about), no_wrap=True)

    def _state(self, now: Telemetry, recent: list[Telemetry]) -> Group:
        span_s = now.t_s - recent[0].t_s
        rate = f"{(now.index - recent[0].index) / span_s:.1f}" if span_s > 0 else "?"
        names = [flag for flag in now.flags if flag not in SHOWN_AS_MOTION]
        flags = Text(" ").join(Text(flag, "green" if flag in HARMLESS else "bold red") for flag in names)
        return Group(
            Text(f"{rate} Hz  t {now.t_s:.1f} s", no_wrap=True),
            Text(f"lost frames {now.lost}", "red" if now.lost else ""),
            flags or Text("no flags", "green"),
        )


def pilot_angles(attitude: Telemetry) -> tuple[float, float, float]:
    """Bank to the right, climb and heading from north, with the body's x as the nose."""
    roll, pitch, yaw = attitude.euler_deg
    if attitude.frame == "ned":
        return roll, pitch, yaw % 360
    return roll, -pitch, ((90 if attitude.frame == "enu" else 0) - yaw) % 360


def claimed_deg(attitude: Telemetry, axis: int) -> float:
    """What a cue says of roll, pitch or yaw. The kernel measures pitch about the body's y, and yaw about up."""
    sign = (1, 1 if abs(attitude.euler_deg[0]) < 90 else -1, -1 if attitude.frame == "ned" else 1)[axis]
    return attitude.euler_deg[axis] + sign * attitude.cue_deg[axis]


def _plot(history: list[Telemetry], now: Telemetry, axis: int) -> Panel:
    name, colour = list(ANGLES.items())[axis]
    fused, cue = [each.euler_deg[axis] for each in history], [claimed_deg(each, axis) for each in history]
    unwrapped = np.unwrap(fused, period=360)
    turns = unwrapped - fused - (unwrapped[-1] - fused[-1])  # the newest value stays as the title gives it
    title = Text.assemble((f"{name} {now.euler_deg[axis]:+.1f}°", colour), (" and raw", "grey50"))
    return Panel(Plot(fused + turns, cue + turns, colour), title=title, padding=0)


def _cues(now: Telemetry) -> Table:
    table = Table("", "fused", "raw", "±", box=None, padding=(0, 0, 0, 1), pad_edge=False, expand=True)
    for column in table.columns[1:]:
        column.justify = "right"
    for axis, (name, colour) in enumerate(ANGLES.items()):
        sd_deg = now.heading_sd_deg if name == "yaw" else now.tilt_sd_deg
        doubt = f"{sd_deg:.1f}" if sd_deg < 10 else f"{sd_deg:.0f}"
        table.add_row(Text(name, colour), f"{now.euler_deg[axis]:.1f}", f"{claimed_deg(now, axis):.1f}", doubt)
    return table


def _motion(now: Telemetry) -> Text:
    weights = " · ".join(f"{name} {weight:4.0%}" for name, weight in zip(CLAIM_NAMES, now.motion_weights, strict=True))
    return Text.assemble(" motion: ", (f"{now.motion:13}", "bold"), (weights, "grey50"), no_wrap=True, overflow="crop")


def _hypotheses(now: Telemetry) -> Text:
    lines = [
        f"{offset_deg:+6.1f}° {weight:4.0%} " + "█" * round(weight * BAR_CELLS) for offset_deg, weight in now.hypotheses
    ]
    return Text("\n".join(["heading weight", *lines]), no_wrap=True, overflow="crop")
