"""A model's tables in physical units, and where the kernel is reading each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from hebbfuse.core.arrays import Words
from hebbfuse.learning.channels import AXIS_NAMES, CHANNEL_NAMES, DEGREE
from hebbfuse.model import Model
from hebbfuse.model.image import read_table
from hebbfuse_protocol import layout, output, record

CORRECTION_DEG_S = math.radians(layout.CORRECTION_UNIT)
INVERTING_ROUNDS = 3  # a gyro curve's slope is a few hundredths


@dataclass(frozen=True)
class Socket:
    """What a table gives, in `unit`, of which one is `counts`. The kernel uses its mean, its spread or both."""

    title: str
    unit: str
    counts: float
    mean: bool = True
    spread: bool = True
    of_compass: bool = False


def _three(first: int, socket: Socket, axes: Sequence[str] = "xyz") -> dict[int, Socket]:
    return {first + index: replace(socket, title=socket.title.format(axis)) for index, axis in enumerate(axes)}


SOCKETS = {
    **_three(layout.VELOCITY, Socket("{} velocity", "m/s", layout.VELOCITY_UNIT), AXIS_NAMES),
    **_three(layout.COMPASS_OFFSET, Socket("motors' field {}", "µT", layout.OFFSET_UNIT, of_compass=True)),
    layout.ROLL: Socket("roll correction", "°", DEGREE),
    layout.PITCH: Socket("pitch correction", "°", DEGREE),
    layout.HEADING: Socket("compass deviation", "°", DEGREE, of_compass=True),
    **_three(layout.GYRO_THERMAL, Socket("gyro bias {}", "°/s", CORRECTION_DEG_S, spread=False)),
    **_three(layout.ACCEL_THERMAL, Socket("accel. bias {}", "m/s²", layout.FORCE_UNIT, spread=False)),
    **_three(layout.GYRO_CURVE, Socket("gyro curve {}", "°/s", CORRECTION_DEG_S, spread=False)),
    layout.NEAR_TRUST: Socket("“stays near” SD", "m/s", layout.VELOCITY_UNIT, mean=False),
    layout.GYRO_TRUST: Socket("gyro SD", "°", math.radians(layout.TILT_SPREAD), mean=False),
    layout.MAG_TRUST: Socket("compass SD", "µT", layout.FIELD_SPREAD, mean=False, of_compass=True),
    layout.FIELD_TRUST: Socket("north SD", "°", DEGREE, mean=False, of_compass=True),
}


class ShownTable:
    """One of a model's tables."""

    def __init__(self, model: Model, socket: int) -> None:
        self._socket, self._table = SOCKETS[socket], read_table(model.image, socket)
        self._curve_axis = socket - layout.GYRO_CURVE if socket >= layout.GYRO_CURVE else None
        self._input, self._input_counts = self._name_input(model)

    def _name_input(self, model: Model) -> tuple[str, float]:
        source, throttle = self._table.source, model.quantiser.throttle
        if self._curve_axis is not None:
            return "rate (°/s)", math.radians(layout.CURVE_RATE_UNIT)
        if source == layout.SPEED_CHANNEL:
            return "speed (m/s)", record.SPEED_UNIT
        if source == layout.THROTTLE_CHANNEL and throttle.columns:
            return "motors" if throttle.columns[1:] else throttle.columns[0], throttle.gain
        return CHANNEL_NAMES[source]

    def describe(self) -> dict[str, Any]:
        """The curve through the knots, the band about it, and the value that holds while the input is unknown."""
        socket, table = self._socket, self._table
        return {
            "title": socket.title,
            "unit": socket.unit,
            "input": self._input,
            "inputs": (table.inputs / self._input_counts).tolist(),
            "curve": ((table.mean if socket.mean else table.spread) / socket.counts).tolist(),
            "band": (table.spread * (socket.mean and socket.spread) / socket.counts).tolist(),
            "fallback": table.fallback[0 if socket.mean else 1] / socket.counts,
        }

    def readings(self, words: Words) -> list[float | str | None]:
        """For each row of output words: the input, None while it is unknown, or why there is no place to show."""
        reasons = {output.STARTING: "starting"}
        if self._socket.of_compass:
            reasons[output.NO_COMPASS] = "no compass"
        if self._curve_axis is None:
            counts = words[:, output.CHANNEL + self._table.source].astype(float)
        else:
            reasons[output.GYRO_DEAD] = "input not known"  # the reported rate is then inferred
            counts = corrected = words[:, output.CURVE_RATE + self._curve_axis].astype(float)
            for _ in range(INVERTING_ROUNDS):  # the curve was read before it corrected the rate
                counts = corrected - self._table.decode(counts)[0] * layout.CURVE_RATE_UNIT / layout.CORRECTION_UNIT
        readings = (counts / self._input_counts).round(6).astype(object)
        readings[counts == layout.UNKNOWN] = None
        for flag, reason in reasons.items():
            readings[words[:, output.STATUS] & flag != 0] = reason
        return readings.tolist()


def shown_tables(model: Model) -> list[ShownTable]:
    """Those that the kernel reads."""

    def is_read(socket: int) -> bool:
        filled = model.image[layout.TABLES + socket * layout.TABLE_WORDS + layout.SCALE]
        return bool(filled and (socket < layout.GYRO_CURVE or model.image[layout.HAS_CURVES]))

    return [ShownTable(model, socket) for socket in SOCKETS if is_read(socket)]
