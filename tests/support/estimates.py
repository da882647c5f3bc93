"""Running the estimator over simulated flights, and measuring it against their truth."""

from dataclasses import replace

import numpy as np

from hebbfuse import scoring
from hebbfuse.core import rotations
from hebbfuse.core.accuracy import error_angles
from hebbfuse.model import Model
from hebbfuse.tracking import replay


def track(flight, model=None, **options):
    return replay(model or Model.blank(), flight.log, "enu", **options)


def during(flight, start_s, end_s=np.inf):
    return (flight.log.t_s >= start_s) & (flight.log.t_s < end_s)


def part(flight, start_s, end_s=np.inf):
    """The flight as a recording that began late, or ended early, would have it."""
    kept = np.flatnonzero(during(flight, start_s, end_s))
    rows = slice(kept[0], kept[-1] + 1)
    truth = {name: getattr(flight, name)[rows] for name in ("attitude", "acceleration_m_s2", "throttle")}
    return replace(flight, log=flight.log.rows(rows), **truth)


def errors(flight, attitude, start_s=0.0, end_s=np.inf):
    rows = during(flight, start_s, end_s)
    return scoring.errors(attitude.quaternion[rows], flight.attitude[rows])


def overconfident(flight, attitude, start_s=0.0, end_s=np.inf):
    """The shares of rows whose tilt, and whose heading, is off by more than three reported standard deviations."""
    tilt_deg, heading_deg, _ = np.degrees(np.abs(error_angles(attitude.quaternion, flight.attitude))).T
    rows = during(flight, start_s, end_s)
    return (tilt_deg > 3 * attitude.tilt_sd_deg)[rows].mean(), (heading_deg > 3 * attitude.heading_sd_deg)[rows].mean()


def worst_deg(quaternions, truth):
    return np.degrees(rotations.angle(rotations.multiply(quaternions, rotations.conjugate(truth)))).max()


def flagged(flight, attitude, flag, start_s=0.0, end_s=np.inf):
    """The share of rows that carry a status flag."""
    return (attitude.status[during(flight, start_s, end_s)] & flag > 0).mean()
