"""The estimator, as a flight loop sees it. docs/controller.md describes its outputs."""

import math
import os
from array import array
from typing import Any

from hebbfuse_firmware import kernel
from hebbfuse_firmware.framing import fill
from hebbfuse_firmware.inputs import speed_word, throttle_word
from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.store import SAVED_FILE
from hebbfuse_firmware.viper import native
from hebbfuse_protocol import layout, output, record
from hebbfuse_protocol.words import fault, zeros

UNIT_DEG = math.degrees(1 / output.ANGLE_ONE)


class Estimator:
    """Call `update` once a sample, or fill `record` and call `step`; then read `output`. None of these allocates.

    Attributes:
        attitude, angles, rates, acceleration: live views of `output`, as integers.
    """

    def __init__(self, image: array) -> None:
        self.state = zeros(at.STATE_WORDS)
        self.record = zeros(record.RECORD_WORDS)
        self.output = zeros(output.OUTPUT_WORDS)
        self.record[record.THROTTLE] = self.record[record.TEMPERATURE] = self.record[record.SPEED] = record.ABSENT
        words = memoryview(self.output)
        self.attitude = words[output.QUATERNION : output.QUATERNION + 4]
        self.angles = words[output.ROLL : output.ROLL + 3]
        self.rates = words[output.RATE : output.RATE + 3]
        self.acceleration = words[output.LINEAR : output.LINEAR + 3]
        self.restart(image)

    def restart(self, image: array) -> None:
        """Start afresh on these tables, keeping only the alignment and the declination."""
        reason = fault(image)
        if reason:
            raise ValueError(reason)
        self.image = image
        state = self.state
        offset = state[at.HEADING_OFFSET]
        for i in range(at.BOARD_FLAGS):
            state[i] = 0
        for i in range(output.OUTPUT_WORDS):
            self.output[i] = 0
        state[at.HEADING_OFFSET], state[at.REPORTING] = offset, 1
        flags = state[at.BOARD_FLAGS] & (output.ALIGNED | output.SAVED_DAMAGED | output.RECORDING)
        if not image[layout.GYRO_TRIAD + layout.COUNTS_PER_VALUE]:  # every model from the host has this
            flags |= output.BLANK_MODEL
        if image[layout.SENSORS] < 0:
            flags |= output.PASSED_OVER
        for table in range(layout.TABLES, layout.IMAGE_WORDS, layout.TABLE_WORDS):
            if image[table + layout.SOURCE] == layout.THROTTLE_CHANNEL:
                flags |= output.NO_THROTTLE
            if image[table + layout.SOURCE] == layout.TEMPERATURE_CHANNEL:
                flags |= output.NO_TEMPERATURE
        state[at.BOARD_FLAGS] = flags
        self.output[output.STATUS] = flags | output.STARTING

    def step(self) -> None:
        """Fuse the sample in `record`."""
        kernel.step(self.state, self.image, self.record, self.output)

    @native
    def update(
        self, dt_us: int, gx: int, gy: int, gz: int, ax: int, ay: int, az: int, mx: int = 0, my: int = 0, mz: int = 0
    ) -> None:
        """Fuse one sample of counts. Leave the compass out, or repeat its values, when it has nothing new."""
        fill(self.record, dt_us, gx, gy, gz, ax, ay, az, mx, my, mz)
        kernel.step(self.state, self.image, self.record, self.output)

    def update_values(self, dt_us: int, *values: float, speed: Any = ...) -> None:
        """As `update`, for six or nine values in the form that the model's learning log had. Floats allocate.

        `speed`, if given, goes to `set_speed`.
        """
        from hebbfuse_firmware.values import to_counts

        if speed is not ...:
            self.set_speed(speed)
        self.update(dt_us, *to_counts(self.image, values))

    def set_speed(self, speed_m_s: float | None) -> None:
        """Give the speed that holds from now on; None means unknown."""
        self.record[record.SPEED] = speed_word(speed_m_s)

    def set_throttle(self, throttle: float | None) -> None:
        """Give the throttle, from 0 to 32767, that holds from now on; None means unknown."""
        self.record[record.THROTTLE] = throttle_word(throttle)

    def refresh(self) -> None:
        """Bring the diagnostic words of `output` up to date: those from CUE to MOTION_WEIGHT, and from CHANNEL on."""
        kernel.refresh(self.state, self.image, self.record, self.output)

    @property
    def ready(self) -> bool:
        """Whether the attitude is fit to arm on."""
        return not self.output[output.STATUS] & output.NOT_READY and self.output[output.TILT_SD] < output.READY_SD

    def flags(self) -> list[str]:
        """The names of the status bits that are set. This allocates."""
        from hebbfuse_protocol.output import status_names

        return status_names(self.output[output.STATUS])

    def quaternion(self) -> tuple[float, ...]:
        """w, x, y, z of the rotation from the vehicle's axes to east-north-up. Floats allocate."""
        return tuple([word / output.QUATERNION_ONE for word in self.attitude])

    def euler_deg(self) -> tuple[float, float, float]:
        """Roll, pitch and yaw in the model's own frame. Floats allocate."""
        (roll, pitch, yaw), unit = self.angles, UNIT_DEG
        return unit * roll, unit * pitch, unit * yaw

    def align(self, nose: str = "x", up: str | None = None, trim_deg: tuple[float, ...] = ()) -> None:
        """Give every output in the vehicle's axes, from the gyro's axes that point forward and up, such as "-y".

        `trim_deg` is the roll, pitch and yaw that the vehicle would still show when it is level and at zero yaw.
        """
        _adjusting().align(self, nose, up, trim_deg)

    nose = property(None, align)

    def level(self) -> None:
        """Trim roll and pitch to zero, for a vehicle that stands level."""
        _adjusting().level(self)

    def set_declination(self, east_deg: float) -> None:
        """Refer heading to true north, where magnetic north lies so far east of it."""
        _adjusting().set_declination(self, east_deg)

    def zero_heading(self) -> None:
        """Make the present yaw zero, in place of any declination."""
        _adjusting().zero_heading(self)

    def save(self) -> None:
        """Write the alignment, the heading's zero, and the gyro's bias and hard iron as learned so far, to flash."""
        from hebbfuse_firmware.saving import save

        save(self)

    def restore(self) -> None:
        """Take up what `save` wrote, if it did, before the first sample."""
        if SAVED_FILE in os.listdir() or SAVED_FILE + "~" in os.listdir():
            from hebbfuse_firmware.saving import restore

            restore(self)


def _adjusting() -> Any:
    from hebbfuse_firmware import adjusting

    return adjusting
