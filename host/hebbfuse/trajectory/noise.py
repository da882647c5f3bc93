"""How far each equation is trusted at each step, learned from the fit's own residuals."""

from dataclasses import dataclass

import numpy as np

from hebbfuse.log import Floats
from hebbfuse.trajectory.chain import Solution
from hebbfuse.trajectory.equations import Tracks
from hebbfuse.trajectory.samples import STEP_S, Steps
from hebbfuse.trajectory.series import blur, moving_sum, squared

IGNORED = 1e12  # the variance of an equation that does not apply
T = dict(
    gw=1e-4,
    gr=2e-4,
    grough=0.1,
    mrate=0.01,
    bias=2e-5,
    biasm=1e-4,
    ftau=5.0,
    fsd=0.02,
    frest=0.02,
    iron=4e-4,
    usual=0.005,
    acc=0.01,
    trav=3.0,
    tfloor=0.001,
    reach=1.0,
    mag=0.004,
    sig=4.0,
    magc=1.0,
    gadapt=100,
    iadapt=50,
    iron0=30.0,
    sys=1.0,
    clear=4.0,
    cv=0.0,
    crounds=4,
    sg=1.0,
    rfloor=0.01,
    sa=0.03,
    dragsd=0.2,
    g0=20.0,
    north=0.003,
    north2=2.0,
    ncau=0.15,
    icau=0.04,
    ridge=0.02,
    trav0=1.0,
    jo=0.2,
)


@dataclass(frozen=True)
class Habit:
    """How an equation's variance may rise above its floor.

    Attributes:
        reach: steps to either side over which its level is estimated.
        start: the level, as a multiple of the floor, before anything is known.
    """

    reach: int
    start: float


class Noise:
    """Each equation's variance: a floor from physics, times a level that changes slowly, plus isolated jumps."""

    def __init__(self, steps: Steps, strength_ut: float, mag_counts: Floats, north_at_rest: bool) -> None:
        self._steps, self._strength_ut = steps, strength_ut
        dt_s, moving = steps.dt_s, ~steps.rest
        self.habits = {
            "gyro": Habit(T["gadapt"], T["g0"]),
            "accel": Habit(50, 1.0),
            "rest": Habit(0, 1.0),
            "bias": Habit(300, 1.0),
            "mag": Habit(10, 10.0),
            "field": Habit(25, 1.0),
            "iron": Habit(T["iadapt"], T["iron0"]),
            "drag": Habit(25, 10.0),
        }
        self.field_kept = np.exp(-dt_s * np.where(moving, 1.0, T["frest"]) / T["ftau"])
        unseen = np.where(steps.gap, np.minimum(dt_s, 3.0) ** 2, 0.0)
        rough = steps.gyro_noise_rad_s**2 * steps.sample_s * np.where(moving, T["grough"], 1.0)
        gyro = (T["gw"] ** 2 * np.where(moving, 1, 0.1) + (T["gr"] * steps.rate_rad_s) ** 2 + rough) * dt_s
        accel = (T["acc"] ** 2 + 0.3 * steps.accel_noise_m_s2**2 * steps.sample_s) * dt_s
        self._floors = {
            "gyro": np.where(steps.gap, unseen, gyro) + steps.clipped * (steps.rate_rad_s * dt_s / 4) ** 2,
            "rest": np.where(moving, IGNORED, 5e-5**2),
            "bias": np.where(moving & ~steps.gap, T["biasm"], T["bias"]) ** 2 * dt_s,
            "accel": np.where(steps.gap, 25 * unseen, accel),
            "mag": np.where(
                mag_counts > 0, (T["mag"] ** 2 + (T["mrate"] * steps.rate_rad_s) ** 2) * strength_ut**2, IGNORED
            ),
            "field": (T["fsd"] * strength_ut) ** 2 * (1 - self.field_kept**2),
            "iron": (T["iron"] * strength_ut) ** 2 * dt_s,
            "drag": np.full(len(steps), IGNORED),
        }
        self._levels = {name: np.full(len(steps), habit.start) for name, habit in self.habits.items()}
        self.variances = {name: floor * self._levels[name] for name, floor in self._floors.items()}
        first = {
            "first bias": 0.03,
            "first heading": 1e-3,
            "first field": 2 * T["fsd"] * strength_ut,
            "usual iron": T["usual"] * strength_ut,
        }
        self.variances |= {
            name: np.append(spread**2, np.full(len(steps) - 1, IGNORED)) for name, spread in first.items()
        }
        self._judge_motion(np.full(len(steps), T["trav0"]), np.full(len(steps), 0.25))

        episode = np.cumsum(np.diff(steps.rest, prepend=False)) * steps.rest
        lengths = np.maximum(np.bincount(episode)[episode], 25)
        spread = T["north"] * strength_ut * np.where(episode == 1, 1, T["north2"])
        self._north = np.where(steps.rest & north_at_rest, spread**2 * lengths, IGNORED)

    def anchor(self, away_ut2: Floats) -> None:
        self.variances["north"] = self._north * (1 + (away_ut2 / (T["ncau"] * self._strength_ut) ** 2) ** 2) ** 2

    def fly(self, flying: Floats) -> None:
        """Let the drag equation hold in these steps."""
        steps = self._steps
        floor = 0.03**2 + 0.3 * steps.accel_noise_m_s2**2 * steps.sample_s / STEP_S
        self._floors["drag"] = np.where(flying, floor, IGNORED)
        self.variances["drag"] = self._floors["drag"] * self._levels["drag"]

    def learn(self, solution: Solution, rows: dict[str, slice], tracks: Tracks, lever_m: Floats, settled: bool) -> None:
        """Re-estimate every variance. `lever_m` is the sensor's place about the pivot at each step's end."""
        for name in self.habits.keys() & rows.keys():
            self._estimate(name, squared(solution.residual[:, rows[name]]), solution.redundancy[:, rows[name]].sum(1))
        steps = self._steps
        drift = blur(tracks["velocity"][1:], 15)
        self._judge_motion(blur(squared(drift), 50), blur(squared(tracks["position"][1:] - lever_m), 15))
        if "iron" in tracks:
            self.anchor(squared(tracks["field"][:-1]) + squared(tracks["iron"][:-1]))
        if "iron" in tracks and settled:
            usual = (T["usual"] * self._strength_ut) ** 2
            away = blur(squared(tracks["iron"][:-1]), 5)
            self.variances["usual iron"][1:] = (
                usual * (1 + away / (T["icau"] * self._strength_ut) ** 2) ** 3 * 10 / STEP_S
            )[1:]

    def _estimate(self, name: str, misfit: Floats, expected: Floats) -> None:
        """Variance components: an equation's residuals, over their expected size, rescale its variance."""
        floor, variance, reach = self._floors[name], self.variances[name], self.habits[name].reach
        level = self._levels[name]
        expected = np.where(floor < IGNORED, np.maximum(expected, 1e-9), 1e-9)
        surprise = misfit / expected
        if reach:
            ordinary = floor * level / variance
            seen = blur(ordinary * np.minimum(surprise, T["sig"]) * expected, reach) * reach
            weight = blur(ordinary * expected, reach) * reach
            level = self._levels[name] = np.maximum(level * (seen + T["ridge"]) / (weight + 2 * T["ridge"]), 1.0)
        self.variances[name] = np.clip(variance * np.minimum(surprise / T["sig"], 1e3), floor * level, IGNORED)

    def _judge_motion(self, drift_m2_s2: Floats, reach_m2: Floats) -> None:
        """Real motion is smooth, so its mean square counts for several steps' worth of white noise."""
        steps = self._steps
        near_motion = moving_sum((~steps.rest).astype(float), 2) > 0
        travel = np.where(near_motion, T["tfloor"] + T["trav"] * drift_m2_s2, 1e-4) * steps.dt_s
        self.variances["travel"] = np.where(steps.gap, 100.0, travel)
        self.variances["reach"] = np.where(near_motion, T["rfloor"] + T["reach"] * reach_m2, 1e-3) / STEP_S
