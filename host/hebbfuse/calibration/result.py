"""What calibration finds."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from hebbfuse.calibration.coverage import Coverage
from hebbfuse.calibration.trajectory.sensors import Rotor, Sensor
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats
from hebbfuse.core.log import SI, Log

LEVEL_DIP_DEG = 5.0
_DOUBT_VECTORS = ("bias_rad_s", "iron_ut")


@dataclass(frozen=True, eq=False, kw_only=True)
class SensorCalibration(Sensor):
    """A `Sensor`, with what else was learned about it.

    Attributes:
        nominal: (3, 3) `matrix` with only the unit and the signed axis order.
        margin: how many times the next best axis order's misfit is this one's. None for the gyro, and where the
            motion did not tell the orders apart.
        noise: one sample's spread on each axis, in physical units, over the quietest tenth of the log.
    """

    nominal: Floats
    margin: float | None = None
    noise: float = 0.0

    @property
    def unit(self) -> float:
        """The nominal worth of one of the log's units."""
        return float(np.abs(self.nominal).max())

    @property
    def axes(self) -> str:
        """The sensor's axes that lie along the gyro's x, y and z, such as "y, x, -z"."""
        return ", ".join(("-" if row.sum() < 0 else "") + "xyz"[np.abs(row).argmax()] for row in self.nominal)

    @property
    def twist(self) -> Floats:
        """The quaternion by which it is turned beyond `nominal`."""
        return rotations.from_matrix(self.matrix @ np.linalg.inv(self.nominal))

    @property
    def turn_deg(self) -> float:
        """The whole angle between its axes and the gyro's; 180 if they are mirrored."""
        mirrored = np.linalg.det(self.matrix) < 0
        return 180.0 if mirrored else float(np.degrees(rotations.angle(rotations.from_matrix(self.matrix / self.unit))))

    @property
    def stretch(self) -> float:
        """The largest gain error or cross-axis term that is corrected, as a fraction."""
        correction = self.matrix @ np.linalg.inv(self.nominal) @ rotations.to_matrix(self.twist).T
        return float(np.abs(correction - np.eye(3)).max())

    def to_dict(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("matrix", "offset", "nominal")}
        return arrays | {"delay_s": self.delay_s, "margin": self.margin, "noise": self.noise}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "SensorCalibration":
        shapes = {"matrix": (3, 3), "offset": (3,), "nominal": (3, 3)}
        arrays: dict[str, Any] = {name: np.array(stored[name], float).reshape(shape) for name, shape in shapes.items()}
        return cls(**stored | arrays)


@dataclass(frozen=True, eq=False)
class Doubt:
    """The standard deviations that the log has left in the constants. Vectors are in the gyro's axes.

    Attributes:
        tilt_rad: what the accelerometer's offset and mounting may still add to the tilt.
        iron_ut: of the hard iron, by the likeliest account of the compass.
        heading_rad: what the hard iron may add to the heading, by all accounts.
        north_rad: what the compass's mounting may add to the heading.
        dip_rad: of the field's dip.
    """

    bias_rad_s: Floats
    tilt_rad: float
    iron_ut: Floats
    heading_rad: float
    north_rad: float
    dip_rad: float

    @property
    def least_heading_rad(self) -> float:
        """No heading that rests on these constants is surer than this."""
        return min(float(np.hypot(self.north_rad, self.heading_rad)), np.pi)


@dataclass(frozen=True, eq=False)
class Calibration:
    """The constants of one set of sensors.

    Attributes:
        mag: None without a usable compass. Its offset is the hard iron at the start of the first log.
        field_ut: the field's strength; 50 where the compass's unit is unknown, 0 without a compass.
        dip_deg: the field's angle below the horizontal.
        up: the direction that is uppermost where the log rests, or else mostly moves, in the gyro's axes.
        signs_confirmed: more than custom says that the accelerometer does not read the negative.
        compass_fault: why the logs' compass is left out, if it is.
        vehicle: "hand", "multirotor", "aeroplane" or "level" (any other that stays upright). It chooses the advice.
        rotor: the drag model, if the logs are of a multirotor in flight.
        held_out: for each group of constants that was tried, how much it lowered the weighted squared error on
            stretches that it was not fitted to. Groups with no gain stay at their nominal values.
        findings: the same in plain words, one line each.
    """

    gyro: SensorCalibration
    accel: SensorCalibration
    mag: SensorCalibration | None
    field_ut: float
    dip_deg: float
    up: Floats
    signs_confirmed: bool
    doubt: Doubt
    compass_fault: str
    vehicle: str
    rotor: Rotor | None
    coverage: Coverage
    held_out: dict[str, float]
    findings: tuple[str, ...]

    @property
    def z_down(self) -> bool:
        """Whether the gyro's z axis usually points down."""
        return bool(self.up[2] < -0.5)

    @property
    def hemisphere(self) -> str | None:
        """The side of the magnetic equator that the field implies, if its dip is clear."""
        if self.mag is None or abs(self.dip_deg) < max(LEVEL_DIP_DEG, 2 * np.degrees(self.doubt.dip_rad)):
            return None
        return "north" if self.dip_deg > 0 else "south"

    @property
    def field_enu_ut(self) -> Floats:
        dip = np.radians(self.dip_deg)
        return self.field_ut * np.array([0.0, np.cos(dip), -np.sin(dip)])

    def apply(self, log: Log) -> Log:
        """The log in physical units and the gyro's axes. Delays are not undone."""
        mag = None if self.mag is None or log.mag is None else self.mag.apply(log.mag)
        gyro, accel = self.gyro.apply(log.gyro), self.accel.apply(log.accel)
        return replace(log, gyro=gyro, accel=accel, mag=mag, units=SI, sensors="", mag_sign_known=True)

    def to_dict(self) -> dict[str, Any]:
        """Everything, in JSON's types."""
        return vars(self) | {
            "gyro": self.gyro.to_dict(),
            "accel": self.accel.to_dict(),
            "mag": self.mag and self.mag.to_dict(),
            "up": self.up.tolist(),
            "doubt": {name: np.asarray(value).tolist() for name, value in vars(self.doubt).items()},
            "rotor": self.rotor and vars(self.rotor) | {"thrust": self.rotor.thrust.tolist()},
            "coverage": asdict(self.coverage),
            "findings": list(self.findings),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Calibration":
        parts: dict[str, Any] = {
            "gyro": SensorCalibration.from_dict(stored["gyro"]),
            "accel": SensorCalibration.from_dict(stored["accel"]),
            "mag": stored["mag"] and SensorCalibration.from_dict(stored["mag"]),
            "up": _vector(stored["up"]),
            "doubt": Doubt(**stored["doubt"] | {name: _vector(stored["doubt"][name]) for name in _DOUBT_VECTORS}),
            "rotor": stored["rotor"] and Rotor(**stored["rotor"] | {"thrust": _vector(stored["rotor"]["thrust"])}),
            "coverage": Coverage(**stored["coverage"]),
            "findings": tuple(stored["findings"]),
        }
        return cls(**stored | parts)


def _vector(stored: list[float]) -> Floats:
    return np.array(stored, float).reshape(3)
