"""No record may overflow the kernel, and no image may make it index outside an array."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hebbfuse.image import Table, blank_image, with_gains, with_tables
from hebbfuse.toolchain.native import load_kernel
from hebbfuse_firmware.kernel import HEADING_OFFSET, STATE_WORDS
from hebbfuse_protocol import image as images
from hebbfuse_protocol import layout, output, record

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
    """Within what `hebbfuse.image` can write: the widest ranges, full tables and the longest delays."""
    words = np.array(images.blank(2 * record.STANDARD_GYRO_NRAD_S, 2 * record.STANDARD_ACCEL_UM_S2, 600_000), np.int32)
    tables = {}
    for socket in range(layout.SOCKETS):
        low = int(rng.integers(-60000, 30000))
        mean, spread = rng.choice([-32767.0, 0, 32767], layout.CELLS + 1), rng.choice([0.0, 32767], layout.CELLS + 1)
        tables[socket] = Table(
            int(rng.integers(12)), low, low + int(rng.integers(1, 100000)), mean, spread, (mean[0], spread[0])
        )
    gains = {
        layout.ACCEL_TRIAD + layout.DELAY: rng.choice([-1, 1]) * layout.LONGEST_DELAY,
        layout.MAG_TRIAD + layout.DELAY: rng.choice([0, layout.LONGEST_MAG_DELAY - 1]),
        layout.SPEED_WALK: layout.VARIANCE_CAP,
    }
    return with_gains(with_tables(words, tables), gains)


def run_checked(image, records):
    outputs, state = np.zeros((len(records), output.OUTPUT_WORDS), np.int32), np.zeros(STATE_WORDS, np.int32)
    state[HEADING_OFFSET] = records[0, record.GYRO]
    load_kernel(checked=True).run(state, image, records, outputs, refresh=True)
    lengths = np.linalg.norm(outputs[:, :4], axis=1) / output.QUATERNION_ONE
    assert np.abs(lengths - 1).max() < 0.05


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.booleans())
def test_no_record_overflows(seed, blank):
    rng = np.random.default_rng(seed)
    run_checked(blank_image() if blank else extreme_image(rng), hostile_records(rng, 6000))


@pytest.mark.full
def test_no_record_overflows_in_a_long_search():
    for seed in range(1000):
        rng = np.random.default_rng(seed)
        run_checked(blank_image() if seed % 2 else extreme_image(rng), hostile_records(rng, 10_000))


@pytest.mark.parametrize("seed", range(20))
def test_any_image_stays_within_the_arrays(seed):
    """Random words give wrapped arithmetic, as on a board. What lies beyond the arrays must not matter or change."""
    rng = np.random.default_rng(seed)
    image = rng.integers(-(2**31), 2**31, layout.IMAGE_WORDS).astype(np.int32) >> rng.integers(
        0, 32, layout.IMAGE_WORDS
    ).astype(np.int32)
    records, guard = hostile_records(rng, 3000), 1 << 16
    results = []
    for filler in (0, 0x55AA55AA):
        state, padded = (np.full(words + 2 * guard, filler, np.int32) for words in (STATE_WORDS, layout.IMAGE_WORDS))
        state[guard:-guard], padded[guard:-guard] = 0, image
        results.append(np.zeros((len(records), output.OUTPUT_WORDS), np.int32))
        load_kernel().run(state[guard:-guard], padded[guard:-guard], records, results[-1], refresh=True)
        assert (state[:guard] == filler).all() and (state[-guard:] == filler).all()
    np.testing.assert_array_equal(*results)
