"""The verdict on a model that has just been learned, and the traces that its report draws."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from hebbfuse.calibration import Calibration
from hebbfuse.core import frames
from hebbfuse.core.arrays import Flags, Floats, Indices, Words
from hebbfuse.learning.corrections import motor_field_ut
from hebbfuse.learning.cycles import SmoothedFlight, pooled
from hebbfuse.learning.diagnosis.conditions import condition_problems, vibration_m_s2
from hebbfuse.learning.diagnosis.sensors import sensor_problems
from hebbfuse.model.verdict import SEVERITIES, Problem, Verdict, problem
from hebbfuse_protocol import layout

SETTLING_S = 10.0
USUAL_GAP_DEG = {"tilt": 3.0, "heading": 8.0}
TYPICAL_PERCENT = 68  # of the cycles, as for a standard deviation; a start under way or a crash would rule an RMS


def diagnose(
    flights: Sequence[SmoothedFlight],
    calibration: Calibration,
    image: Words,
    gaps_deg: Floats,
    shown: Indices,
    problems: Sequence[Problem | None],
) -> dict[str, Any]:
    """The model file's `learned.diagnosis`.

    Args:
        gaps_deg: (cycles, 2) how far the replay is from the smoother, in tilt and in heading.
        shown: the cycles that the report's traces show.
        problems: those that are known already.
    """
    gap_deg = np.percentile(gaps_deg[_counted(flights)], TYPICAL_PERCENT, axis=0)
    found = [
        *problems,
        *_straying(gap_deg),
        *sensor_problems(calibration),
        *condition_problems(flights, calibration, image, gaps_deg[:, 0]),
    ]
    ranked = sorted(filter(None, found), key=lambda one: (SEVERITIES.index(one.severity), one.corrected))
    verdict = Verdict(*_expected_deg(flights, calibration, gap_deg), tuple(ranked))
    attitude = pooled(flights, SmoothedFlight.middle_attitude)[shown]
    traces = {
        "angles_deg": frames.euler_deg(frames.from_enu(attitude, frames.FRAMES[image[layout.FRAME]])),
        "vibration_m_s2": vibration_m_s2(flights)[shown],
        **_compass_ut(flights, calibration, image, shown),
    }
    return {"verdict": asdict(verdict)} | {name: values.round(2).tolist() for name, values in traces.items()}


def _counted(flights: Sequence[SmoothedFlight]) -> Flags:
    """The cycles of motion, but for those in which the estimator settles after a start under way."""

    def counted(flight: SmoothedFlight) -> Flags:
        moving = flight.mean(flight.smoothed.rest) < 0.5
        settled = np.logical_or.accumulate(~moving) | (np.arange(len(moving)) > SETTLING_S * layout.CYCLES_PER_S)
        return moving & settled

    found = pooled(flights, counted) > 0
    return found | (not found.any())


def _straying(gap_deg: Floats) -> Iterator[Problem | None]:
    advice = "Record again, starting from rest, and compare. If it stays, do not rely on the estimate in such motion."
    for (angle, usual_deg), angle_deg in zip(USUAL_GAP_DEG.items(), gap_deg, strict=True):
        if angle_deg > usual_deg:
            yield problem("The estimator does not follow this log's motion well.", angle, angle_deg, advice)


def _expected_deg(flights: Sequence[SmoothedFlight], calibration: Calibration, gap_deg: Floats) -> tuple[float, Any]:
    """The replay's gap to the smoother, with what the smoother and the calibration may both have wrong."""
    tilt_rad = pooled(flights, lambda flight: flight.mean(flight.smoothed.tilt_spread_rad))[_counted(flights)]
    doubt, (tilt_gap_deg, heading_gap_deg) = calibration.doubt, gap_deg
    tilt_deg = np.hypot(tilt_gap_deg, np.degrees(max(np.median(tilt_rad), doubt.tilt_rad)))
    heading_deg = np.hypot(heading_gap_deg, np.degrees(doubt.least_heading_rad))
    return round(float(tilt_deg), 2), round(float(heading_deg), 2) if calibration.mag else None


def _compass_ut(
    flights: Sequence[SmoothedFlight], calibration: Calibration, image: Words, shown: Indices
) -> dict[str, Floats]:
    """One sample from each of these cycles that has any, as it was logged and as the model corrects it."""
    if not (mag := calibration.mag):
        return dict.fromkeys(("logged_ut", "corrected_ut"), np.empty((0, 3)))
    field_ut = pooled(flights, SmoothedFlight.one_compass_sample_ut)[shown]
    logged_ut = (field_ut @ np.linalg.inv(mag.matrix).T + mag.offset) @ mag.nominal.T
    known = np.isfinite(field_ut[:, 0])
    return {"logged_ut": logged_ut[known], "corrected_ut": (field_ut - motor_field_ut(flights, image)[shown])[known]}
