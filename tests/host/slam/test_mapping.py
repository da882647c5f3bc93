"""The filters and the pose graph, on odometry and matches."""

import gtsam
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hebbfuse import slam
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.reproduce.slam import experiments
from hebbfuse.reproduce.slam.metrics import position_error_m, score
from hebbfuse.reproduce.slam.streets import simulate_drive
from hebbfuse.slam import poses
from hebbfuse.slam.posecells import PoseCells
from support.corridors import simulate_corridors

LAP_S = 200.0
NO_MATCHES = slam.Matches(*np.empty((3, 0)))


def circle(laps=1.5, drift=1.02, rate_hz=10):
    """Laps of 200 m at 1 m/s, with too high a yaw rate."""
    t_s = np.arange(laps * LAP_S * rate_hz) / rate_hz
    return slam.Odometry.from_velocities(t_s, np.tile([1, 0, drift * 2 * np.pi / LAP_S], (len(t_s), 1)))


def matches(now_s, earlier_s):
    return slam.Matches(*np.broadcast_arrays(now_s, earlier_s, 1.0))


def lap_matches(until_s=290):
    now_s = np.arange(LAP_S, until_s, 2)
    return matches(now_s, now_s - LAP_S)


def error_m(result):
    truth = LAP_S / (2 * np.pi) * np.exp(2j * np.pi * result.t_s / LAP_S)
    return position_error_m(poses.position(result.poses), truth, fit_scale=False)


@pytest.fixture(scope="module")
def drive():
    return simulate_drive(5000, seed=1, crossings=(4, 4))


def test_a_drive_is_closed_with_no_false_closure(drive):
    assert drive.truth.wrong(drive.matches.now_s, drive.matches.earlier_s).mean() == pytest.approx(1 / 3, abs=0.01)
    result = slam.build_map(drive.odometry, drive.matches)
    scored = score(result, drive.truth)
    assert scored.false_closures == 0
    assert drive.closed_share(result) >= 0.95
    assert scored.map_m < scored.odometry_m / 3


def test_no_filter_accepts_every_match_and_ruins_the_map(drive):
    with pytest.warns(UserWarning, match="disagrees with the odometry"):
        scored = score(slam.build_map(drive.odometry, drive.matches, filter="none"), drive.truth)
    assert scored.true_closures + scored.false_closures == len(drive.matches.now_s)
    assert scored.map_m > 50


@pytest.mark.parametrize("filter", ["cuf", "posecells"])
def test_a_loop_is_closed(filter):
    assert error_m(slam.build_map(circle(), NO_MATCHES, filter=filter)) > 1
    assert error_m(slam.build_map(circle(), lap_matches(), filter=filter)) < 0.2


def test_the_matches_that_founded_the_winner_close_too():
    result = slam.build_map(circle(), lap_matches())
    assert np.array_equal(result.closures_s[:, 0], lap_matches().now_s)


def test_the_rate_of_the_odometry_does_not_matter():
    slow, fast = (slam.build_map(circle(rate_hz=rate), lap_matches()) for rate in (2, 100))
    assert np.array_equal(slow.closures_s, fast.closures_s)


def test_a_return_along_the_same_road_is_closed():
    t_s = np.arange(1220) / 10
    turning = (t_s >= 60) & (t_s < 62)
    odometry = slam.Odometry.from_velocities(t_s, np.column_stack([~turning, 0 * t_s, turning * 1.62]))
    now_s = np.arange(72.0, 122, 2)
    result = slam.build_map(odometry, matches(now_s, 122 - now_s))
    assert abs(poses.position(odometry.poses[-1])) > 5
    assert abs(poses.position(result.poses[-1])) < 0.5


def test_yaw_may_drift_by_more_than_a_full_turn():
    result = slam.build_map(circle(laps=12, drift=1.1), lap_matches(2390))
    assert error_m(result) < 1


@pytest.mark.parametrize(
    ("now_s", "earlier_s"),
    [
        pytest.param(np.arange(200.0, 290, 2), 60.0, id="one view matches everywhere"),
        pytest.param(np.arange(200.0, 206, 2), np.arange(80.0, 86, 2), id="a short look-alike"),
        pytest.param(np.arange(100.0, 200, 2), np.arange(80.0, 180, 2), id="the road just behind"),
    ],
)
def test_false_matches_close_nothing(now_s, earlier_s):
    assert not len(slam.build_map(circle(), matches(now_s, earlier_s)).closures_s)


def test_a_match_that_repeats_at_a_standstill_votes_once():
    moving = circle()
    halted = slam.Odometry(moving.t_s, moving.at(np.minimum(moving.t_s, 210)))
    assert not len(slam.build_map(halted, matches(np.arange(210.0, 290), 80.0)).closures_s)


def test_a_look_alike_loses_to_the_hypothesis_that_leads():
    true, now_s = lap_matches(), np.arange(240.0, 270, 2)
    both = matches(np.r_[true.now_s, now_s], np.r_[true.earlier_s, now_s - 120])
    assert np.allclose(slam.build_map(circle(), both).closures_s @ [1, -1], LAP_S)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 12])  # 6 has no false closure to reject
def test_corridors_with_long_look_alikes_do_not_fold(seed):
    run = simulate_corridors(seed)
    result = slam.build_map(run.odometry, run.matches)
    scored, ideal = score(result, run.truth), score(slam.build_map(run.odometry, run.true_matches), run.truth)
    assert scored.map_m < 1.5 * ideal.map_m
    assert scored.false_closures == 0
    assert run.truth.wrong(*result.rejected_s.T).sum() > max(30, 0.9 * len(result.rejected_s))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("lap_m", "drift"), [(200, 1.15), (1500, 1.2), (5000, 0.7)])
def test_the_only_closures_stand_after_a_long_drift(lap_m, drift):
    t_s, now_s = np.arange(lap_m + 20.0), np.arange(lap_m, lap_m + 12.0)
    odometry = slam.Odometry.from_velocities(t_s, np.tile([1, 0, drift * 2 * np.pi / lap_m], (len(t_s), 1)))
    assert abs(poses.position(odometry.poses[lap_m])) > lap_m / 10
    result = slam.build_map(odometry, matches(now_s, now_s - lap_m))
    assert len(result.closures_s) == 12
    assert abs(poses.position(result.poses[lap_m])) < 1


def test_closures_outweigh_one_slip_of_the_wheels():
    steps = poses.between(circle().poses[:-1], circle().poses[1:])
    steps[700] += (3, 0, 0.6)
    result = slam.build_map(slam.Odometry(circle().t_s, poses.integrate(steps)), lap_matches())
    assert len(result.closures_s) == len(lap_matches().now_s)


def test_a_run_is_rejected_from_where_it_turns_false():
    """Round a rectangle of 60 by 40 m, and then straight on past its first corner, with matches that turn it."""
    steps = np.tile([1.0, 0, 0], (280, 1))
    steps[[59, 99, 159, 199], 2] = np.pi / 2
    now_s = np.arange(200.0, 280)
    result = slam.build_map(slam.Odometry(np.arange(281.0), poses.integrate(steps)), matches(now_s, now_s - 200))
    assert 55 < result.closures_s[:, 0].max() - 200 < 62
    assert np.allclose(result.poses[-1, :2], (80, 0), atol=0.5)


def test_a_strained_stretch_is_named():
    with pytest.warns(UserWarning, match="disagrees with the odometry in 1 section"):
        result = slam.build_map(circle(), matches(np.arange(130.0, 150, 2), np.arange(100.0, 120, 2)), filter="none")
    ((first_s, last_s),) = result.strained_s
    assert 50 < first_s < 120 < last_s < 200


def test_odometry_that_contradicts_all_closures_is_doubted():
    t_s = np.arange(150.0)
    odometry = slam.Odometry.from_velocities(t_s, np.tile([1, 0, 1.5 * 2 * np.pi / 100], (150, 1)))
    with pytest.warns(UserWarning, match="rules out most"):
        result = slam.build_map(odometry, matches(t_s[100:], t_s[:50]))
    assert np.allclose(result.poses[:, :2], odometry.poses[:, :2])


def test_a_heading_replaces_the_yaw():
    t_s = np.arange(301.0)
    result = slam.build_map(circle(), NO_MATCHES, heading=slam.Heading(t_s, poses.wrap(1 + 2 * np.pi * t_s / LAP_S)))
    assert error_m(result) < 0.01
    assert result.poses[0, 2] == pytest.approx(1)


@settings(max_examples=30)
@given(st.integers(0, 1000), st.integers(2, 200), st.integers(0, 40), st.sampled_from(["cuf", "none"]))
def test_any_odometry_and_matches_give_a_finite_path(seed, rows, count, filter):
    random = np.random.default_rng(seed)
    t_s = np.cumsum(random.uniform(0.01, 1, rows))
    odometry = slam.Odometry.from_velocities(t_s, random.normal(size=(rows, 3)) * random.choice([0, 1, 20], 3))
    earlier_s, now_s = np.sort(random.choice(t_s, (2, count)), axis=0)
    result = slam.build_map(odometry, matches(now_s, earlier_s), filter=filter, report=lambda _: None)
    assert np.isfinite(result.poses).all()
    assert np.allclose(result.poses[0], 0, atol=1e-6)


def test_bad_arrays_are_refused():
    with pytest.raises(HebbfuseError, match="times do not match"):
        slam.build_map(circle(), matches(np.array([5000.0]), 1.0))
    with pytest.raises(HebbfuseError, match="must rise"):
        slam.Odometry(np.array([0.0, 2, 1]), np.zeros((3, 3)))
    with pytest.raises(HebbfuseError, match="shape"):
        slam.Odometry(np.arange(3.0), np.zeros((3, 2)))
    with pytest.raises(HebbfuseError, match="over the limit"):
        slam.build_map(circle(), NO_MATCHES, place_m=1e-6)


def test_the_pose_cell_packet_follows_odometry_round_the_border():
    network = PoseCells()
    for step in [(0, 0, 3)] * 3 + [(-1, 0, 0)] * 10:  # turn left by 90°, and back up
        network.integrate(np.array(step, float))
        network.settle()
    miss = (network.peak() - (0, -10, 9) + 30.5) % 61 - 30.5
    assert abs(miss).max() < 0.7


def test_gtsam_reads_the_g2o_file_and_finds_it_solved(tmp_path):
    result = slam.build_map(circle(), lap_matches())
    slam.write_g2o(result, tmp_path / "map.g2o")
    factors, values = gtsam.readG2o(str(tmp_path / "map.g2o"), False)
    assert (values.size(), factors.size()) == (len(result.graph.poses), len(result.graph.edges))
    best = gtsam.LevenbergMarquardtOptimizer(factors, values).optimize()
    assert factors.error(values) == pytest.approx(factors.error(best), rel=0.01)


@pytest.mark.full
def test_66_simulated_kilometres():
    drive = simulate_drive()
    result = slam.build_map(drive.odometry, drive.matches)
    assert score(result, drive.truth).false_closures == 0
    assert drive.closed_share(result) >= 0.95


@pytest.mark.full
def test_lecture_hall(shared):
    run = experiments.lecture_hall(shared / "data/slam/lecture_hall")
    scored = run.score("cuf")
    assert scored.odometry_m == pytest.approx(13.0, abs=0.1)
    assert scored.map_m < 0.5
    assert run.score("posecells").map_m < 1.3
    assert run.score("none").map_m > 5
