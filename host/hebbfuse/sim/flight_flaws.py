"""What can be wrong with simulated sensors: lasting flaws, which learning should find, and passing faults."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats, Vector
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import SI, Units

SensorName = Literal["gyro", "accel", "mag"]

_ZERO = (0.0, 0.0, 0.0)
REFERENCE_C = 25.0  # the temperature at which the stated bias and offset hold


def mounting(order: str = "x, y, z", twist_deg: Vector = _ZERO) -> Floats:
    """The matrix of a chip that reads, say, "y, x, -z" of a vector, after a turn by the rotation vector `twist_deg`."""
    names = order.replace(" ", "").lower().split(",")
    if sorted(name.removeprefix("-") for name in names) != ["x", "y", "z"]:
        raise HebbfuseError(f'a mounting names each axis once, such as "y, x, -z"; not {order!r}')
    rows = np.array([np.eye(3)["xyz".index(name[-1])] * (-1 if name[0] == "-" else 1) for name in names])
    return rows @ rotations.to_matrix(rotations.from_rotvec(np.radians(twist_deg)))


@dataclass(frozen=True, eq=False)
class Flaws:
    """The known answers. The defaults are well-mounted sensors in SI units, with nothing but a little noise.

    With w, f and m the true rate, specific force and field in the gyro's axes, each taken its own delay ago:

        gyro  = gyro_matrix @ (w + gyro_cubic * w³) + gyro_bias(temperature)
        accel = accel_gain * (accel_mounting @ f) + accel_offset(temperature)
        mag   = soft_iron @ mag_mounting @ m + hard_iron_ut + motor_field(throttle)

    Noise is added, then each is clipped to its range and divided by its unit.
    """

    board_mounting: Floats = field(default_factory=mounting)  # forward-left-up to the gyro's axes; may not mirror
    accel_mounting: Floats = field(default_factory=mounting)  # the gyro's axes to the chip's; may mirror
    mag_mounting: Floats = field(default_factory=mounting)

    units: Units = SI  # what one unit of the log is worth
    counts: bool = False  # round to whole units
    units_stated: bool = True
    mag_sign_known: bool = False

    gyro_matrix: Floats = field(default_factory=mounting)  # gain on the diagonal, cross-axis errors off it
    gyro_cubic: Vector = _ZERO  # in (rad/s)⁻²
    gyro_bias_rad_s: Vector = _ZERO
    accel_gain: Vector = (1.0, 1.0, 1.0)
    accel_offset_m_s2: Vector = _ZERO
    soft_iron: Floats = field(default_factory=mounting)
    hard_iron_ut: Vector = _ZERO

    gyro_delay_s: float = 0.0
    accel_delay_s: float = 0.0
    mag_delay_s: float = 0.0
    mag_rate_hz: float | None = 50.0  # None: no compass

    motor_field_ut: Vector = _ZERO  # at full throttle
    motor_exponent: float = 2.0
    drag_per_s: float = 0.4
    vibration_m_s2: float = 0.0  # RMS at full throttle, growing with its square
    vibration_rad_s: float = 0.0

    start_c: float = REFERENCE_C
    warm_up_c: float = 0.0
    warm_up_s: float = 40.0  # time constant
    gyro_bias_per_c: Vector = _ZERO
    gyro_bias_per_c2: Vector = _ZERO
    accel_offset_per_c: Vector = _ZERO

    field_ut: float = 48.0
    dip_deg: float = 64.0  # negative in the southern hemisphere

    gyro_noise_rad_s: float = 0.002  # RMS of each sample
    accel_noise_m_s2: float = 0.02
    mag_noise_ut: float = 0.3
    gyro_range_rad_s: float = math.radians(2000)
    accel_range_m_s2: float = 156.9
    mag_range_ut: float = 800.0

    unrelated_columns: int = 0  # extras `aux1`, `aux2`, ... that have nothing to do with the sensors
    motor_columns: bool = False  # log `motor1` to `motor4`, whose mean is the throttle, in its place

    def earth_field(self) -> Floats:
        """The undisturbed field in µT, east-north-up, with no declination."""
        dip = math.radians(self.dip_deg)
        return self.field_ut * np.array([0.0, math.cos(dip), -math.sin(dip)])

    def temperature(self, t_s: Floats) -> Floats:
        """The chips' temperature in °C."""
        return self.start_c - self.warm_up_c * np.expm1(-t_s / self.warm_up_s)

    def gyro_bias(self, temperature_c: Floats) -> Floats:
        """The bias (n, 3) in rad/s."""
        rise = (temperature_c - REFERENCE_C)[:, None]
        return rise * self.gyro_bias_per_c + rise**2 * self.gyro_bias_per_c2 + self.gyro_bias_rad_s

    def accel_offset(self, temperature_c: Floats) -> Floats:
        """The offset (n, 3) in m/s², in the accelerometer's axes."""
        return np.outer(temperature_c - REFERENCE_C, self.accel_offset_per_c) + self.accel_offset_m_s2

    def motor_field(self, throttle: Floats) -> Floats:
        """The motors' field (n, 3) in µT, in the compass's axes."""
        return np.outer(throttle**self.motor_exponent, self.motor_field_ut)


@dataclass(frozen=True)
class Fault:
    """Something that goes wrong from `start_s` until `end_s`."""

    start_s: float
    end_s: float = math.inf


@dataclass(frozen=True)
class NearbyMagnet(Fault):
    """A field fixed to the room, east-north-up, that swells and fades over a second as the vehicle passes."""

    field_ut: Vector = (30.0, -10.0, 15.0)


@dataclass(frozen=True)
class StuckMagnet(Fault):
    """A field fixed to the vehicle, in the gyro's axes, that appears at once."""

    field_ut: Vector = (25.0, -15.0, 10.0)


@dataclass(frozen=True)
class ChangedRoom(Fault):
    """The earth's field turns anticlockwise seen from above, and takes another dip and strength."""

    turn_deg: float = 0.0
    dip_change_deg: float = -12.0
    gain: float = 0.75


@dataclass(frozen=True)
class Overrange(Fault):
    """A whole turn about the gyro's x axis, too fast for the default range if it takes under 0.39 s."""

    end_s: float = field(init=False)
    duration_s: float = 0.3

    def __post_init__(self) -> None:
        object.__setattr__(self, "end_s", self.start_s + self.duration_s)


@dataclass(frozen=True)
class Clipping(Fault):
    """Shaking so hard that the accelerometer clips."""

    shake_m_s2: float = 120.0


@dataclass(frozen=True)
class Gap(Fault):
    """Samples are lost."""


@dataclass(frozen=True)
class Dead(Fault):
    """A sensor reads zero; a compass gives no samples."""

    sensor: SensorName = "mag"


@dataclass(frozen=True)
class Stuck(Fault):
    """A sensor repeats one reading."""

    sensor: SensorName = "mag"


# A cheap frame: the compass is turned and twisted, and lies beside the power leads.
BADLY_BUILT = Flaws(
    mag_mounting=mounting("y, -x, z", twist_deg=(3.0, -4.0, 9.0)),
    mag_sign_known=True,
    gyro_matrix=np.array([[1.015, 0.005, -0.004], [-0.003, 0.988, 0.006], [0.005, -0.004, 1.01]]),
    gyro_cubic=(-1e-4, 1.5e-4, -1e-4),
    gyro_bias_rad_s=(0.012, -0.018, 0.008),
    accel_gain=(1.012, 0.99, 1.02),
    accel_offset_m_s2=(0.2, -0.15, 0.3),
    soft_iron=np.array([[1.07, 0.04, -0.02], [0.04, 0.94, 0.03], [-0.02, 0.03, 1.0]]),
    hard_iron_ut=(14.0, -9.0, 21.0),
    mag_delay_s=0.018,
    motor_field_ut=(16.0, -11.0, 14.0),
    motor_exponent=2.2,
    vibration_m_s2=2.5,
    vibration_rad_s=0.04,
    warm_up_c=14.0,
    gyro_bias_per_c=(3e-4, -2e-4, 4e-4),
    gyro_bias_per_c2=(1e-5, 1e-5, -1.5e-5),
    accel_offset_per_c=(0.004, -0.003, 0.008),
)
