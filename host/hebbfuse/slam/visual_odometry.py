"""Joins the tracker's motions, which have no length, into a planar path of one scale."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solveh_banded

from hebbfuse.core.arrays import Floats
from hebbfuse.slam import poses
from hebbfuse.slam.corners import CameraStep

CAMERA_HEIGHT_M = 1.5  # nominal: one camera cannot measure it

# Spreads of each cue to a step's log length.
GROWTH_SD = 0.015  # beyond what the points' scatter shows
GROUND_SD = 0.15
SCENE_SD = 2.0  # the scene keeps its depth only loosely, and its errors last for many steps
STEADY_SD = 0.3  # the speed stays as it was


def reckon(motions: Sequence[CameraStep], durations_s: Floats) -> Floats:
    """The key frames' poses, in nominal metres. Where the camera saw nothing, the rate of turn is interpolated."""
    lengths_m = CAMERA_HEIGHT_M * step_lengths(motions, durations_s)
    steps = level_steps(motions)
    steps[:, :2] *= lengths_m[:, None]
    seen, middle_s = ~np.isnan(steps[:, 2]), np.cumsum(durations_s) - durations_s / 2
    steps[:, 2] = durations_s * np.interp(middle_s, middle_s[seen], (steps[:, 2] / durations_s)[seen])
    return poses.integrate(steps)


def step_lengths(motions: Sequence[CameraStep], durations_s: Floats) -> Floats:
    """Each step's length in camera heights, by robust least squares on its logarithm.

    Tracked points compare neighbouring steps well but drift. The ground does not drift, but is often hidden or
    blank. Where both fail, the scene's depth and the speed are taken to stay as they were.
    """
    parallax, growth, scatter = np.array([(m.parallax, m.growth, m.growth_sd) for m in motions]).T
    ground, distinctness = np.array([motion.ground for motion in motions]).transpose(1, 2, 0)
    ground = np.log(np.where(distinctness > 0, ground, np.nan))
    trust = distinctness**2 / (1 + distinctness**2)
    scene = np.log(parallax)
    scene += np.nanmedian(ground - scene) if trust.any() else np.log(10)

    levels = np.vstack([ground, scene])
    level_sd = np.r_[np.full(len(ground), GROUND_SD), SCENE_SD][:, None]
    level_trust = np.vstack([trust, np.ones_like(scene)])
    changes = np.vstack([growth[1:], np.diff(np.log(durations_s))])
    change_sd = np.vstack([np.hypot(scatter[1:], GROWTH_SD), np.full(len(motions) - 1, STEADY_SD)])

    estimate = np.nan_to_num(scene, nan=np.nanmedian(scene))
    for forgiveness in (100, 8, 4, 2, 1, 1, 1, 1):
        pull = level_trust * _cauchy_weight(levels - estimate, level_sd, forgiveness)
        link = _cauchy_weight(changes - np.diff(estimate), change_sd, 3 * forgiveness)
        stiffness, push = link.sum(axis=0), np.nansum(link * changes, axis=0)
        bands = np.vstack([np.r_[0, -stiffness], pull.sum(axis=0) + np.r_[0, stiffness] + np.r_[stiffness, 0]])
        estimate = solveh_banded(bands, np.nansum(pull * levels, axis=0) + np.r_[0, push] - np.r_[push, 0])
    return np.exp(estimate)


def _cauchy_weight(miss: Floats, sd: Floats, forgiveness: float) -> Floats:
    return np.nan_to_num(1 / (sd**2 + (miss / forgiveness) ** 2))


def level_steps(motions: Sequence[CameraStep]) -> Floats:
    """The motions seen from above, as steps of unit length. The usual direction of travel tells the camera's pitch."""
    directions = np.array([motion.direction for motion in motions])
    travel = np.median(directions * np.sign(directions[:, 2:]), axis=0)
    pitch = np.arctan2(travel[1] * travel[2], 1 - travel[1] ** 2)
    ahead, left = np.array([0, np.sin(pitch), np.cos(pitch)]), np.array([-1, 0, 0])
    next_ahead = np.array([motion.rotation for motion in motions]) @ ahead
    return poses.join(directions @ (ahead + 1j * left), np.angle(next_ahead @ (ahead + 1j * left)))
