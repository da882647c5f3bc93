"""How far one attitude is from another, in the measures of the BROAD benchmark (Laidig et al., Data 6(7), 2021)."""

from dataclasses import dataclass

import numpy as np

from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats, pieces
from hebbfuse.core.checks import GAP_STEPS, usual_step_s


@dataclass(frozen=True)
class Errors:
    """Root mean square errors.

    Attributes:
        total_deg: the whole rotation between the two.
        inclination_deg, heading_deg: its parts about a level axis and about the vertical.
        relative_deg: the total once the mean heading error, `offset_deg` (anticlockwise from above), is taken out.
    """

    total_deg: float
    inclination_deg: float
    heading_deg: float
    relative_deg: float
    offset_deg: float
    rows: int


def error_angles(attitude: Floats, reference: Floats) -> Floats:
    """(n, 3) inclination, signed heading and total error in radians.

    Both (n, 4) turn the same body axes into the same earth frame, whose z is vertical.
    """
    error = rotations.normalise(rotations.multiply(attitude, rotations.conjugate(reference)))
    w, x, y, z = error.T
    heading = np.arctan2(2 * w * z, w * w - z * z)
    return np.column_stack([2 * np.arctan2(np.hypot(x, y), np.hypot(w, z)), heading, rotations.angle(error)])


def errors(attitude: Floats, reference: Floats) -> Errors:
    """The root mean squares of `error_angles`."""
    angles = np.empty((4, len(attitude)))
    for rows in pieces(len(attitude)):
        angles[:3, rows] = error_angles(attitude[rows], reference[rows]).T
    offset = np.arctan2(np.sin(angles[1]).sum(), np.cos(angles[1]).sum())
    back = rotations.from_rotvec([0.0, 0.0, -offset])
    for rows in pieces(len(attitude)):
        aligned = rotations.multiply(back, attitude[rows])
        angles[3, rows] = rotations.angle(rotations.multiply(aligned, rotations.conjugate(reference[rows])))
    rms_deg = np.degrees(np.sqrt(np.mean(np.square(angles, out=angles), 1)))
    inclination_deg, heading_deg, total_deg, relative_deg = rms_deg.tolist()
    return Errors(total_deg, inclination_deg, heading_deg, relative_deg, float(np.degrees(offset)), len(attitude))


def at_times(wanted_s: Floats, t_s: Floats, quaternions: Floats) -> Floats:
    """Quaternions interpolated to other times; NaN outside the known times and in their gaps."""
    known = np.flatnonzero(np.isfinite(t_s + quaternions[:, 0]))
    known = known[np.argsort(t_s[known], kind="stable")]
    found = np.full((len(wanted_s), 4), np.nan)
    if len(known) > 1:
        t_s, step_s = t_s[known], usual_step_s(t_s[known])
        quaternions = quaternions[known]
        for rows in pieces(len(wanted_s)):
            now_s = wanted_s[rows]
            after = np.searchsorted(t_s, now_s).clip(1, len(t_s) - 1)
            near = np.minimum(np.abs(t_s[after] - now_s), np.abs(t_s[after - 1] - now_s)) <= step_s / 100
            inside = (t_s[0] <= now_s) & (now_s <= t_s[-1]) & (t_s[after] - t_s[after - 1] <= GAP_STEPS * step_s)
            around = slice(after.min() - 1, np.searchsorted(t_s, t_s[after.max()], "right"))
            found[rows][near | inside] = rotations.interpolate(now_s[near | inside], t_s[around], quaternions[around])
    return found
