"""The form of a model file's JSON in today's format, checked once so that no reader has to."""

import re
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from hebbfuse.calibration.coverage import TURNING
from hebbfuse.core.frames import AXES
from hebbfuse.model.migration import Damaged, Json
from hebbfuse.model.verdict import LEAST_DEG, SEVERITIES

Form = Callable[[Any, str], None]  # takes a value and its path, and raises Damaged if the value does not suit

LARGEST = 1e30  # beyond any unit or reading, yet safe to square
_HALF_PAIR = re.compile(r"[\ud800-\udc7f\udd00-\udfff]")


def _value(meaning: str, suits: Callable[[Any], bool]) -> Form:
    def check(value: Any, path: str) -> None:
        if not suits(value):
            raise Damaged(f"{path or 'its JSON'} is not {meaning}")

    return check


def _number(meaning: str, least: float, most: float) -> Form:
    return _value(meaning, lambda value: type(value) in (int, float) and least <= value <= most)


def _one_of(meaning: str, names: Container[str]) -> Form:
    return _value(meaning, lambda value: isinstance(value, str) and value in names)


def _list(item: Form, length: int | None = None) -> Form:
    def check(values: Any, path: str) -> None:
        if not isinstance(values, list) or length not in (None, len(values)):
            raise Damaged(f"{path} is not a list" + (f" of {length}" if length else ""))
        for index, value in enumerate(values):
            item(value, f"{path}[{index}]")

    return check


def _object(**forms: Form) -> Form:
    def check(value: Any, path: str) -> None:
        _OBJECT(value, path)
        prefix = f"{path}." if path else ""
        for key, form in forms.items():
            if key not in value:
                raise Damaged(f"{prefix}{key} is missing")
            form(value[key], prefix + key)
        if unknown := sorted(value.keys() - forms.keys()):
            raise Damaged(f"{path or 'its JSON'} has the unknown key {unknown[0][:40]!r}")

    return check


def _optional(form: Form) -> Form:
    return lambda value, path: None if value is None else form(value, path)


def _is_text(value: Any) -> bool:
    """JSON can spell half of a surrogate pair. Python makes only DC80 to DCFF, from undecodable bytes."""
    return isinstance(value, str) and not _HALF_PAIR.search(value)


_OBJECT = _value("an object", lambda value: isinstance(value, dict))
_TEXT = _value("text", _is_text)
_FLAG = _value("true or false", lambda value: isinstance(value, bool))
_NUMBER = _number("a finite number", -LARGEST, LARGEST)
_POSITIVE = _number("a positive number", 1 / LARGEST, LARGEST)
_SPREAD = _number("a spread", 0, LARGEST)
_COUNT = _value("a whole number", lambda value: type(value) is int and 0 <= value <= LARGEST)
# What is only shown may be infinite or NaN, as a ratio of two errors can be.
_FIGURE = _value("a number", lambda value: type(value) is float or (type(value) is int and abs(value) <= LARGEST))
_MATRIX = _list(_list(_NUMBER, 3), 3)


def _invertible(matrix: Any, path: str) -> None:
    _MATRIX(matrix, path)
    if not np.linalg.det(np.array(matrix, float)):
        raise Damaged(f"{path} is singular")


def _direction(vector: Any, path: str) -> None:
    _list(_NUMBER, 3)(vector, path)
    if abs(np.linalg.norm(np.array(vector, float)) - 1) > 1e-6:
        raise Damaged(f"{path} is not a unit vector")


_CHANNEL = _object(columns=_list(_TEXT), gain=_NUMBER)
_QUANTISER = _object(
    value_si=_list(_POSITIVE, 3),
    count_si=_list(_POSITIVE, 3),
    throttle=_CHANNEL,
    temperature=_CHANNEL,
    speed=_CHANNEL,
    misstated_si=_list(_NUMBER, 3),
    measured=_list(_FLAG, 3),
)
_SENSOR = _object(
    matrix=_invertible,
    offset=_list(_NUMBER, 3),
    nominal=_MATRIX,
    delay_s=_NUMBER,
    margin=_optional(_FIGURE),
    noise=_FIGURE,
)
_ROTOR = _object(thrust=_direction, drag_per_s=_NUMBER, explained=_FIGURE)
_CALIBRATION = _object(
    gyro=_SENSOR,
    accel=_SENSOR,
    mag=_optional(_SENSOR),
    field_ut=_NUMBER,
    dip_deg=_NUMBER,
    up=_direction,
    signs_confirmed=_FLAG,
    doubt=_object(
        bias_rad_s=_list(_SPREAD, 3),
        tilt_rad=_SPREAD,
        iron_ut=_list(_SPREAD, 3),
        heading_rad=_SPREAD,
        north_rad=_SPREAD,
        dip_rad=_SPREAD,
    ),
    compass_fault=_TEXT,
    vehicle=_one_of("a kind of vehicle", TURNING),
    rotor=_optional(_ROTOR),
    coverage=_object(rest_s=_NUMBER, moving_s=_NUMBER, swing_deg=_list(_NUMBER, 3), face_s=_list(_NUMBER, 6)),
    held_out=_OBJECT,
    findings=_list(_TEXT),
)
_LINK = _object(a=_TEXT, b=_TEXT, lag=_COUNT, distance=_number("from 0 to 1", 0, 1))
_ROWS = _list(_list(_FIGURE))
_RELATION = _object(
    socket=_COUNT,
    output=_TEXT,
    output_per_unit=_FIGURE,
    input=_TEXT,
    input_per_unit=_FIGURE,
    kept=_FLAG,
    use=_TEXT,
    held_out=_FIGURE,
    support=_list(_FIGURE),
    # `Relation.from_arrays` checks that these agree with each other.
    arrays=_object(
        source=_ROWS,
        target=_ROWS,
        periods=_list(_number("a period", 0, 1e9), 2),
        weights=_ROWS,
        decoded=_ROWS,
        counts=_list(_FIGURE),
    ),
)
_PROBLEM = _object(
    severity=_one_of("a severity", SEVERITIES),
    text=_TEXT,
    angle=_one_of("an angle's name", LEAST_DEG),
    effect_deg=_SPREAD,
    corrected=_FLAG,
    advice=_TEXT,
)
_TRIPLES = _list(_list(_NUMBER, 3))
_DIAGNOSIS = _object(
    verdict=_object(tilt_deg=_SPREAD, heading_deg=_optional(_SPREAD), problems=_list(_PROBLEM)),
    angles_deg=_TRIPLES,
    vibration_m_s2=_list(_NUMBER),
    logged_ut=_TRIPLES,
    corrected_ut=_TRIPLES,
)
_LEARNED = _object(
    calibration=_CALIBRATION,
    up_axis=_one_of("an axis", AXES),
    frame_chosen=_FLAG,
    diagnosis=_optional(_DIAGNOSIS),
    network=_object(nodes=_list(_TEXT), links=_list(_LINK), step_s=_NUMBER),
    relations=_list(_RELATION),
    replay=_object(t_s=_list(_NUMBER), before=_list(_list(_FIGURE, 2)), after=_list(_list(_FIGURE, 2))),
)
_ABOUT = _object(quantiser=_QUANTISER, sensors=_TEXT, findings=_list(_TEXT), learned=_OBJECT)


def check_about(about: Json) -> None:
    """Raise Damaged, with the first key at fault. `learned` is empty, a calibration alone, or whole."""
    _ABOUT(about, "")
    learned = about["learned"]
    if learned.keys() == {"calibration"}:
        _CALIBRATION(learned["calibration"], "learned.calibration")
    elif learned:
        _LEARNED(learned, "learned")
        network, replay = learned["network"], learned["replay"]
        if not {link[end] for link in network["links"] for end in "ab"} <= set(network["nodes"]):
            raise Damaged("learned.network links a channel that it does not have")
        if not 0 < len(replay["t_s"]) == len(replay["before"]) == len(replay["after"]):
            raise Damaged("learned.replay has lists that are empty or of unequal length")
        if (traces := learned["diagnosis"]) and not (
            len(traces["angles_deg"]) == len(traces["vibration_m_s2"]) == len(replay["t_s"])
            and len(traces["logged_ut"]) == len(traces["corrected_ut"])
        ):
            raise Damaged("learned.diagnosis has lists of unequal length")
