"""The dashboard's instruments, as rich renderables that fill the space they are given."""

import math
from dataclasses import dataclass

import numpy as np
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from hebbfuse.core.arrays import Floats

SKY, GROUND = "dodger_blue2", "orange4"
VIEW_DEG = 90.0  # from the horizon instrument's top to its bottom
TAPE_DEG_A_CELL = 5
POINTS = {0: "N", 45: "NE", 90: "E", 135: "SE", 180: "S", 225: "SW", 270: "W", 315: "NW"}
BRAILLE = 0x2800
BRAILLE_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])


@dataclass(frozen=True)
class Horizon:
    """Sky and ground as the nose sees them. Bank is positive to the right, and climb upward."""

    bank_deg: float
    climb_deg: float

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width, height = options.max_width, options.height or 9
        down, right = np.ogrid[0.5 - height : height, (1 - width) / 2 : width / 2]  # two square pixels a cell
        bank = math.radians(self.bank_deg)
        ground = right * math.sin(bank) + down * math.cos(bank) > self.climb_deg / VIEW_DEG * 2 * height
        wings = "━━━━ ● ━━━━".center(width)
        for row in range(height):
            line = Text(no_wrap=True)
            for column in range(width):
                upper, lower = (GROUND if ground[2 * row + half, column] else SKY for half in (0, 1))
                if row == height // 2 and wings[column] != " ":
                    line.append(wings[column], f"bold yellow1 on {upper}")
                else:
                    line.append("▀" if upper != lower else "░" if lower == GROUND else " ", f"{upper} on {lower}")
            yield line


@dataclass(frozen=True)
class Compass:
    """A heading tape, in degrees clockwise from north."""

    heading_deg: float

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = options.max_width
        first = round(self.heading_deg / TAPE_DEG_A_CELL) - width // 2
        degrees = [(first + column) * TAPE_DEG_A_CELL % 360 for column in range(width)]
        names = [" "] * (width + 1)
        for column, angle in enumerate(degrees):
            if name := POINTS.get(angle):
                names[column : column + len(name)] = name
        yield Text("".join(names[:width]), "bold")
        yield Text("".join("┴" if angle % 15 == 0 else "─" for angle in degrees))
        yield Text(" " * (width // 2) + f"▲ {round(self.heading_deg) % 360:03d}°", "bold yellow1", no_wrap=True)


@dataclass(frozen=True)
class Plot:
    """Recent values of an angle, and dimly those of its cue, in braille dots. The newest is at the right."""

    fused_deg: Floats
    cue_deg: Floats
    colour: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width, height = max(1, options.max_width - 6), options.height or 3
        values = np.array([self.cue_deg, self.fused_deg])[:, -2 * width :]
        low, high = 5 * math.floor(values.min() / 5 - 0.1), 5 * math.ceil(values.max() / 5 + 0.1)
        dots = np.rint((high - values) / (high - low) * (4 * height - 1)).astype(int)
        columns = np.arange(2 * width)[-values.shape[1] :]
        cells = np.zeros((2, height, width), int)
        for layer, rows in zip(cells, dots, strict=True):
            np.bitwise_or.at(layer, (rows // 4, columns // 2), BRAILLE_DOTS[rows % 4, columns % 2])
        for row in range(height):
            scale = {height - 1: f"{low}°", 0: f"{high}°"}.get(row, "")
            line = Text.assemble((f"{scale:>5} ", "dim"), no_wrap=True)
            for cue, fused in cells[:, row].T:
                line.append(chr(BRAILLE + (fused or cue)) if fused or cue else " ", self.colour if fused else "grey50")
            yield line
