"""The relations that correct a sensor: roll, pitch, heading and compass offset.

Each pairs a channel with what the smoother says the sensor should have read.
"""

from collections.abc import Sequence

import numpy as np

from hebbfuse.calibration import Calibration
from hebbfuse.calibration.steadiness import SHOWN_NATS, nats_gained
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats, Words
from hebbfuse.learning.channels import DEGREE
from hebbfuse.learning.cycles import SmoothedFlight, channel, pooled
from hebbfuse.learning.fitting import Learned, Pairs
from hebbfuse.model.image import read_triad
from hebbfuse_protocol import layout
from hebbfuse_protocol.output import ANGLE_ONE

QUIET_M_S2 = 0.2  # accelerations below this do not spoil the accelerometer's cues
LOUDEST_M_S2 = 0.6  # and above this they are no evidence at all


def stretches(flights: Sequence[SmoothedFlight]) -> Floats:
    return pooled(flights, lambda flight: flight.stretch)


def up_in_body(flights: Sequence[SmoothedFlight]) -> Floats:
    return pooled(flights, SmoothedFlight.up)


def _shows_gravity(flight: SmoothedFlight) -> Floats:
    """How well each cycle's force stands for gravity alone.

    A vehicle leans in order to accelerate, so however gently it moves, its force errs the same way at the same angle.
    Only a rest is free of that, and the calm moments of a body that is turned every way by hand.
    """
    smoothed = flight.smoothed
    activity = flight.channels[:, layout.ACTIVITY] / layout.FORCE_UNIT
    rotation = flight.channels[:, layout.ROTATION] / layout.ROTATION_UNIT
    calm = (activity < LOUDEST_M_S2) / (1 + (activity / QUIET_M_S2) ** 2 + rotation**4) ** 2
    driven = smoothed.travelling | smoothed.by_row(smoothed.steps.powered)
    by_hand = smoothed.steps.tilts_widely(~smoothed.steps.powered) & (flight.mean(driven) == 0)
    return calm * (by_hand | (flight.mean(smoothed.rest) == 1))


def flying(flights: Sequence[SmoothedFlight]) -> Floats:
    return pooled(flights, lambda flight: flight.mean(flight.smoothed.flying)).round()


def _wrapped(degrees: Floats) -> Floats:
    return (degrees + 180) % 360 - 180


def tilt_pairs(flights: Sequence[SmoothedFlight], index: int) -> Pairs:
    """Roll (0) or pitch (1): the gyro's angle, less the arctangent of the accelerometer's ratio cue."""
    up, cue = up_in_body(flights), channel(flights, layout.ROLL_CUE + index)
    across, along = up[:, 1 - index], up[:, 2]
    angle = np.degrees(np.arctan2(across, along))  # as the input too: the cue's own noise would fake a relation
    departure = _wrapped(angle - cue / DEGREE)
    size = across**2 + along**2
    weights = pooled(flights, _shows_gravity) * size * (size > 0.3) * (np.abs(departure) < 10)
    name = ("roll", "pitch")[index] + " correction"
    source = layout.ROLL_CUE + index
    return Pairs(
        layout.ROLL + index, name, "°", DEGREE, source, angle * DEGREE, departure * DEGREE, stretches(flights), weights
    )


def compass_misfit_ut(flights: Sequence[SmoothedFlight], calibration: Calibration) -> Floats:
    """(cycles, 3) the compass's reading less the field of the place where the log begins."""

    def misfit(flight: SmoothedFlight) -> Floats:
        if flight.log.mag is None or calibration.mag is None:
            return np.full((len(flight.channels), 3), np.nan)
        home_ut = np.median(flight.smoothed.field_ut[flight.ends[: 2 * layout.CYCLES_PER_S]], axis=0)
        return flight.compass_misfit_ut(flight.log.mag, calibration.mag.delay_s, home_ut)

    return pooled(flights, misfit)


def heading_shift_deg(attitude: Floats, added_ut: Floats, calibration: Calibration) -> Floats:
    """How far clockwise a field (n, 3) in the body's axes moves the compass's north."""
    east, north, _ = (rotations.rotate(attitude, added_ut) + calibration.field_enu_ut).T
    return np.degrees(np.arctan2(east, north))


def motor_field_ut(flights: Sequence[SmoothedFlight], image: Words) -> Floats:
    """(cycles, 3) what an image's compass offset tables take off."""
    return read_triad(image, layout.COMPASS_OFFSET, channel(flights, layout.THROTTLE_CHANNEL)) / layout.OFFSET_UNIT


def steadies(flights: Sequence[SmoothedFlight], calibration: Calibration, tables: Sequence[Learned]) -> bool:
    """Whether compass tables pass the calibration's test. The smoother follows the compass, so it is no referee."""
    gained = 0.0
    for flight in flights:
        if readings := flight.readings(calibration.mag.delay_s if calibration.mag else 0.0):
            cycles = np.searchsorted(flight.log.t_s[flight.ends[1:-1]] - flight.log.t_s[0], readings.t_s)
            correction_ut = np.zeros_like(readings.values)
            for one in tables:
                inputs = flight.channels[cycles, one.table.source]
                if one.pairs.socket == layout.HEADING:  # the cue changes too fast to take from a cycle
                    east = np.cross(readings.values, readings.up)
                    cue = np.arctan2(np.cross(readings.up, east)[:, 0], east[:, 0])
                    correction_ut -= east * one.table.decode(cue * ANGLE_ONE)[0][:, None] / ANGLE_ONE
                else:
                    axis = one.pairs.socket - layout.COMPASS_OFFSET
                    correction_ut[:, axis] = one.table.decode(inputs)[0] / one.pairs.per_unit
            gained += nats_gained(readings, correction_ut)
    return gained > SHOWN_NATS


def offset_pairs(flights: Sequence[SmoothedFlight], misfit_ut: Floats, name: str, gain: float) -> list[Pairs]:
    """The motors' field along each axis, against throttle or current."""
    power = channel(flights, layout.THROTTLE_CHANNEL)
    return [
        Pairs(
            layout.COMPASS_OFFSET + i,
            f"compass offset {axis}",
            "µT",
            layout.OFFSET_UNIT,
            layout.THROTTLE_CHANNEL,
            power,
            misfit_ut[:, i] * layout.OFFSET_UNIT,
            stretches(flights),
            fades=False,
            rival=None,
            source_name=(name, gain),
            extends=True,
        )
        for i, axis in enumerate("xyz")
    ]


def heading_pairs(flights: Sequence[SmoothedFlight], calibration: Calibration, misfit_ut: Floats) -> Pairs:
    """The compass's deviation: the gyro's heading less the levelled ratio cue's, for attitudes near level."""
    departure = -heading_shift_deg(pooled(flights, SmoothedFlight.middle_attitude), misfit_ut, calibration)
    moving = 1 - pooled(flights, lambda flight: flight.mean(flight.smoothed.rest))
    level = up_in_body(flights)[:, 2] ** 2
    weights = np.where((level > 0.75) & (np.abs(departure) < 20), level * moving, 0.0)
    if weights.any():  # a bend that is the same at every heading belongs to the room
        departure -= np.average(departure[weights > 0], weights=weights[weights > 0])
    cue = _wrapped(channel(flights, layout.HEADING_CUE) / DEGREE + departure) * DEGREE
    return Pairs(
        layout.HEADING,
        "deviation",
        "°",
        DEGREE,
        layout.HEADING_CUE,
        cue,
        departure * DEGREE,
        stretches(flights),
        weights,
    )
