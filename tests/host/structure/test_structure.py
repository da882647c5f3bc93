import math

import numpy as np
import pytest

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.structure import emc_distance, entropy, find_driver, find_links, mutual_information
from support.planted import FAMILIES, family_network, precision_and_recall, random_network, unrelated, wander

N = 2000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def lags(channels, **options):
    return {(link.a, link.b): link.lag for link in find_links(channels, **options)}


def test_information_matches_theory(rng):
    x, noise = rng.normal(size=(2, 10_000))
    assert entropy(x > 0) == pytest.approx(math.log(2), abs=0.001)
    assert entropy(x > 0, noise > 0) == pytest.approx(math.log(4), abs=0.001)
    assert mutual_information(x, x + noise) == pytest.approx(math.log(2) / 2, abs=0.02)
    assert mutual_information(x, noise) < 0.005
    distance, lag = emc_distance(x, np.roll(x + noise, -7), 20)
    assert (distance, lag) == (pytest.approx(math.sqrt(0.5), abs=0.02), -7)


def test_a_chain_and_a_fork_have_no_shortcuts(rng):
    x, noise = wander(rng, N, [0.9]), rng.normal(0, 0.2, (3, N))
    y = np.tanh(np.roll(x, 3)) + noise[0]
    channels = {"z": np.roll(y, 5) ** 2 + noise[1], "y": y, "x": x, "w": np.roll(x, 1) ** 3 + noise[2]}
    assert lags(channels) == {("x", "y"): 3, ("y", "z"): 5, ("x", "w"): 1}


def test_a_direct_link_shows_beside_a_stronger_path(rng):
    x, noise = rng.normal(size=N), rng.normal(0, 0.3, (2, N))
    y = np.roll(x, 4) + noise[0]
    channels = {"x": x, "y": y, "z": np.roll(y, 6) + 0.5 * np.roll(x, 2) + noise[1]}
    assert lags(channels) == {("x", "y"): 4, ("y", "z"): 6, ("x", "z"): 2}


def test_a_cause_is_not_explained_away_by_its_own_near_copy(rng):
    x, noise = rng.uniform(-2, 2, N), rng.normal(size=(3, N))
    y, z = np.roll(x, 4) + 0.1 * noise[0], np.roll(x, 1) + 0.02 * noise[1]
    channels = {"x": x, "y": y, "z": z, "w": np.roll(y, 2) + 0.7 * np.roll(z, 10) + 0.3 * noise[2]}
    assert lags(channels) == {("x", "y"): 4, ("x", "z"): 1, ("y", "w"): 2, ("z", "w"): 10}


def test_a_noisy_sensor_in_a_chain_leaves_no_shortcut(rng):
    x, noise = wander(rng, N, [0.8]), rng.normal(0, 0.2, (3, N))
    y = np.roll(x, 3) + noise[0]
    assert lags({"x": x, "y": y + 0.6 * noise[1], "z": np.roll(y, 5) + noise[2]}) == {("x", "y"): 3, ("y", "z"): 5}


def test_three_sensors_of_one_quantity_form_a_ring(rng):
    x = rng.uniform(0, 1, N)
    assert len(lags({str(k): x ** (1 + k / 3) + rng.normal(0, 0.02, N) for k in range(3)})) == 3


def test_a_circle_is_a_link_though_neither_side_is_a_function(rng):
    angle = rng.uniform(0, math.tau, N)
    assert list(lags({"x": np.cos(angle), "y": np.sin(angle)}).values()) == [0]


def test_drifting_channels_give_no_link(rng):
    channels = {str(index): unrelated(rng, N) for index in range(16)} | {"flat": np.ones(N), "clock": np.arange(N)}
    assert find_links(channels) == []


def test_shared_gaps_are_no_link_and_hide_none(rng):
    x = wander(rng, N, [0.9])
    channels = {"x": x, "y": np.roll(x, 2) + rng.normal(0, 0.3, N), "u": rng.normal(size=N), "v": wander(rng, N, [1])}
    gaps = (rng.random(N) < 0.2) | (np.arange(N) % 500 < 150)
    assert lags({name: np.where(gaps, np.nan, values) for name, values in channels.items()}) == {("x", "y"): 2}


def test_the_driver_is_found_under_noise_and_drift(rng):
    others = {str(index): unrelated(rng, N) for index in range(6)}
    throttle = wander(rng, N, [0.9])
    idle = rng.normal(size=N) + 3 * wander(rng, N, [1.0])
    candidates = others | {"echo": throttle + rng.normal(0, 0.5, N), "throttle": throttle}
    link = find_driver(idle + np.roll(throttle, 9) ** 2, candidates, 30)
    assert (link.a, link.lag) == ("throttle", 9)
    assert find_driver(idle, candidates, 30) is None


@pytest.mark.parametrize(
    ("channels", "message"),
    [
        ({"a": np.zeros(99), "b": np.zeros(98)}, "equally long"),
        ({"a": np.zeros(9), "b": np.zeros(9)}, "at least 50"),
        ({str(index): np.zeros(99) for index in range(65)}, "too many"),
    ],
)
def test_bad_channels_are_refused(channels, message):
    with pytest.raises(HebbfuseError, match=message):
        find_links(channels)


@pytest.mark.full
def test_precision_and_recall_on_random_networks():
    networks = [random_network(seed) for seed in range(100)]
    found = [set(map(frozenset, lags(network.channels))) for network in networks]
    assert min(precision_and_recall(found, networks)) >= 0.95


@pytest.mark.full
@pytest.mark.parametrize("family", ["white sources", "noisy sensors too"])
def test_precision_and_recall_on_other_families(family):
    networks = [family_network(seed, FAMILIES[family]) for seed in range(30)]
    found = [set(map(frozenset, lags(network.channels))) for network in networks]
    assert min(precision_and_recall(found, networks)) >= 0.95
