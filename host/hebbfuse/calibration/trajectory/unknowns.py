"""What the fit estimates: tracks that have a value at each knot, and constants."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from hebbfuse.calibration.trajectory.sensors import Sensor
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats

MOTION_TRACKS = ("angle", "bias", "velocity", "position")
COMPASS_TRACKS = ("field", "iron")

_TURNS = rotations.cross_matrix(np.eye(3))
# The ways in which a sensor's matrix can be wrong. Together they span all nine entries.
SHAPES = {
    "scale": np.eye(3)[None],
    "gains": np.array([np.diag([1.0, -1.0, 0.0]) / np.sqrt(2), np.diag([1.0, 1.0, -2.0]) / np.sqrt(6)]),
    "shear": np.abs(_TURNS),
    "turn": _TURNS,
}
STRETCHING = ("scale", "gains", "shear")
_STRETCHES = np.concatenate([SHAPES[part] for part in STRETCHING]).transpose(1, 2, 0)
# Constants are named "owner part". Offsets are in the units and axes that the starting matrix gives.
SIZES = {name: len(shapes) for name, shapes in SHAPES.items()} | {
    "offset": 3,
    "delay": 1,
    "field": 2,  # the earth's field, north and up
    "lever": 3,  # from the point that the body turns about to the sensor
    "aim": 2,  # of a direction, towards the two axes across it
    "drag": 1,
    "trim": 2,  # sideways force at no speed
}


def shaped(stretch: Floats, turn_rad: Floats) -> Floats:
    """The matrix (3, 3) that turns by a rotation vector and then stretches, by the scale, gains and shear in SHAPES."""
    matrix = np.eye(3) + _STRETCHES @ stretch
    return matrix @ rotations.to_matrix(rotations.from_rotvec(turn_rad)) if turn_rad.any() else matrix


@dataclass
class Constants:
    """Starting values, and the changes from them that the fit has found.

    Attributes:
        start: by "gyro", "accel" and, with a compass, "mag".
        start_field_ut: the earth's field, east-north-up.
        spreads: for each constant that may change, how far it is expected to.
    """

    start: dict[str, Sensor]
    start_field_ut: Floats
    spreads: dict[str, float | Floats]
    changes: dict[str, Floats] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Floats:
        return self.changes[name] if name in self.changes else np.zeros(SIZES[name.split()[1]])

    def correction(self, owner: str) -> Floats:
        """The matrix that follows the starting one."""
        return shaped(np.concatenate([self[f"{owner} {part}"] for part in STRETCHING]), self[f"{owner} turn"])

    def sensor(self, owner: str) -> Sensor:
        start = self.start[owner]
        matrix = self.correction(owner) @ start.matrix
        offset = start.offset + np.linalg.solve(start.matrix, self[f"{owner} offset"])
        return Sensor(matrix, offset, start.delay_s + float(self[f"{owner} delay"][0]))

    @property
    def field_ut(self) -> Floats:
        return self.start_field_ut + np.append(0.0, self["earth field"])

    @property
    def columns(self) -> dict[str, slice]:
        """Where each free constant lies in the vector of all of them."""
        ends = itertools.accumulate(len(self[name]) for name in self.spreads)
        return {name: slice(end - len(self[name]), end) for name, end in zip(self.spreads, ends, strict=True)}

    def vector(self) -> Floats:
        return np.concatenate([[], *(self[name] for name in self.spreads)])

    def spread_vector(self) -> Floats:
        return np.concatenate([[], *(np.full(len(self[name]), spread) for name, spread in self.spreads.items())])

    def move(self, change: Floats) -> None:
        for name, columns in self.columns.items():
            if name.endswith("turn"):
                turned = rotations.multiply(rotations.from_rotvec(change[columns]), rotations.from_rotvec(self[name]))
                self.changes[name] = rotations.to_rotvec(turned)
            else:
                self.changes[name] = self[name] + change[columns]
