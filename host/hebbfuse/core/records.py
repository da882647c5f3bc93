"""A board's raw records as a log, whether they were streamed or stored."""

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.log import Log, Units
from hebbfuse_protocol import record

# Each extra column's word in a record, and the counts in one of its units. A log's columns are fixed by its first
# rows, and a speed may come only later, so every recording has them all.
EXTRAS = {
    "throttle": (record.THROTTLE, 32767),
    "temperature": (record.TEMPERATURE, 100),
    "speed": (record.SPEED, record.SPEED_UNIT),
}


def units_of_scales(gyro_nrad_s: int, accel_um_s2: int, mag_pt: int) -> Units:
    """From the worth of one count as a driver states it. The last is 0 without a compass."""
    return Units(gyro_nrad_s / 1e9, accel_um_s2 / 1e6, mag_pt / 1e6 or None)


def log_of_records(t_s: Floats, records: np.ndarray, units: Units, sensors: str, mag_sign_known: bool) -> Log:
    """`records` is (n, RECORD_WORDS)."""
    words = records.astype(float)
    gyro, accel, mag = (words[:, start : start + 3] for start in (record.GYRO, record.ACCEL, record.MAG))
    extras = {
        name: np.where(words[:, word] == record.ABSENT, np.nan, words[:, word] / one)
        for name, (word, one) in EXTRAS.items()
    }
    mag = np.where(words[:, [record.FRESH]] != 0, mag, np.nan)
    return Log(t_s, gyro, accel, mag, extras, units, sensors, mag_sign_known)
