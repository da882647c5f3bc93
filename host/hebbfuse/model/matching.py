"""Whether a log is in the form that a model expects. The checks only refuse or warn: no output depends on them."""

from dataclasses import astuple, replace
from itertools import pairwise
from typing import NoReturn

import numpy as np

from hebbfuse.calibration.trajectory.sensors import Sensor
from hebbfuse.core import gyro_evidence
from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log
from hebbfuse.core.series import block_starts, means_between, quantiles, squared
from hebbfuse.core.units import ACCEL_UNITS, GYRO_UNITS
from hebbfuse.model import Model
from hebbfuse.model.throttle_range import ThrottleRange

LEAST_ROWS = 100
MOST_ROWS = 100_000
THINNED_ROWS = 15_000  # of a stretch
STRETCH_S = (16.0, 64.0)  # the gyro is judged once there is this much, and this much at a time
PLAUSIBLE_FORCE_M_S2 = (3.0, 40.0)
LARGEST_FORCE_M_S2 = 160.0  # beyond any common accelerometer's range
FASTEST_RAD_S = 80.0  # and gyro's
SPIN_RAD_S = 10.0
BRISK_RAD_S = 35.0  # values below this could be rad/s
STEP_S = 0.25
LEAST_STEPS = 20
WRONG_RATIO = 10.0  # deg/s and rad/s are 57 apart
WRONG_NOISE_RATIO = 15.0
USUAL_NOISE = (0.002, 0.02)  # of a gyro and an accelerometer, in rad/s and m/s²
TELLING_SWING = 0.15  # RMS change of direction, beyond what motors or a gentle ride give
TELLING_SWING_IN_TURNS = 0.5  # and beyond what a vehicle's acceleration gives
SOURCES: dict[type, str] = {Model: "learn or Model.load", Log: "read_log or from_arrays"}


class Match:
    """Judges a log's consecutive pieces, and refuses it once they show that the model would misread it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._calibration = model.calibration if "calibration" in model.learned else None
        self._first: Log | None = None
        self._waiting: list[Log] = []
        self._gyro_in_doubt = False
        self._largest_rate = 0.0  # in the log's values
        self._suspicion = ""
        self._throttle = ThrottleRange(model)

    def add(self, log: Log) -> None:
        """Pieces of a few rows, as from a live sensor, are not judged."""
        if is_first := self._first is None:
            require_type(log, Log)
            self._start(log)
        if len(log) < LEAST_ROWS:
            return
        self._throttle.add(log)
        if self._gyro_in_doubt:
            self._largest_rate = max(self._largest_rate, float(np.quantile(np.abs(log.gyro[::8]), 0.999)))
            self._waiting.append(log)
            if is_first or log.t_s[-1] - self._waiting[0].t_s[0] >= STRETCH_S[0]:
                self._judge_waiting()

    def finish(self) -> list[str]:
        """Judge what is left. Returns, in plain words, what was assumed and what looks wrong without being sure."""
        if self._waiting and self._gyro_in_doubt:
            self._judge_waiting()
        assert self._first is not None
        gyro_si, accel_si, _ = self._worths
        stated = astuple(self._first.units)
        assumed = [
            f"the {name} as {_unit_name(worth, usual)}"
            for name, worth, usual, unit in zip(
                ("gyro", "accelerometer"), (gyro_si, accel_si), (GYRO_UNITS, ACCEL_UNITS), stated, strict=False
            )
            if not unit
        ]
        notes = [f"it states no unit, so took {' and '.join(assumed)}, as the model does"] if assumed else []
        if self._gyro_in_doubt and self._suspicion:
            notes.append(
                f"warning: the gyro {self._suspicion}, and the motion does not confirm its unit. "
                'If that is another the result is wrong; state it in the titles, as in "gx (rad/s)"'
            )
        return notes + self._throttle.warnings()

    def _start(self, log: Log) -> None:
        model = self._model
        if log.sensors and model.sensors and log.sensors != model.sensors:
            raise HebbfuseError(
                f"the model was learned for {model.sensors}, but the log is from {log.sensors}; "
                "learn a model from this log"
            )
        self._worths = np.multiply(model.quantiser.gains(log), model.quantiser.count_si)
        self._first = log.rows(slice(0))
        misstated = model.quantiser.misstated_si
        self._gyro_in_doubt = not log.units.gyro_rad_s or bool(misstated[0])
        if len(start := log.rows(slice(MOST_ROWS))) >= LEAST_ROWS:
            _check_force(start, self._worths[1])
            if (misstated[2] or not log.units.mag_ut) and (seen := self._witness("mag", start)):
                sensor = self._calibration.mag if self._calibration else None
                _check_field(*seen, sensor.matrix @ sensor.offset if sensor else np.zeros(3), model)

    def _judge_waiting(self) -> None:
        log = _joined(self._waiting)
        span_s = log.t_s[-1] - log.t_s[0]
        self._waiting = [log] if span_s < STRETCH_S[0] and len(log) < 10 * MOST_ROWS else []
        count = min(max(round(span_s / STRETCH_S[1]), 1), len(log) // LEAST_ROWS)
        for start, end in pairwise(np.linspace(0, len(log), count + 1).astype(int)):
            if self._gyro_in_doubt:
                self._judge_gyro(log.rows(slice(start, end)))

    def _judge_gyro(self, log: Log) -> None:
        sizes = np.abs(log.gyro[::8]) * self._worths[0]
        if np.sum(sizes > FASTEST_RAD_S) > 3 + sizes.size / 1000:  # more than damage explains
            _refuse_gyro(f"reads up to {np.degrees(sizes.max()):,.0f} °/s")
        for name in ("mag", "accel"):
            if not (seen := self._witness(name, log)) or not (found := gyro_evidence.compare_turns(*seen)):
                continue
            ratio, swing = found
            is_telling = swing > (TELLING_SWING if name == "mag" else TELLING_SWING_IN_TURNS)
            like_rad_s = swing > TELLING_SWING and self._could_be_rad_s and ratio < 2 * self._worths[0]
            if like_rad_s or (is_telling and not 1 / WRONG_RATIO < ratio < WRONG_RATIO):
                _refuse_gyro(f"turns {ratio:.2g} times as far as the other sensors")
            if is_telling and 0.5 < ratio < 2:
                self._gyro_in_doubt = False
        if not self._gyro_in_doubt:
            return
        thinned = log.rows(slice(None, None, 1 + len(log) // THINNED_ROWS))
        rate, force = (self._physical(name, getattr(thinned, name)) for name in ("gyro", "accel"))
        if gyro_evidence.loses_gravity(thinned.t_s, rate, force, self._calibration is not None):
            _refuse_gyro("turns it over and over, while the accelerometer finds gravity in one place")
        if log.t_s[-1] - log.t_s[0] > gyro_evidence.WINDOW_S[0]:
            self._check_noise(log, spins=np.quantile(sizes, 0.99) > SPIN_RAD_S)

    def _check_noise(self, log: Log, spins: bool) -> None:
        """Turns about the vertical leave gravity where it is, but a wrong unit scales the gyro's noise too.

        Vibration and filters change the accelerometer's noise with it.
        """
        learned = (self._calibration.gyro.noise, self._calibration.accel.noise) if self._calibration else USUAL_NOISE
        noise, accel_noise = np.multiply(
            [gyro_evidence.noise(log.gyro), gyro_evidence.noise(log.accel)], self._worths[:2]
        )
        ratio, accel_ratio = noise / (learned[0] or np.nan), accel_noise / (learned[1] or np.nan)
        too_loud = min(ratio / max(accel_ratio, 1), noise / USUAL_NOISE[0]) > WRONG_NOISE_RATIO
        too_quiet = ratio / min(accel_ratio, 1) < 1 / WRONG_NOISE_RATIO and noise < USUAL_NOISE[0] / 4
        sign = f"has {ratio:.2g} times its usual noise"
        if (too_loud and spins) or (too_quiet and self._could_be_rad_s):
            _refuse_gyro(sign)
        if too_loud:
            self._suspicion = sign
        elif self._could_be_rad_s and ratio < accel_ratio / 8:
            self._suspicion = "hardly turns"

    @property
    def _could_be_rad_s(self) -> bool:
        """Whether the model expects far larger values than rad/s, and the log has had none."""
        return bool(self._worths[0] < 1 / WRONG_RATIO and self._largest_rate < BRISK_RAD_S)

    def _physical(self, name: str, values: Floats) -> Floats:
        index = ("gyro", "accel", "mag").index(name)
        sensor = getattr(self._calibration, name, None) or Sensor()
        return sensor.apply(values * (self._worths[index] / self._model.quantiser.value_si[index]))

    def _witness(self, name: str, log: Log) -> tuple[Floats, Floats] | None:
        """The gyro's turns between samples of a vector that stands still, and those samples."""
        if (values := getattr(log, name)) is None or (self._calibration and not getattr(self._calibration, name)):
            return None
        rows = np.flatnonzero(np.isfinite(values[:, 0]))
        if len(rows) < LEAST_STEPS or len(rows := rows[block_starts(log.t_s[rows], STEP_S)]) < LEAST_STEPS:
            return None
        turns = means_between(log.gyro, rows) * self._worths[0] * np.diff(log.t_s[rows])[:, None]
        return turns, self._physical(name, values[rows])


def check_match(model: Model, log: Log) -> list[str]:
    """Refuse a whole log whose sensors the model would misread. Returns the notes of `Match.finish`."""
    require_type(log, Log)
    match = Match(model)
    match.add(replace(log, extras={}))
    return match.finish()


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


def _joined(pieces: list[Log]) -> Log:
    if len(pieces) == 1:
        return pieces[0]
    t_s, gyro, accel = (np.concatenate([getattr(each, name) for each in pieces]) for name in ("t_s", "gyro", "accel"))
    fields = [each.mag for each in pieces if each.mag is not None]
    return Log(t_s, gyro, accel, np.concatenate(fields) if len(fields) == len(pieces) else None)


def _unit_name(worth: float, usual: dict[str, float]) -> str:
    named = next((name for name, unit in usual.items() if np.isclose(worth, unit)), None)
    return named or f"counts of {worth:.4g} {next(iter(usual))}"


def _check_force(log: Log, worth_m_s2: float) -> None:
    """Knocks and swings raise the force only for a while, and never steadily."""
    force = np.sqrt(squared(log.accel[:: 1 + len(log) // 5000])) * worth_m_s2
    if len(force := force[force > 0]) < LEAST_ROWS:
        return
    low, middle, high = quantiles(force, 0.1, 0.5, 0.9)
    least, most = PLAUSIBLE_FORCE_M_S2
    is_telling = high < 1.3 * low or (not log.units.accel_m_s2 and log.t_s[-1] - log.t_s[0] > 2)
    if middle < least or low > (most if is_telling else LARGEST_FORCE_M_S2):
        _refuse(
            "accelerometer", f"reads {middle:.3g} m/s² in place of gravity's 9.8 (or has had gravity removed)", "ax (g)"
        )


def _check_field(turns: Floats, field_ut: Floats, iron_ut: Floats, model: Model) -> None:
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


def _refuse_gyro(sign: str) -> NoReturn:
    _refuse("gyro", sign, "gx (deg/s)")


def _refuse(sensor: str, sign: str, title: str) -> NoReturn:
    raise HebbfuseError(
        f"with this model the log's {sensor} {sign}, so its units differ from the learning log's;"
        f' put the units in the column titles, as in "{title}", or learn a model from this log'
    )
