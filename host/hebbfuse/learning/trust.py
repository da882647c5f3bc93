"""The trust relations: how the size of each cue's error goes with rotation, vibration, throttle or field strength."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hebbfuse.calibration import Calibration
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats
from hebbfuse.learning.channels import DEGREE
from hebbfuse.learning.corrections import flying, heading_shift_deg, stretches
from hebbfuse.learning.cycles import SmoothedFlight, channel, pooled
from hebbfuse.learning.fitting import WELL_SUPPORTED, Learned, Pairs, fit
from hebbfuse.learning.inference import driving_channel
from hebbfuse.model.image import blank_image, read_table
from hebbfuse_protocol import layout

DRIVERS = (layout.ROTATION, layout.VIBRATION, layout.ACTIVITY, layout.THROTTLE_CHANNEL)
USUAL_CHANGE = 0.07  # of the field's strength, from one place to another
FLOOR = 0.5  # of the blank spread: one log's calm does not show that every flight is calm


def learn_trust(
    flights: Sequence[SmoothedFlight], calibration: Calibration, power: tuple[str, float] | None
) -> list[Learned]:
    """Each table has the relation's shape and, over the log, the blank table's typical size."""
    moving = pooled(flights, lambda flight: flight.mean(flight.smoothed.rest)) < 0.5
    speed = pooled(flights, lambda flight: flight.mean(np.hypot(*flight.smoothed.velocity_m_s[:, :2].T)))
    errors = [
        (layout.NEAR_TRUST, "stray speed", "m/s", layout.VELOCITY_UNIT, np.where(flying(flights), np.nan, speed)),
        (layout.GYRO_TRUST, "gyro error", "°", np.radians(layout.TILT_SPREAD), pooled(flights, _gyro_error_deg)),
    ]
    if calibration.mag:
        delay_s = calibration.mag.delay_s
        misfit = pooled(flights, lambda flight: _compass_error_ut(flight, delay_s))
        errors.append((layout.MAG_TRUST, "compass error", "µT", layout.FIELD_SPREAD, misfit))
    found, channels = [], pooled(flights, lambda flight: flight.channels)
    for socket, name, unit, per_unit, error in errors:
        error = np.where(moving, error, np.nan) * per_unit
        source = driving_channel(error, channels, DRIVERS)
        if source is None:
            continue
        named = power if source == layout.THROTTLE_CHANNEL else None
        inputs = channels[:, source]
        learned = fit(
            Pairs(
                socket,
                name,
                unit,
                per_unit,
                source,
                inputs,
                error,
                stretches(flights),
                fades=False,
                rival=None,
                source_name=named,
            )
        )
        if learned:
            found.append(_as_spread(learned, flights))
    return found


def _gyro_error_deg(flight: SmoothedFlight) -> Floats:
    """What the smoother added to the gyro's turn in each cycle."""
    attitude, t_s, bias_rad_s = flight.smoothed.attitude, flight.log.t_s, flight.smoothed.bias_rad_s

    def added_rad(rows: slice) -> Floats:
        before = slice(rows.start - 1, rows.stop - 1)
        turned = rotations.to_rotvec(rotations.multiply(rotations.conjugate(attitude[before]), attitude[rows]))
        return turned - (flight.seen.gyro[rows] - bias_rad_s[rows]) * (t_s[rows] - t_s[before])[:, None]

    return np.degrees(np.linalg.norm(flight.mean_of(added_rad), axis=1) * np.diff(flight.ends))


def _compass_error_ut(flight: SmoothedFlight, delay_s: float) -> Floats:
    if (mag_ut := flight.seen.mag) is None:
        return np.full(len(flight.channels), np.nan)
    misfit_ut, iron_ut = flight.compass_misfit_ut(mag_ut, delay_s, flight.smoothed.field_ut), flight.smoothed.iron_ut
    misfit_ut -= flight.mean_of(lambda rows: np.where(np.isnan(mag_ut[rows]), np.nan, iron_ut[rows]))
    return np.linalg.norm(misfit_ut, axis=1)


def _as_spread(learned: Learned, flights: Sequence[SmoothedFlight]) -> Learned:
    table, blank = learned.table, read_table(blank_image(), learned.pairs.socket)
    used = np.isfinite(learned.pairs.inputs + learned.pairs.outputs)
    usual = blank.decode(channel(flights, blank.source)[used])[1].mean()
    shape = np.maximum.accumulate(np.maximum(table.mean, 1e-9))  # more of a disturbance never earns more trust
    shape *= usual / np.interp(learned.pairs.inputs[used], table.inputs, shape).mean()
    if learned.pairs.socket == layout.NEAR_TRUST:  # where the blank spread is too tight, "travels" takes over
        shape = np.minimum(shape, blank.spread.max())
    if table.source != blank.source:
        spread = np.maximum(shape, FLOOR * blank.spread.min())
        return learned.changed(mean=np.zeros_like(spread), spread=spread, fallback=(0.0, spread.max()))
    inputs = blank.inputs  # the whole of the blank table's range, fading to it where the log says nothing
    known = np.minimum(learned.support_at(inputs) / WELL_SUPPORTED, 1)
    spread = known * np.interp(inputs, table.inputs, shape) + (1 - known) * blank.spread
    spread = np.maximum.accumulate(np.maximum(spread, FLOOR * blank.spread))
    return learned.regridded(replace(blank, spread=spread))


def field_trust(flights: Sequence[SmoothedFlight], calibration: Calibration, misfit_ut: Floats) -> Learned | None:
    """The heading cue's spread against the field's strength: the blank one, plus what it gains away from the usual."""
    attitude = pooled(flights, SmoothedFlight.middle_attitude)
    error, strength = (
        np.abs(heading_shift_deg(attitude, misfit_ut, calibration)) * DEGREE,
        channel(flights, layout.STRENGTH),
    )
    pairs = Pairs(
        layout.FIELD_TRUST,
        "heading cue error",
        "°",
        DEGREE,
        layout.STRENGTH,
        strength,
        error,
        stretches(flights),
        fades=False,
        rival=None,
    )
    learned = fit(pairs)
    if learned is None:
        return None
    usual = learned.table.decode(np.array([calibration.field_ut * layout.STRENGTH_UNIT]))[0]
    blank = read_table(blank_image(), layout.FIELD_TRUST).spread[0]
    # A strength that another place may have is no sign of a disturbance, whatever it went with in this log.
    unusual = np.abs(learned.table.inputs / (calibration.field_ut * layout.STRENGTH_UNIT) - 1) / USUAL_CHANGE - 1
    known = np.minimum(learned.support / WELL_SUPPORTED, 1) * unusual.clip(0, 1)
    spread = blank + np.maximum(learned.table.mean - usual, 0) * known
    return learned.changed(mean=0 * spread, spread=spread, fallback=(0.0, blank))
