"""From sensors that each have their own times to one Log, with a row for each gyro sample."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from hebbfuse.core.arrays import Floats
from hebbfuse.core.checks import MIN_RATE_HZ
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.frames import GRAVITY_M_S2
from hebbfuse.core.log import SPEEDS, Log, Place, Units
from hebbfuse.io.tabular.reader import MAX_ROWS
from hebbfuse.io.tabular.table import listed
from hebbfuse.logs.options import Options, choose, choose_compass
from hebbfuse.logs.rows import Mask, Rows, nonzero, sound
from hebbfuse.logs.speeds import while_fresh
from hebbfuse.logs.times import BACKWARDS, JITTER_S
from hebbfuse.logs.titles import SENSORS

MessageFields = Mapping[str, NDArray]  # one kind of message, as a column a field

BEYOND_ANY_SENSOR = {"gyro": 100.0, "accel": 4000.0, "mag": 20_000.0}  # rad/s, m/s², µT
STALE_S = 1.0
MOTORS_COMPENSATED = "the autopilot had already applied motor compensation to the compass"


@dataclass(frozen=True)
class Series:
    """A channel's samples at its own times.

    Attributes:
        worth: its unit in rad/s, m/s² or µT.
        note: what to say if it is used.
        calibrated: it has an autopilot's calibration, and is in the vehicle's axes.
        priority: the autopilot's liking for it among several; 0 if it was disabled.
    """

    t_s: Floats
    values: Floats
    worth: float | None = None
    note: str = ""
    calibrated: bool = False
    priority: float = 1.0

    @property
    def rate_hz(self) -> float:
        step_s = np.median(np.diff(self.t_s[::4][:2000])) / 4 if len(self.t_s) > 4 else 0
        return float(1 / step_s) if step_s > 0 else 0.0

    def where(self, rows: NDArray[np.bool_]) -> "Series":
        return self if rows.all() else replace(self, t_s=self.t_s[rows], values=self.values[rows])

    def only_if(self, valid: Mask) -> "Series":
        """A speed with NaN, which ends its hold, in the samples that are not valid."""
        return replace(self, values=np.where(valid, self.values, np.nan))

    def held_at(self, t_s: Floats) -> Floats:
        """The latest sample at each time; NaN before the first."""
        if np.array_equal(t_s, self.t_s):
            return self.values.astype(float, copy=False)
        padded = np.concatenate([np.full((1, *self.values.shape[1:]), np.nan), self.values])
        return padded.take(np.searchsorted(self.t_s, t_s, side="right"), axis=0)


@dataclass(frozen=True)
class ImuSeries:
    gyro: Series
    accel: Series
    temperature: Series | None = None


@dataclass
class Recording:
    """Everything of use in a file. Sensors are by the name that the file gives them, best first."""

    imus: dict[str, ImuSeries] = field(default_factory=dict)
    compasses: dict[str, Series] = field(default_factory=dict)
    extras: dict[str, Series] = field(default_factory=dict)
    speeds: dict[str, dict[str, Series]] = field(default_factory=lambda: {name: {} for name in SPEEDS})  # in m/s
    notes: list[str] = field(default_factory=list)
    mag_sign_known: bool = True
    place: Place | None = None

    def offer(self, name: str, candidates: Iterable[Series]) -> None:
        """Bring along, as an extra, the first candidate whose value ever changes."""
        for series in candidates:
            values = series.values[sound(series.values)]
            if len(values) and values.min() < values.max():
                self.extras[name] = series
                return


def triple(fields: MessageFields, pattern: str, axes: Iterable[str] = "xyz") -> NDArray:
    """Three fields side by side, such as "Gyr{}" with "XYZ"."""
    return np.column_stack([fields[pattern.format(axis)] for axis in axes])


def not_withdrawn(flag: NDArray) -> Mask:
    """For a mark of trust that some sources never set: false only where it is 0 and has been set before."""
    return (flag > 0) | ~np.logical_or.accumulate(flag > 0)


def merge(recording: Recording, options: Options) -> Log:
    """Choose the sensors, and hold each one's latest sample at the gyro's times."""
    notes = list(recording.notes)
    imus = {f"{name} at {imu.gyro.rate_hz:.0f} Hz": imu for name, imu in recording.imus.items()}
    fast = (imu.gyro.rate_hz >= MIN_RATE_HZ and imu.gyro.values.any() for imu in imus.values())
    imu = choose("IMU", imus, options.imu, notes, _first_true(fast))
    if len(imu.gyro.t_s) > MAX_ROWS:
        raise HebbfuseError(f"it is over the limit of {MAX_ROWS:,} samples; use a shorter log")
    mag = _compass(recording.compasses, options.compass, notes)

    gyro, accel = _sensor("gyro", imu.gyro, notes), _sensor("accel", imu.accel, notes)
    if not len(gyro.t_s):
        raise HebbfuseError("it has no valid gyro sample")
    if not _overlaps(accel, gyro):
        raise HebbfuseError("its accelerometer has no sample in the gyro's span of time; they need the same clock")
    if gyro.t_s[-1] > accel.t_s[-1] + STALE_S:
        notes.append(f"left out the last {gyro.t_s[-1] - accel.t_s[-1]:.1f} s, in which the accelerometer is silent")
        gyro = gyro.where(gyro.t_s <= accel.t_s[-1] + STALE_S)
    if mag and not _overlaps(mag := _sensor("mag", mag, notes), gyro):
        notes.append("left out the compass, which has no sample in the gyro's span of time")
        mag = None
    others = recording.extras | ({"temperature": imu.temperature} if imu.temperature else {})
    t_s = gyro.t_s
    extras = {
        name: _in_order(name, each.where(sound(each.values)), notes).held_at(t_s) for name, each in others.items()
    }
    rows = Rows()
    log = rows.take(t_s, gyro.held_at(t_s), accel.held_at(t_s), mag.held_at(t_s) if mag else None, extras)
    notes += rows.notes()
    speeds = {name: _speed(name, sources, log.t_s, notes) for name, sources in recording.speeds.items()}
    used = {"gyro": gyro, "accel": accel, "mag": mag}
    calibrated = [name for name, series in used.items() if series and series.calibrated]
    if calibrated:
        names = listed(SENSORS[name] for name in calibrated)
        notes.append(f"already calibrated by the autopilot, and in the vehicle's axes: {names}")
    return replace(
        log,
        extras=log.extras | {name: values for name, values in speeds.items() if values is not None},
        units=Units(gyro.worth, accel.worth, mag.worth if mag else None),
        mag_sign_known=recording.mag_sign_known and mag is not None,
        notes=tuple(dict.fromkeys(notes)),
        calibrated=frozenset(calibrated),
        place=recording.place,
    )


def _compass(found: Mapping[str, Series], number: int | None, notes: list[str]) -> Series | None:
    """By default, the autopilot's favourite among those that have at least half as many samples as any other."""
    menu = {f"{name} at {mag.rate_hz:.0f} Hz{'' if mag.priority else ', disabled'}": mag for name, mag in found.items()}
    compasses = dict(enumerate(menu.values(), 1))
    counts = {index: _new_samples(mag.values) for index, mag in compasses.items() if mag.priority}
    if number is None and found and not counts:
        notes.append(f"left out the compass, which the autopilot did not use ({listed(menu)}); --compass 1 uses it")
        return None
    fast = [index for index, count in counts.items() if 2 * count >= max(counts.values())]
    return choose_compass(menu, number, notes, max(fast, key=lambda index: compasses[index].priority, default=1))


def _new_samples(field: Floats) -> int:
    field = field[sound(field) & nonzero(field)]
    return int(np.count_nonzero(nonzero(np.diff(field, axis=0, prepend=0))))


def _speed(name: str, sources: Mapping[str, Series], t_s: Floats, notes: list[str]) -> Floats | None:
    """From the first source that ever gives a speed other than 0, which is what a field that is not filled holds."""
    for label, source in sources.items():
        series = source.where(sound(source.t_s))
        try:
            series = _in_order(name, series, notes) if (np.diff(series.t_s) < 0).any() else series
        except HebbfuseError:  # the log is of use without it
            notes.append(f"left out the {name} of {label}, whose times are out of order")
            continue
        values = while_fresh(series.held_at(t_s), t_s - Series(series.t_s, series.t_s).held_at(t_s))
        if (np.abs(values) > 0).any():
            notes += [f"took the {name} from {label}", *filter(None, [series.note])]
            return values
    if sources:
        notes.append(
            f"there is no {name}: in the gyro's span of time, {listed(sources)} gave none that is valid and not 0"
        )
    return None


def _first_true(flags: Iterable[object]) -> int:
    return next((number for number, flag in enumerate(flags, 1) if flag), 1)


def _overlaps(series: Series, gyro: Series) -> bool:
    return len(series.t_s) > 0 and series.t_s[0] <= gyro.t_s[-1] and series.t_s[-1] >= gyro.t_s[0]


def _sensor(sensor: str, series: Series, notes: list[str]) -> Series:
    """A sensor's sound samples, in order of time."""
    label = SENSORS[sensor]
    notes += [series.note] if series.note else []
    good = sound(series.values) & (nonzero(series.values) if sensor == "mag" else True)
    if series.worth and good.any():
        if _fits_unit(sensor, series.values[good] * series.worth):
            good &= sound(series.values, BEYOND_ANY_SENSOR[sensor] / series.worth)
        else:
            notes.append(f"the {label}'s values do not fit the format's unit, so its unit is taken as unknown")
            series = replace(series, worth=None)
    if not good.all():
        faults = "NaN, all zeros" if sensor == "mag" else "NaN"
        notes.append(f"left out {np.count_nonzero(~good)} of {len(good)} {label} samples: {faults} or out of range")
    return _in_order(label, series.where(good), notes)


def _fits_unit(sensor: str, values: Floats) -> bool:
    """Some drivers publish degrees a second, g or gauss whatever the format says."""
    sizes = np.linalg.norm(values[:: 1 + len(values) // 20_000], axis=1)
    low, middle, high, top = np.quantile(sizes, [0.25, 0.5, 0.75, 0.95])
    if sensor == "gyro":
        return bool(top < 40)
    if sensor == "accel":
        return bool(middle < 10 * GRAVITY_M_S2 and not 0.8 < low <= high < 1.25)
    return bool(3 < middle < 5000)


def _in_order(label: str, series: Series, notes: list[str]) -> Series:
    """Without the samples whose time is far out of line. Lesser disorder takes the time before."""
    steps = np.diff(series.t_s)
    if not len(steps) or (steps.min() >= 0 and steps.max() < 10):
        return series
    if np.count_nonzero(steps < 0) > max(int(np.count_nonzero(steps > 0)), 2):
        raise HebbfuseError(BACKWARDS)
    far_s = max(JITTER_S, 10 * float(np.median(steps)))
    kept = series.where(np.abs(series.t_s - median_filter(series.t_s, 15, mode="mirror")) <= far_s)
    kept = kept.where(kept.t_s >= np.maximum.accumulate(kept.t_s) - far_s)
    if lost := len(series.t_s) - len(kept.t_s):
        if lost > len(kept.t_s):
            raise HebbfuseError(f"the {label}'s clock starts again within the log; split the log at that point")
        notes.append(f"left out {lost} {label} sample(s) whose time is out of order")
    return replace(kept, t_s=np.maximum.accumulate(kept.t_s))
