"""The fixed-point pieces against floating point. They run here as plain Python."""

import math
from array import array

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hebbfuse.cuf import CausalUpdateFilter, Evidence
from hebbfuse.model.image import Table, blank_image, read_table, with_tables
from hebbfuse_firmware.kernel import fixed, gaussian, hypotheses, tables
from hebbfuse_firmware.kernel import state as at
from hebbfuse_protocol import layout
from hebbfuse_protocol.output import ANGLE_ONE, WEIGHT_ONE

WORDS = st.integers(-(2**29), 2**29)


@given(WORDS, st.integers(-(2**15), 2**15))
def test_scale_rounds(value, share):
    assert abs(fixed.scale(value, share) - value * share / 2**15) <= 0.5


@given(st.integers(-(2**31), 2**31 - 1), st.integers(1, 30))
def test_limit_saturates(value, bits):
    assert fixed.limit(value, bits) == min(max(value, -(2**bits)), 2**bits - 1)


@given(st.integers(0, 2**30 - 1))
def test_root_and_bit_length(value):
    assert fixed.root(value) == math.isqrt(value)
    assert fixed.bit_length(value) == max(value.bit_length(), 1)


@given(st.floats(-math.pi, math.pi), st.integers(2**14, 2**28))
def test_arctan_within_a_fiftieth_of_a_degree(angle, length):
    found = fixed.arctan(round(length * math.sin(angle)), round(length * math.cos(angle)))
    assert abs(math.remainder(found / ANGLE_ONE - angle, math.tau)) < math.radians(0.02)


@given(st.integers(-fixed.HALF_TURN, fixed.HALF_TURN), st.integers(-20, 20))
def test_wrap_and_half_sine(angle, turns):
    assert (fixed.wrap(angle + 2 * fixed.HALF_TURN * turns) - angle) % (2 * fixed.HALF_TURN) == 0
    assert fixed.half_sine(angle) / 32768 == pytest.approx(math.sin(angle / ANGLE_ONE / 2), abs=3e-4)


@settings(max_examples=50)
@given(st.integers(0, 2**32))
def test_kernel_decodes_a_table_to_within_rounding(seed):
    rng = np.random.default_rng(seed)
    low, knots = int(rng.integers(-50000, 0)), layout.CELLS + 1
    table = Table(
        3, low, low + int(rng.integers(16, 90000)), rng.uniform(-3000, 3000, knots), rng.uniform(0, 3000, knots), (7, 9)
    )
    image, s = with_tables(blank_image(), {layout.ROLL: table}), array("i", bytes(4 * at.STATE_WORDS))
    stored = read_table(image, layout.ROLL)
    for value in [*rng.integers(table.low - 100, table.high + 100, 20).tolist(), layout.UNKNOWN]:
        s[at.CHANNEL + 3] = value
        tables.decode(s, array("i", image), 0, layout.CYCLE_SOCKETS)
        mean, spread = stored.decode(np.array(np.nan if value == layout.UNKNOWN else value))
        assert (s[at.DECODED], s[at.SPREAD]) == pytest.approx(
            (float(mean), float(spread)), abs=6000 * 16 * (table.high - low) / 2**28 + 2.5
        )


def load_block(rng):
    """A state whose tilt block holds a random Gaussian with spreads from 300 to 8000 units."""
    mixing = rng.normal(size=(at.SIZE, 2 * at.SIZE))
    spreads = np.exp(rng.uniform(np.log(300), np.log(8000), at.SIZE))
    covariance = (np.corrcoef(mixing) * np.outer(spreads, spreads)).round()
    mean = rng.normal(0, 1e4, at.SIZE).round()
    s = array("i", bytes(4 * at.STATE_WORDS))
    for field, words in ((at.MEANS, 16 * mean), (at.COVARIANCE, covariance.ravel())):
        s[at.TRAVEL + field : at.TRAVEL + field + len(words)] = array("i", words.astype(int))
    return s, mean, covariance


def stored_block(s, block=at.TRAVEL):
    words = np.array(s[block:], float)
    return words[at.MEANS :][: at.SIZE] / 16, words[at.COVARIANCE :][: at.SIZE**2].reshape(at.SIZE, at.SIZE)


@settings(max_examples=50)
@given(st.integers(0, 2**32), st.booleans())
def test_gaussian_operations_equal_a_kalman_filters(seed, measuring):
    rng = np.random.default_rng(seed)
    s, mean, covariance = load_block(rng)
    row = np.zeros(at.SIZE)
    for slot, state in enumerate(rng.permutation(at.SIZE)[:3].tolist()):
        share = int(rng.integers(-8000, 8000))
        gaussian.term(s, slot, state, share)
        row[state] = share / layout.ONE
    if measuring:
        noise, value = round(rng.uniform(150, 5000) ** 2), round(row @ mean + rng.normal(0, 300))
        innovation, _ = gaussian.measure(s, at.TRAVEL, 16 * value, noise)
        assert innovation / 16 == pytest.approx(value - row @ mean, abs=0.1)
        gain = covariance @ row / (row @ covariance @ row + noise)
        expected = mean + gain * (value - row @ mean), covariance - np.outer(gain, row @ covariance)
    else:
        gaussian.advance(s, at.TRAVEL, 4)
        step = np.eye(at.SIZE) + np.outer(np.eye(at.SIZE)[4], row)
        expected = step @ mean, step @ covariance @ step.T
    spreads = np.sqrt(np.diag(covariance))
    found = stored_block(s)
    assert (np.abs(found[0] - expected[0]) / spreads).max() < 0.005
    assert (np.abs(found[1] - expected[1]) / np.outer(spreads, spreads)).max() < 0.002


@pytest.mark.parametrize("gate, fused", [(3.9, False), (4.1, True)])
def test_a_measurement_is_fused_only_inside_its_gate(gate, fused):
    s, mean, covariance = load_block(np.random.default_rng(0))
    noise = 1000**2
    value = round(16 * (mean[0] + 2 * math.sqrt(covariance[0, 0] + noise)))
    gaussian.term(s, 0, 0, layout.ONE)
    _, distance = gaussian.measure(s, at.TRAVEL, value, noise, round(gate * layout.DISTANCE_UNIT))
    assert distance / layout.DISTANCE_UNIT == pytest.approx(4, abs=0.02)
    assert (stored_block(s)[1] != covariance).any() == fused


def test_fixed_point_filter_follows_the_floating_point_one():
    """A still body with no iron leaves the field alone as the state, which both filters then measure directly."""
    image, s = array("i", blank_image()), array("i", bytes(4 * at.STATE_WORDS))
    image[layout.IRON_START] = image[layout.IRON_BLAME] = 0
    image[layout.FIELD_BLAME] = layout.ONE
    s[at.READING_TURN] = s[at.READING_TURN + 4] = s[at.READING_TURN + 8] = 1 << 14
    s[at.SPREAD + layout.MAG_TRUST] = layout.FIELD_SPREAD
    s[at.WINNER] = at.HOME
    rng = np.random.default_rng(0)
    home, magnet = np.array([0, 20, -42.0]), np.array([12, 10, -30.0])
    readings = np.array([home] * 20 + [magnet] + [home] * 19 + [magnet] * 20) + rng.normal(0, 0.3, (60, 3))

    belief = CausalUpdateFilter(3, consent=math.sqrt(image[layout.CONSENT] / layout.DISTANCE_UNIT), max_hypotheses=2)
    belief.update([Evidence(readings[0], 64 * np.eye(3), 1.0)])
    vote = hypotheses.EVIDENCE_WEIGHT / (WEIGHT_ONE - hypotheses.EVIDENCE_WEIGHT)
    fields = []
    for index, reading in enumerate(readings):
        s[at.READING : at.READING + 3] = array("i", (reading * layout.FIELD_UNIT).astype(int))
        if not index:
            hypotheses.start(s, image)
            s[at.HOME + at.AGE] = image[layout.MEMORY]
            continue
        for block in (at.HOME, at.RIVAL):
            for axis in range(3 if s[block + at.AGE] else 0):
                hypotheses.weigh_axis(s, image, block, axis)
        hypotheses.vote(s, image)
        field_ut = stored_block(s, s[at.WINNER])[0][at.LOCAL_FIELD :][:3] / layout.FIELD_SPREAD
        fields.append((field_ut, belief.update([Evidence(reading, np.eye(3), vote)]).mean))
    ours, theirs = np.transpose(fields, (1, 0, 2))
    np.testing.assert_allclose(ours[:19], theirs[:19], atol=0.005)  # while evidence consents
    np.testing.assert_allclose(ours[:42], theirs[:42], atol=0.1)  # neither follows the lone outlier
    takeovers = [np.argmax(np.abs(track - magnet).max(axis=1) < 1) for track in (ours, theirs)]
    assert 42 < takeovers[0] == takeovers[1]
    np.testing.assert_allclose(ours[-1], theirs[-1], atol=0.1)
