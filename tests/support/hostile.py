"""Records and table images at the edges of what the kernel may be given."""

import numpy as np

from hebbfuse.core import rotations
from hebbfuse.model.image import Table, with_gains, with_tables
from hebbfuse_protocol import image as images
from hebbfuse_protocol import layout, record

EXTREMES = np.array([-(2**31), -40000, -32768, -32767, -1, 0, 1, 2048, 32767, 32768, 2**31 - 1])
STEPS_US = np.array([0, 1, 125, 1000, 5000, 9500, 40000, 124000, 10**6, 2**31 - 1, -(2**31)])


def hostile_records(rng, count):
    """Stretches of full-scale, out-of-range, frozen, noisy and plausible samples, with steps from 0 to hours."""
    parts = []
    while sum(map(len, parts)) < count:
        shape = int(rng.choice([1, 3, 30, 300, 1500])), record.RECORD_WORDS
        kind = rng.integers(5)
        if kind == 0:
            part = rng.choice(EXTREMES, shape)
        elif kind == 1:
            part = rng.integers(-32768, 32768, shape)
        elif kind == 2:  # pinned at full scale, but alive
            part = rng.choice([-31900, 31900], shape[1]) + rng.integers(-9, 9, shape)
        else:
            part = rng.normal(0, 10 ** rng.uniform(0, 4), shape[1]).astype(int) + rng.integers(-3, 3, shape) * (
                kind - 3
            )
            if rng.random() < 0.7:
                part[:, record.GYRO : record.MAG] = rng.integers(-3, 3, (shape[0], 6)) + np.array([0, 0, 0, 0, 0, 2048])
        part[:, record.DT_US] = rng.choice(STEPS_US, rng.choice([1, shape[0]])) if rng.random() < 0.5 else 5000
        part[:, record.FRESH] = rng.random(shape[0]) < rng.choice([0, 0.1, 1, 1])
        parts.append(part)
    return np.concatenate(parts).astype(np.int32)


def extreme_image(rng):
    """Within what `hebbfuse.model.image` can write: the widest ranges, full tables and the longest delays."""
    words = np.array(images.blank(2 * record.STANDARD_GYRO_NRAD_S, 2 * record.STANDARD_ACCEL_UM_S2, 600_000), np.int32)
    tables = {}
    for socket in range(layout.SOCKETS):
        low = int(rng.integers(-60000, 30000))
        mean, spread = rng.choice([-32767.0, 0, 32767], layout.CELLS + 1), rng.choice([0.0, 32767], layout.CELLS + 1)
        tables[socket] = Table(
            int(rng.choice([layout.SPEED_CHANNEL, *range(layout.CHANNELS)])),
            low,
            low + int(rng.integers(1, 100000)),
            mean,
            spread,
            (mean[0], spread[0]),
        )
    gains = {
        layout.ACCEL_TRIAD + layout.DELAY: rng.choice([-1, 1]) * layout.LONGEST_DELAY,
        layout.MAG_TRIAD + layout.DELAY: rng.choice([0, layout.LONGEST_MAG_DELAY - 1]),
        layout.NEAR_WALK: layout.VARIANCE_CAP,
        layout.BIAS_START: layout.VARIANCE_CAP,
        layout.HAS_VELOCITY: int(rng.random() < 0.8),
        layout.SPEED_DELAY: rng.choice([0, layout.LONGEST_SPEED_DELAY]),
        layout.HOME_FIELD: rng.choice([0, 1, 9000]),
        layout.HOME_FIELD + 1: rng.choice([-9000, 9000]),
        **{layout.FADE + axis: rng.choice([1, layout.ONE // 4]) for axis in range(3)},
        **{layout.SCATTER + axis: rng.choice([0, layout.LARGEST_SCATTER]) for axis in range(3)},
        **dict(enumerate(rotations.to_matrix(rotations.normalise(rng.normal(size=4))).ravel() * 16384, layout.AXES)),
    }
    return with_gains(with_tables(words, tables), gains)
