import math

import numpy as np
import pytest

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.network import Network
from support.planted import wander

N = 3000
NOISE = 0.02


def ring_at(x):
    return {"x": x, "y": (x + x**3) / 2, "z": 1 - x}


@pytest.fixture(scope="module")
def ring():
    rng = np.random.default_rng(0)
    channels = {name: values + rng.normal(0, NOISE, N) for name, values in ring_at(rng.uniform(0, 1, N)).items()}
    return Network.learn(channels | {"extra": wander(rng, N, [1.0])})


@pytest.fixture(scope="module")
def fork():
    rng = np.random.default_rng(1)
    x, noise = rng.uniform(-1, 1, N), rng.normal(0, NOISE, (3, N))
    square = x**2 + noise[0]
    return Network.learn({"x": x, "square": square, "twice": 2 * square + noise[1], "rough": x + 10 * noise[2]})


@pytest.mark.parametrize("given", "xyz")
def test_infers_in_every_direction_with_a_fitting_spread(ring, given):
    truth = ring_at(0.6)
    estimates = ring.infer({given: truth[given], "extra": math.nan})
    assert estimates.keys() == truth.keys() - {given}
    for name, estimate in estimates.items():
        assert estimate.mean == pytest.approx(truth[name], abs=0.01)
        assert NOISE < estimate.spread < 2.2 * NOISE


def test_both_roots_come_through_a_chain_and_a_third_channel_decides(fork):
    hypotheses = fork.infer({"twice": 0.72})["x"].hypotheses
    assert sorted(hypothesis.mean for hypothesis in hypotheses) == pytest.approx([-0.6, 0.6], abs=0.03)
    decided = fork.infer({"square": 0.36, "rough": -0.4})["x"]
    assert decided.mean == pytest.approx(-0.6, abs=0.03)
    assert decided.hypotheses[0].weight > 0.7


def test_noisy_values_are_pulled_to_a_consistent_set(ring):
    rng = np.random.default_rng(2)
    before, after = [], []
    for x in np.linspace(0.1, 0.9, 25):
        readings = {name: value + rng.normal(0, NOISE) for name, value in ring_at(x).items()}
        estimates, outliers = ring.reconcile(readings)
        means = {name: estimate.mean for name, estimate in estimates.items()}
        assert outliers == []
        assert means == pytest.approx(ring_at(means["x"]), abs=0.008)
        before += [readings[name] - value for name, value in ring_at(x).items()]
        after += [means[name] - value for name, value in ring_at(x).items()]
    assert np.std(after) < 0.75 * np.std(before)


@pytest.mark.parametrize("fault", [0.3, 100.0])
@pytest.mark.parametrize("name", "xyz")
def test_an_outlier_is_flagged_and_replaced(ring, name, fault):
    truth = ring_at(0.5)
    estimates, outliers = ring.reconcile(truth | {name: truth[name] + fault})
    assert outliers == [name]
    assert estimates[name].mean == pytest.approx(truth[name], abs=0.01)


def test_two_readings_in_conflict_are_both_flagged_unless_known_to_be_noisy(ring):
    assert ring.reconcile({"x": 0.2, "z": 0.4}) == ({}, ["x", "z"])
    estimates, outliers = ring.reconcile({"x": 0.2, "z": 0.4}, noise={"x": 0.3})
    assert (outliers, estimates["x"].mean) == ([], pytest.approx(0.6, abs=0.02))


def test_angles_wrap_in_inference():
    rng = np.random.default_rng(3)
    heading = np.cumsum(rng.normal(0, 20, N))
    channels = {"a": heading % 360, "b": (heading + 90 + rng.normal(0, 2, N)) % 360}
    network = Network.learn(channels, periods={"a": 360, "b": 360})
    assert network.infer({"a": 350})["b"].mean == pytest.approx(80, abs=1)
    estimates, outliers = network.reconcile({"a": 92, "b": 178})
    assert outliers == []
    assert (estimates["b"].mean - estimates["a"].mean) % 360 == pytest.approx(90, abs=1)


def test_fill_allows_for_lags_in_both_directions():
    rng = np.random.default_rng(4)
    x = rng.uniform(-1, 1, N)
    y = np.roll(x + x**3, 5) + rng.normal(0, NOISE, N)
    z = np.roll(y, 2) + rng.normal(0, NOISE, N)
    network = Network.learn({"x": x, "y": y, "z": z})
    mean, spread = network.fill({"x": x})["z"]
    assert np.isnan(mean[:7]).all()
    assert np.std(((mean - z) / spread)[7:]) == pytest.approx(1, abs=0.15)
    mean, spread = network.fill({"z": z, "x": np.where(np.arange(N) < 100, x, np.nan)})["x"]
    assert (mean[:100] == x[:100]).all() and not spread[:100].any()
    np.testing.assert_allclose(mean[:-7], x[:-7], atol=0.12)


def test_an_unknown_channel_is_named(ring):
    with pytest.raises(HebbfuseError, match='no channel "w"'):
        ring.infer({"w": 1.0})
