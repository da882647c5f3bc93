"""The attitude recipe of Axenie et al. (2016) as written: ratio cues, no lag, and one angle at a time."""

from typing import NamedTuple

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import Log
from hebbfuse.relations import Relation
from hebbfuse.relations.relation import PAPER_NEURONS

ANGLES = ("roll", "pitch", "yaw")
GYROS = ("∫Gx", "∫Gy", "∫Gz")
CUES = ("Ay/Az", "Ax/Az", "Mx/My")


class Recipe(NamedTuple):
    """One relation an angle, and (n, 3) roll, pitch and yaw in radians, counted from the first sample."""

    relations: list[Relation]
    from_gyro: Floats
    from_cues: Floats

    @property
    def fused(self) -> Floats:
        """The paper gives no formula for this step; here its two estimates count equally."""
        return (self.from_gyro + self.from_cues) / 2


def held_field(log: Log) -> Floats:
    """(n, 3) compass readings, bridged between fresh ones."""
    if log.mag is None:
        raise HebbfuseError("the paper's recipe needs a flight with a compass")
    fresh = np.isfinite(log.mag).all(axis=1)
    return np.column_stack([np.interp(log.t_s, log.t_s[fresh], axis[fresh]) for axis in log.mag.T])


def signals(log: Log) -> dict[str, Floats]:
    """The paper's six inputs: each gyro axis integrated alone, and the three ratios. The gyro must be in rad/s."""
    turned = np.cumsum(log.gyro * np.diff(log.t_s, prepend=log.t_s[0])[:, None], axis=0)
    (ax, ay, az), (mx, my, _) = log.accel.T, held_field(log).T
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = [np.where(np.isfinite(ratio), ratio, np.nan) for ratio in (ay / az, ax / az, mx / my)]
    return dict(zip(GYROS + CUES, [*turned.T, *ratios], strict=True))


def follow(log: Log) -> Recipe:
    """Learn each cue's relation to its integrated gyro axis, and decode it over the same flight."""
    inputs = signals(log)
    relations = [
        Relation.learn(inputs[cue], inputs[gyro], PAPER_NEURONS) for gyro, cue in zip(GYROS, CUES, strict=True)
    ]
    decoded = [relation.decode(inputs[cue]).mean for relation, cue in zip(relations, CUES, strict=True)]
    return Recipe(relations, np.column_stack([inputs[gyro] for gyro in GYROS]), np.column_stack(decoded))
