import math

import numpy as np
import pytest

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.cuf import CausalUpdateFilter, Evidence
from hebbfuse.reproduce.one_dimension import track


def positive_definite(rng, size):
    root = rng.normal(size=(size, size))
    return root @ root.T + 0.1 * np.eye(size)


def settled(**options):
    belief = CausalUpdateFilter(1, **options)
    for _ in range(20):
        belief.update([Evidence(0.0, 1.0)])
    return belief


@pytest.mark.parametrize("size", [1, 3, 7])
def test_equals_a_kalman_filter_while_evidence_consents(size):
    rng = np.random.default_rng(size)
    mean, covariance = rng.normal(size=size), positive_definite(rng, size)
    belief = CausalUpdateFilter(size)
    belief.update([Evidence(mean, covariance)])
    for _ in range(50):
        motion = np.eye(size) + 0.1 * rng.normal(size=(size, size))
        process, sensor = positive_definite(rng, size), positive_definite(rng, size)
        belief.predict(belief.means @ motion.T - belief.means, process, motion)
        mean, covariance = motion @ mean, motion @ covariance @ motion.T + process
        measured = mean + np.linalg.cholesky(sensor) @ rng.uniform(-1, 1, size)
        gain = covariance @ np.linalg.inv(covariance + sensor)
        mean, covariance = mean + gain @ (measured - mean), covariance - gain @ covariance
        best = belief.update([Evidence(measured, sensor)])
        np.testing.assert_allclose(best.mean, mean, atol=1e-10)
        np.testing.assert_allclose(best.covariance, covariance, atol=1e-10)
        assert best.weight == 1


@pytest.mark.parametrize("outlier", [3.6, 50.0])
def test_a_lone_outlier_changes_nothing_and_fades(outlier):
    clean, hit = settled(), settled()
    hit.update([Evidence(outlier, 1.0)])
    assert len(hit.hypotheses) == 2
    for value in np.random.default_rng(0).uniform(-1, 1, 40):
        ours, theirs = hit.update([Evidence(value, 1.0)]), clean.update([Evidence(value, 1.0)])
        assert (ours.mean, ours.covariance) == (theirs.mean, theirs.covariance)
    assert len(hit.hypotheses) == 1


def test_recovers_from_a_kidnap_in_under_half_the_kalman_steps():
    for run in map(track, range(20)):
        assert run.recovery(run.causal) < run.recovery(run.kalman) / 2


def test_a_takeover_shows_in_the_identity_and_the_tags():
    belief = settled(max_tags=5)
    old = belief.best.identity
    bests = [belief.update([Evidence(30.0, 1.0, tag=step)]) for step in range(8)]
    assert [best.identity == old for best in bests] == [True] * 7 + [False]
    assert bests[-1].tags == (3, 4, 5, 6, 7)
    assert belief.hypotheses[1].tags == ()


def test_only_consenting_modes_multiply():
    belief = CausalUpdateFilter(1)
    belief.update([Evidence(0.0, 1.0, 0.5), Evidence(20.0, 1.0, 0.5)])
    belief.update([Evidence(21.0, 1.0, 0.5), Evidence(40.0, 1.0, 0.5)])
    found = [(h.mean.item(), h.covariance.item(), h.weight) for h in belief.hypotheses]
    np.testing.assert_allclose(found, [(20.5, 0.5, 0.5), (0, 1, 0.25), (40, 1, 0.25)])


def test_two_modes_near_one_prior_blend():
    belief = CausalUpdateFilter(1)
    belief.update([Evidence(0.0, 1.0)])
    best = belief.update([Evidence(-1.0, 1.0, tag="a"), Evidence(1.0, 1.0, tag="b")])
    assert (best.mean.item(), best.covariance.item(), best.weight, best.tags) == (0, 0.75, 1, ("a", "b"))


def test_angles_wrap_and_lengths_do_not():
    belief = CausalUpdateFilter(2, angles=[1])
    belief.update([Evidence([10.0, 3.1], 0.01 * np.eye(2))])
    best = belief.update([Evidence([10.0, -3.0], 0.01 * np.eye(2))])
    np.testing.assert_allclose(best.mean, [10, 0.05 - math.pi])
    belief.predict([-1.0, -1.0], np.zeros((2, 2)))
    np.testing.assert_allclose(belief.best.mean, [9, math.pi - 0.95])


def test_keeps_the_heaviest_up_to_the_limit():
    belief = CausalUpdateFilter(1, max_hypotheses=3)
    belief.update([Evidence(100.0 * weight, 1.0, weight) for weight in range(1, 9)])
    assert belief.means.ravel().tolist() == [800, 700, 600]
    assert belief.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("bad", [(math.nan, 1.0), (0.0, -1.0), (0.0, 1.0, 0.0), ([0.0, 0.0], 1.0)])
def test_bad_evidence_is_refused_and_leaves_the_belief(bad):
    belief = settled()
    with pytest.raises(HebbfuseError, match="cannot use this evidence"):
        belief.update([Evidence(*bad)])
    assert belief.best.covariance.item() == pytest.approx(1 / 20)
