"""The estimator, as a flight loop sees it."""

from array import array

from hebbfuse_firmware import kernel
from hebbfuse_protocol.image import fault
from hebbfuse_protocol.output import OUTPUT_WORDS, QUATERNION_ONE
from hebbfuse_protocol.record import ABSENT, ACCEL, DT_US, FRESH, GYRO, MAG, RECORD_WORDS, TEMPERATURE, THROTTLE


def _words(count: int) -> array:
    return array("i", bytes(4 * count))


class Estimator:
    """Fill `record` and call `step`, or call `update`; then read `output`. Neither allocates."""

    def __init__(self, image: array) -> None:
        reason = fault(image)
        if reason:
            raise ValueError(reason)
        self.image = image
        self.state = _words(kernel.STATE_WORDS)
        self.record = _words(RECORD_WORDS)
        self.output = _words(OUTPUT_WORDS)
        self.record[THROTTLE] = self.record[TEMPERATURE] = ABSENT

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

    def refresh(self) -> None:
        """Bring the outputs that are written on request up to date."""
        kernel.refresh(self.state, self.image, self.record, self.output)

    def quaternion(self) -> tuple[float, float, float, float]:
        """w, x, y, z of the turn from the gyro's axes to east-north-up. Floats allocate."""
        o = self.output
        return o[0] / QUATERNION_ONE, o[1] / QUATERNION_ONE, o[2] / QUATERNION_ONE, o[3] / QUATERNION_ONE
