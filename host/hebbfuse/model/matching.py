"""Whether a log is in the form that a model expects. These checks can only refuse: no output depends on them."""

from collections.abc import Iterator
from typing import NoReturn

import numpy as np

from hebbfuse.calibration.trajectory.sensors import Sensor
from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log
from hebbfuse.core.series import block_starts, means_between
from hebbfuse.model import Model

LEAST_ROWS = 100
MOST_ROWS = 100_000
PLAUSIBLE_FORCE_M_S2 = (3.0, 40.0)
FASTEST_RAD_S = 80.0  # beyond any common gyro's range
STEP_S = 0.25
LEAST_STEPS = 20
WRONG_RATIO = 10.0  # deg/s and rad/s are 57 apart
SURE_CORRELATION = 0.8
TELLING_SWING = {"accel": 0.5, "mag": 0.15}  # RMS change of direction, beyond what acceleration or motors give
SOURCES: dict[type, str] = {Model: "learn or Model.load", Log: "read_log or from_arrays"}


def check_match(model: Model, log: Log) -> None:
    """Refuse a log that the model would misread, judging by its start."""
    require_type(log, Log)
    if log.sensors and model.sensors and log.sensors != model.sensors:
        raise HebbfuseError(
            f"the model was learned for {model.sensors}, but the log is from {log.sensors}; learn a model from this log"
        )
    gyro_si, accel_si, mag_si = np.multiply(model.quantiser.gains(log), model.quantiser.count_si)
    if len(log) < LEAST_ROWS:
        return
    force = np.linalg.norm(log.accel[: 10 * LEAST_ROWS], axis=1) * accel_si
    force = force[force > 0]
    least, most = PLAUSIBLE_FORCE_M_S2
    if len(force) >= LEAST_ROWS and not least < np.median(force) < most:
        sign = f"reads {np.median(force):.3g} m/s² in place of gravity's 9.8 (or has had gravity removed)"
        _refuse("accelerometer", sign, "ax (g)")
    vouched = log.units.gyro_rad_s and (log.mag is None or log.units.mag_ut)
    if vouched and not any(model.quantiser.misstated_si):
        return

    rate = np.abs(log.gyro[:MOST_ROWS:16]) * gyro_si
    if np.sum(rate > FASTEST_RAD_S) > 3 + rate.size / 1000:  # more than damage explains
        _refuse("gyro", f"reads up to {np.degrees(rate.max()):,.0f} °/s", "gx (deg/s)")
    for name, sensor, values, scale in _witnesses(model, log, accel_si, mag_si):
        rows = np.flatnonzero(np.isfinite(values[:MOST_ROWS, 0]))
        if len(rows) < LEAST_STEPS or len(rows := rows[block_starts(log.t_s[rows], STEP_S)]) < LEAST_STEPS:
            continue
        turns = means_between(log.gyro, rows) * gyro_si * np.diff(log.t_s[rows])[:, None]
        vectors = sensor.apply(values[rows] * scale)
        if name == "mag":
            _check_field(vectors, sensor.matrix @ sensor.offset, model, turns)
        _check_turns(turns, vectors, TELLING_SWING[name])


def require_type(given: object, kind: type) -> None:
    """Name the slip when a path, or another argument, stands in the place of a model or a log."""
    if not isinstance(given, kind):
        raise HebbfuseError(f"expected a {kind.__name__}, as from {SOURCES[kind]}, but got a {type(given).__name__}")


def missing_inputs(model: Model, log: Log) -> list[str]:
    """The columns that the model's tables read and the log lacks."""
    used = {one["input"] for one in model.learned.get("relations", []) if one["kept"]}
    channels = [model.quantiser.throttle, model.quantiser.speed]
    if any("temperature" in name for name in used):
        channels.append(model.quantiser.temperature)
    return [name for channel in channels for name in channel.columns if name not in log.extras]


def _witnesses(model: Model, log: Log, accel_si: float, mag_si: float) -> Iterator[tuple[str, Sensor, Floats, float]]:
    """Each sensor of a vector that stands still, with its values and their worth in the learning log's unit."""
    for index, name, unit_si in ((2, "mag", mag_si), (1, "accel", accel_si)):
        sensor = getattr(model.calibration, name) if "calibration" in model.learned else Sensor()
        if sensor and (values := getattr(log, name)) is not None:
            yield name, sensor, values, unit_si / model.quantiser.value_si[index]


def _check_field(field_ut: Floats, iron_ut: Floats, model: Model, turns: Floats) -> None:
    """A magnet adds to the field, but it does not swell the changes that turning brings, as a wrong unit does."""
    strength_ut = model.learned.get("calibration", {}).get("field_ut", 50.0)
    sizes_ut, usual_ut = np.linalg.norm(field_ut + iron_ut, axis=1), strength_ut + np.linalg.norm(iron_ut)
    angles, changes_ut = np.linalg.norm(turns, axis=1), np.linalg.norm(np.diff(field_ut, axis=0), axis=1)
    wide = angles > 0.1
    swollen = wide.sum() >= LEAST_STEPS and np.median(changes_ut[wide] / angles[wide]) > 3 * strength_ut
    too_large = np.median(sizes_ut) > usual_ut * (3 if swollen else 100)
    too_small = sizes_ut.max() < usual_ut / 50 and np.median(changes_ut) > 0  # a dead compass is only flagged
    if too_large or too_small:
        _refuse("compass", f"reads {np.median(sizes_ut):.3g} µT in place of about {usual_ut:.0f}", "mx (gauss)")


def _check_turns(turns: Floats, vectors: Floats, telling_swing: float) -> None:
    """A steady vector turns against the gyro. Refuse if it plainly does, but many times further or less far."""
    directions = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
    seen, expected = np.diff(directions, axis=0), np.cross((directions[1:] + directions[:-1]) / 2, turns)
    shared, seen_power, expected_power = np.sum(seen * expected), np.sum(seen**2), np.sum(expected**2)
    follows = shared > SURE_CORRELATION * np.sqrt(seen_power * expected_power)
    if not follows or directions.var(axis=0).sum() < telling_swing**2:
        return
    ratio = expected_power / shared
    if not 1 / WRONG_RATIO < ratio < WRONG_RATIO:
        _refuse("gyro", f"turns {ratio:.2g} times as far as the other sensors", "gx (deg/s)")


def _refuse(sensor: str, sign: str, title: str) -> NoReturn:
    raise HebbfuseError(
        f"with this model the log's {sensor} {sign}, so its units differ from the learning log's;"
        f' put the units in the column titles, as in "{title}", or learn a model from this log'
    )
