"""Running the estimator over simulated flights, and measuring it against their truth."""

import numpy as np

from hebbfuse import scoring
from hebbfuse.core import rotations
from hebbfuse.model import Model
from hebbfuse.tracking import replay


def track(flight, model=None, **options):
    return replay(model or Model.blank(), flight.log, "enu", **options)


def during(flight, start_s, end_s=np.inf):
    return (flight.log.t_s >= start_s) & (flight.log.t_s < end_s)


def errors(flight, attitude, start_s=0.0, end_s=np.inf):
    rows = during(flight, start_s, end_s)
    return scoring.errors(attitude.quaternion[rows], flight.attitude[rows])


def worst_deg(quaternions, truth):
    return np.degrees(rotations.angle(rotations.multiply(quaternions, rotations.conjugate(truth)))).max()


def flagged(flight, attitude, flag, start_s=0.0, end_s=np.inf):
    """The share of rows that carry a status flag."""
    return (attitude.status[during(flight, start_s, end_s)] & flag > 0).mean()
