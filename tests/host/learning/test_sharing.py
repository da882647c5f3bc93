"""Backfitting relations to sums whose true curve is known."""

from dataclasses import replace

import numpy as np
import pytest

from hebbfuse.learning.fitting import CLEAR_GAIN, SOME_GAIN, Pairs
from hebbfuse.learning.sharing import Axis, Sums, backfit, judged
from hebbfuse_protocol import layout

COUNT, PARTS, UNIT = 90, 7, 1000
GRID = np.linspace(-0.9, 0.9, 19)
STRETCH = np.arange(COUNT) // 10


def wave(x):
    return np.sin(4 * x)


def sums_of(curve, pull=None, seed=0):
    """Each sum has a part in every band of inputs, a bias and noise. `pull` lines up the levers of its parts."""
    rng = np.random.default_rng(seed)
    x = (np.arange(PARTS) + rng.uniform(size=(COUNT, PARTS))) * 2 / PARTS - 1
    levers = rng.normal(size=(COUNT, PARTS, 3))
    if pull is not None:
        levers = 0.2 * levers + rng.normal(size=(COUNT, 1, 3)) * pull[:, None]
    socket = Pairs(0, "y", "", 1.0, layout.THROTTLE_CHANNEL, *[np.empty(0)] * 3, fades=False)
    axis = Axis(socket, x * UNIT, levers, 1.0, through_zero=True)
    bias, gain = axis.summed(1 + 0 * x), axis.summed(x)
    totals = axis.summed(curve(x)) + 0.7 * bias + rng.normal(0, 0.1, (COUNT, 3))
    return Sums(totals, STRETCH, [axis], bias[..., None], np.stack([bias, gain], axis=-1))


def learned_from(sums):
    (one,) = judged(sums, backfit(sums))
    return one


@pytest.mark.parametrize("curve", [wave, np.square, lambda x: x**3 - x])
def test_a_curve_seen_only_in_sums_is_found_without_the_bias(curve):
    one = learned_from(sums_of(curve))
    assert one.table.decode(GRID * UNIT)[0] == pytest.approx(curve(GRID), abs=0.08)
    assert one.held_out > CLEAR_GAIN


def test_the_table_is_the_decode_of_a_relation_whose_pairs_still_hold_the_noise():
    one = learned_from(sums_of(wave))
    mean = one.relation.decode(one.table.inputs / one.pairs.input_title[1]).mean
    assert one.table.mean == pytest.approx(mean)
    order = np.argsort(one.pairs.inputs)
    assert (np.diff(np.sign(np.diff(one.pairs.outputs[order]))) != 0).mean() > 0.3


@pytest.mark.parametrize("seed", range(3))
def test_a_line_gains_nothing(seed):
    assert learned_from(sums_of(lambda x: 0.5 * x, seed=seed)).held_out < SOME_GAIN


def test_a_curve_that_does_not_carry_over_to_other_stretches_gains_nothing():
    sums = sums_of(lambda x: wave(x) * (STRETCH[:, None] % 3 == 0))
    assert learned_from(sums).held_out < SOME_GAIN


def test_parts_that_pull_against_each_other_do_not_make_it_diverge():
    sums = sums_of(wave, pull=np.linspace(-1, 1, PARTS))
    assert np.abs(learned_from(sums).table.mean).max() < 1.5


@pytest.mark.parametrize("field", ["inputs", "levers"])
@pytest.mark.parametrize("count", [COUNT, 1])
def test_an_axis_without_evidence_gets_no_relation(field, count):
    sums = sums_of(wave).rows(np.arange(COUNT) < count)
    sums = replace(sums, axes=[replace(axis, **{field: 0 * getattr(axis, field)}) for axis in sums.axes])
    assert judged(sums, backfit(sums)) == []
