import math

import numpy as np
import pytest

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.relations import Relation, SelfOrganisingMap, hebbian
from hebbfuse.relations.maps import difference

GRID = np.linspace(-1, 1, 401)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    "curve",
    [lambda x: -x, lambda x: x**3, lambda x: np.tanh(4 * x), lambda x: np.exp(3 * x), lambda x: np.log(x + 1.1)],
)
def test_monotone_relations_decode_within_half_a_percent(rng, curve):
    x = rng.uniform(-1, 1, 13_000)
    decoded = Relation.learn(x, curve(x), 100).decode(GRID).mean
    assert np.abs(decoded - curve(GRID)).max() < 0.005 * np.ptp(curve(GRID))


def test_dense_data_gets_more_and_narrower_neurons(rng):
    cells = SelfOrganisingMap.learn(np.append(rng.uniform(0, 1, 9000), rng.uniform(1, 2, 1000)), 100)
    dense = cells.preferred < 1
    assert dense.sum() > 70
    assert cells.widths[dense].mean() < cells.widths[~dense].mean() / 2


def test_patterns_decode_to_what_they_encode(rng):
    x = rng.exponential(size=500)
    cells = SelfOrganisingMap.learn(x, 12)
    np.testing.assert_allclose([cells.decode(pattern) for pattern in cells.encode(x).dense()], x, atol=1e-9)


def test_the_hebbian_rule_learns_the_covariance_of_activities(rng):
    x = rng.normal(size=5000)
    pre, post = (SelfOrganisingMap.learn(values, 12).encode(values) for values in (x, x**2))
    rates = hebbian.learning_rates(len(x))
    assert (rates[0], rates[-1]) == pytest.approx(hebbian.HEBBIAN_RATE)
    expected = np.cov(pre.dense().T, post.dense().T, aweights=rates)[:12, 12:]
    np.testing.assert_allclose(hebbian.covariance(pre, post, rates / rates.sum()), expected, atol=0.02 * expected.max())


@pytest.mark.parametrize("neurons", [12, 40])
def test_a_slope_under_heavy_skewed_noise_is_unbiased_up_to_the_edges(rng, neurons):
    fits = []
    for _ in range(30):
        x = rng.triangular(-1.05, -0.8, 1.2, 3000)
        fits.append(Relation.learn(x, 0.3 * x + rng.exponential(size=3000) - 1, neurons).decode(GRID).mean)
    assert np.abs(np.mean(fits, axis=0) - 0.3 * GRID).max() < 0.03


def test_the_spread_is_the_noise_and_not_the_blur_of_the_maps(rng):
    x = rng.uniform(-1, 1, 8000)
    relation = Relation.learn(x, 10 * x + 0.02 * (2 + x) * rng.normal(size=8000), 16)
    np.testing.assert_allclose(relation.decode(GRID).spread, 0.02 * (2 + GRID), rtol=0.2)


def test_support_counts_nearby_samples_and_doubt_grows_beyond_the_span(rng):
    x = np.append(rng.uniform(0, 1, 2000), rng.uniform(3, 4, 2000))
    mean, spread, support = Relation.learn(x, x + rng.normal(0, 0.01, 4000), 20).decode([0.5, 2, 8, math.nan])
    np.testing.assert_allclose(support, [800, 0, 0, 0], rtol=0.1)
    np.testing.assert_allclose(mean, [0.5, 2, 4, math.nan], atol=0.02)
    assert spread[0] < 0.02 and spread[2] > 3


@pytest.mark.parametrize("levels", [[5.0], [0.0, 1.0], [0.0, 0.0, 0.0, 1.0, 2.0], [1e9, 1e9 + 1], [0, 1, 1e6]])
def test_inputs_with_a_few_levels(rng, levels):
    x = rng.choice(levels, 2000)
    y = np.tanh(x - levels[0])
    np.testing.assert_allclose(Relation.learn(x, y + rng.normal(0, 0.05, 2000), 30).decode(x).mean, y, atol=0.02)


def test_a_slow_drift_in_time_order_is_learned():
    x = np.linspace(-1, 1, 20_000)
    np.testing.assert_allclose(Relation.learn(x, x**2, 30).decode(GRID).mean, GRID**2, atol=0.01)


def test_weights_decide_between_two_sources(rng):
    x, second = rng.uniform(-1, 1, 4000), rng.random(4000) < 0.5
    relation = Relation.learn(x, x + second, 12, weights=np.where(second, 9.0, 1.0))
    np.testing.assert_allclose(relation.decode(GRID).mean, GRID + 0.9, atol=0.04)


def test_a_square_gives_both_roots(rng):
    x = rng.uniform(-1, 1, 5000)
    relation = Relation.learn(x**2 + rng.normal(0, 0.01, 5000), x)
    for root in (0.3, 0.6, 0.9):
        means, spreads, weights = np.array(sorted(relation.branches(root**2))).T
        np.testing.assert_allclose(means, [-root, root], atol=0.02)
        np.testing.assert_allclose(weights, 0.5, atol=0.1)
        assert spreads.max() < 0.06
    assert len(relation.branches(0.0)) == 1


def test_circular_quantities_wrap(rng):
    def compass(heading):
        return np.radians(heading + 100) + 0.2 * np.sin(np.radians(2 * heading))

    heading, grid = rng.uniform(0, 360, 4000), np.arange(-400.0, 400)
    read = (compass(heading) + rng.normal(0, 0.05, 4000)) % math.tau
    relation = Relation.learn(heading, read, 40, input_period=360, output_period=math.tau)
    mean, spread, support = relation.decode(grid)
    assert np.abs(difference(mean, compass(grid), math.tau)).max() < 0.02
    np.testing.assert_allclose(spread, 0.05, rtol=0.25)
    np.testing.assert_allclose(support, 200, rtol=0.25)


def test_a_branch_across_the_seam_stays_whole(rng):
    angle = rng.uniform(-math.pi, math.pi, 5000)
    branches = Relation.learn(np.sin(angle), angle, output_period=math.tau).branches(0.0)
    np.testing.assert_allclose(sorted(abs(branch.mean) for branch in branches), [0, math.pi], atol=0.03)


def test_arrays_round_trip_and_repeat_exactly(rng):
    x, y = rng.normal(size=(2, 500))
    first, again = Relation.learn(x, y), Relation.from_arrays(Relation.learn(x.copy(), y.copy()).to_arrays())
    assert all(values.tobytes() == again.to_arrays()[name].tobytes() for name, values in first.to_arrays().items())
    np.testing.assert_array_equal(first.decode(GRID), again.decode(GRID))
    for name, values in first.to_arrays().items():
        for damaged in (values * math.nan, values[:0]):
            with pytest.raises(HebbfuseError, match="not a whole relation"):
                Relation.from_arrays(first.to_arrays() | {name: damaged})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((GRID, GRID[1:]), "equally long"), ((GRID, GRID * math.nan), "complete pairs"), ((GRID, GRID, 3), "neurons")],
)
def test_bad_samples_are_refused(arguments, message):
    with pytest.raises(HebbfuseError, match=message):
        Relation.learn(*arguments)
