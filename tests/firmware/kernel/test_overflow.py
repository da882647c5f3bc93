"""No record may overflow the kernel, and no image may make it index outside an array."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hebbfuse.model.image import blank_image
from hebbfuse.toolchain.native import load_kernel
from hebbfuse_firmware.kernel import HEADING_OFFSET, STATE_WORDS
from hebbfuse_protocol import layout, output, record
from support.hostile import extreme_image, hostile_records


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
