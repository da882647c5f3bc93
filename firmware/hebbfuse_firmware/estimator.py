"""The estimator, as a flight loop sees it."""

import math
import struct
from array import array
from typing import Any

from hebbfuse_firmware import kernel
from hebbfuse_firmware.speed_input import speed_word
from hebbfuse_protocol.image import fault, zeros
from hebbfuse_protocol.layout import COUNTS_PER_VALUE, FRAME, GYRO_TRIAD, TRIAD_WORDS
from hebbfuse_protocol.output import ANGLE_ONE, OUTPUT_WORDS, QUATERNION_ONE
from hebbfuse_protocol.record import ABSENT, ACCEL, DT_US, FRESH, GYRO, MAG, RECORD_WORDS, SPEED, TEMPERATURE, THROTTLE

DEGREE = math.pi / 180 * ANGLE_ONE


class Estimator:
    """Call `update` once a sample, or fill `record` and call `step`; then read `output`. None of these allocates.

    Args:
        room: spare words that may hold the state, in place of new ones.

    Attributes:
        nose: the gyro axis that points forward for `euler_deg`: "x", "y", "-x" or "-y".
    """

    def __init__(self, image: array, room: Any = ()) -> None:
        self.state = zeros(kernel.STATE_WORDS, room)
        self.record = zeros(RECORD_WORDS)
        self.output = zeros(OUTPUT_WORDS)
        self.record[THROTTLE] = self.record[TEMPERATURE] = self.record[SPEED] = ABSENT
        self.nose = "x"
        self.restart(image)

    def restart(self, image: array) -> None:
        """Start afresh on these tables, keeping only the declination."""
        reason = fault(image)
        if reason:
            raise ValueError(reason)
        self.image = image
        offset = self.state[kernel.HEADING_OFFSET]
        for words in (self.state, self.output):
            for i in range(len(words)):
                words[i] = 0
        self.state[kernel.HEADING_OFFSET] = offset

    def step(self) -> None:
        """Fuse the sample in `record`."""
        kernel.step(self.state, self.image, self.record, self.output)

    def update(
        self, dt_us: int, gx: int, gy: int, gz: int, ax: int, ay: int, az: int, mx: int = 0, my: int = 0, mz: int = 0
    ) -> None:
        """Fuse one sample of counts. Leave the compass out, or repeat its values, when it has nothing new."""
        r = self.record
        r[DT_US] = dt_us
        r[GYRO], r[GYRO + 1], r[GYRO + 2] = gx, gy, gz
        r[ACCEL], r[ACCEL + 1], r[ACCEL + 2] = ax, ay, az
        r[FRESH] = 0
        if (mx or my or mz) and (mx != r[MAG] or my != r[MAG + 1] or mz != r[MAG + 2]):
            r[MAG], r[MAG + 1], r[MAG + 2] = mx, my, mz
            r[FRESH] = 1
        kernel.step(self.state, self.image, r, self.output)

    def update_values(self, dt_us: int, *values: float, speed: Any = ...) -> None:
        """As `update`, for six or nine values in the form that the model's learning log had. Floats allocate.

        `speed`, if given, goes to `set_speed`.
        """
        if speed is not ...:
            self.set_speed(speed)
        counts = []
        for i, value in enumerate(values):
            word = self.image[GYRO_TRIAD + i // 3 * TRIAD_WORDS + COUNTS_PER_VALUE]
            if not word:
                raise ValueError("these tables take counts; call update, or flash a model")
            counts.append(round(min(max(value * struct.unpack("<f", struct.pack("<i", word))[0], -32767), 32767)))
        self.update(dt_us, *counts)

    def set_speed(self, speed_m_s: float | None) -> None:
        """Give the speed that holds from now on; None means unknown."""
        self.record[SPEED] = speed_word(speed_m_s)

    def refresh(self) -> None:
        """Bring the outputs that are written on request up to date."""
        kernel.refresh(self.state, self.image, self.record, self.output)

    def quaternion(self) -> tuple[float, float, float, float]:
        """w, x, y, z of the turn from the gyro's axes to east-north-up. Floats allocate."""
        o = self.output
        return o[0] / QUATERNION_ONE, o[1] / QUATERNION_ONE, o[2] / QUATERNION_ONE, o[3] / QUATERNION_ONE

    def euler_deg(self) -> tuple[float, float, float]:
        """Roll, pitch and yaw of the nose, in the model's own frame. Floats allocate."""
        w, x, y, z = self.quaternion()
        if self.image[FRAME]:
            w, x, y, z = -x - y, w + z, w - z, y - x
        for _ in range(("x", "y", "-x", "-y").index(self.nose)):  # quarter turns about the body's z
            w, x, y, z = w - z, x + y, y - x, z + w
        down_y, down_z = 2 * (w * x + y * z), w * w - x * x - y * y + z * z
        pitch = math.atan2(2 * (w * y - x * z), math.sqrt(down_y * down_y + down_z * down_z))
        yaw = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
        return math.degrees(math.atan2(down_y, down_z)), math.degrees(pitch), math.degrees(yaw)

    def set_declination(self, east_deg: float) -> None:
        """Refer heading to true north, where magnetic north lies so far east of it. It takes effect within 0.3 s."""
        self.state[kernel.HEADING_OFFSET] = -round(east_deg * DEGREE)

    def zero_heading(self) -> None:
        """Make the present yaw zero, in place of any declination. It takes effect within 0.3 s."""
        yaw_deg = self.euler_deg()[2]
        offset = self.state[kernel.HEADING_OFFSET] + round((yaw_deg if self.image[FRAME] else -yaw_deg) * DEGREE)
        self.state[kernel.HEADING_OFFSET] = offset % round(360 * DEGREE)
