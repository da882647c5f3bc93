"""The estimator's arithmetic. So far it only counts turns about z."""

from hebbfuse_firmware.viper import ptr32, viper
from hebbfuse_protocol.image import GYRO_GAIN
from hebbfuse_protocol.output import QUATERNION, QUATERNION_ONE, RATE
from hebbfuse_protocol.record import GYRO

__all__ = ["STATE_WORDS", "refresh", "step"]

STATE_WORDS = 500


@viper
def step(s: ptr32, t: ptr32, r: ptr32, o: ptr32) -> None:
    s[0] = (s[0] + ((r[GYRO + 2] >> 4) * (t[GYRO_GAIN] & 255) >> 6)) & 4095
    o[QUATERNION] = QUATERNION_ONE
    o[QUATERNION + 3] = s[0]


@viper
def refresh(s: ptr32, t: ptr32, r: ptr32, o: ptr32) -> None:
    o[RATE] = r[GYRO]
