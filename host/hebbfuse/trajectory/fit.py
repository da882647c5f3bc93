"""Gauss-Newton rounds over the whole log, with the noise re-estimated after each."""

import itertools

import numpy as np

from hebbfuse import rotations
from hebbfuse.log import Floats
from hebbfuse.trajectory import equations, strapdown
from hebbfuse.trajectory.chain import Chain
from hebbfuse.trajectory.equations import UP_M_S2, Equation
from hebbfuse.trajectory.evidence import Judge, best_change
from hebbfuse.trajectory.noise import Noise, T
from hebbfuse.trajectory.samples import Samples, Steps
from hebbfuse.trajectory.sensors import Rotor
from hebbfuse.trajectory.series import Flags, blur, moving_sum, squared
from hebbfuse.trajectory.strapdown import Sums
from hebbfuse.trajectory.unknowns import COMPASS_TRACKS, MOTION_TRACKS, Constants

FOLDS = 8
# A change of this size in one round costs as much as one equation off by its spread. It holds what nothing observes.
FREE_CHANGE = {"angle": 30.0, "bias": 3.0, "velocity": 1e3, "position": 1e3, "field": 1e3, "iron": 3e3}
LEAST_DRAG_EXPLAINED = 0.4
DRAG_RANGE_PER_S = (0.05, 2.5)


class Fit:
    """The estimate, improved by each call of `improve`.

    Attributes:
        attitude: (knots, 4) from the gyro's axes to east-north-up.
        tracks, variances: (knots, 3) by the names in `equations`.
        flying: the steps in which `rotor` holds.
    """

    def __init__(self, samples: Samples, constants: Constants, north_at_rest: bool = False) -> None:
        self.samples, self.constants = samples, constants
        self.steps = steps = Steps.of(samples, constants.sensor("gyro"), constants.sensor("accel"))
        self.has_compass = "mag" in constants.start and len(samples.mag) > 0
        names = MOTION_TRACKS + COMPASS_TRACKS * self.has_compass
        self.tracks = {name: np.zeros((len(steps) + 1, 3)) for name in names}
        self.variances: dict[str, Floats] = {}
        self.rotor: Rotor | None = None
        self.flying: Flags = np.zeros(len(steps), dtype=bool)
        self._rounds = 0
        activity = np.cumsum(np.minimum(steps.rate_rad_s, 1.0) + 0.01)
        self._fold_ends = np.unique(np.searchsorted(activity, np.linspace(0, 1, FOLDS + 1)[1:] * activity[-1]) + 1)
        self._row_attitude = strapdown.dead_reckon(samples.dt_s, samples.gyro, constants.sensor("gyro").transform)
        self.attitude = self._row_attitude[steps.rows]
        mag_counts, strangeness = self._level_and_point()
        self.noise = Noise(steps, max(float(np.linalg.norm(constants.field_ut)), 1.0), mag_counts, north_at_rest)
        self.noise.anchor(strangeness)

    def improve(self, rounds: int, judge: Judge | None = None) -> None:
        """`judge` may narrow the constants' spreads in each round, given the folds."""
        for _ in range(rounds):
            stacked, rows = equations.stack(self._equations(), self.noise.variances, self.tracks, self.constants)
            chain = Chain(stacked, np.repeat([FREE_CHANGE[name] ** -2 for name in self.tracks], 3), self._fold_ends)
            spreads = judge(chain.folds, self.constants) if judge else self.constants.spread_vector()
            change = best_change(chain.folds.sum(axis=0), self.constants.vector(), spreads)
            solution = chain.solve(change)
            del stacked, chain
            self.constants.move(change)
            for index, (name, track) in enumerate(self.tracks.items()):
                track += solution.change[:, 3 * index : 3 * index + 3]
                self.variances[name] = solution.variance[:, 3 * index : 3 * index + 3]
            turn = rotations.from_rotvec(self.tracks["angle"])
            self.attitude = rotations.normalise(rotations.multiply(turn, self.attitude))
            self.tracks["angle"][:] = 0
            self._rounds += 1
            lever_m = rotations.rotate(self.attitude[1:], self.constants["body lever"])
            self.noise.learn(solution, rows, self.tracks, lever_m, settled=self._rounds >= 3)

    @property
    def turns_widely(self) -> bool:
        """Whether some body axis points in directions spread over about a half turn or more."""
        moving = self.attitude[:-1][~self.steps.rest]
        return len(moving) > 0 and bool(np.linalg.svd(rotations.to_matrix(moving).mean(axis=0))[1][-1] < 0.7)

    def row_attitude(self) -> Floats:
        """The attitude (n, 4) at every row, with each step's disagreement with the gyro spread over its rows."""
        samples, steps = self.samples, self.steps
        self._integrate(self.tracks["bias"])
        missed = rotations.multiply(rotations.conjugate(self._row_attitude[steps.rows[1:]]), self.attitude[1:])
        bias = self.tracks["bias"].copy()
        bias[:-1] -= rotations.to_rotvec(missed) / steps.dt_s[:, None]
        self._integrate(bias)
        self._row_attitude[steps.rows] = self.attitude
        return self._row_attitude

    def find_rotor(self, known: Rotor | None = None) -> None:
        """Take up the rotor drag model if the sideways force follows the velocity found without it."""
        steps = self.steps
        felt, speed, _ = equations.sideways(self._sums("accel"), self.tracks["velocity"])
        moving = ~steps.rest & ~steps.gap
        if moving.sum() < 50:
            return
        axis = int(np.abs(np.median(felt[moving], axis=0)).argmax())
        across = Rotor(axis, 0.0, 0.0).across
        upright = squared(felt[:, across]) < 0.25 * felt[:, axis] ** 2
        flying = moving_sum((~(moving & upright)).astype(float), 3) == 0
        if flying.sum() < max(50, 0.5 * moving.sum()):
            return
        if known:
            return self._fly(known, flying)
        felt, speed = (blur(values[flying][:, across], 2) for values in (felt, speed))
        felt, speed = (values - blur(values, 25) for values in (felt, speed))
        weight = np.ones((len(felt), 1))
        for _ in range(4):  # take-offs and landings are outliers
            drag = -np.sum(weight * felt * speed) / max(np.sum(weight * speed**2), 1e-9)
            misfit = squared(felt + drag * speed)[:, None]
            weight = 1 / (1 + misfit / (6 * np.median(misfit) + 1e-12))
        explained = 1 - np.sum(weight * misfit) / max(np.sum(weight * felt**2), 1e-9)
        T["rot"] = (round(drag, 2), round(explained, 2))
        if explained > LEAST_DRAG_EXPLAINED and DRAG_RANGE_PER_S[0] < drag < DRAG_RANGE_PER_S[1]:
            self._fly(Rotor(axis, float(drag), float(explained)), flying)

    def _fly(self, rotor: Rotor, flying: Flags) -> None:
        self.rotor, self.flying = rotor, flying
        self.constants.spreads |= {"rotor drag": T["dragsd"] * rotor.drag_per_s, "rotor trim": 0.3}
        self.noise.fly(flying)

    def _integrate(self, bias: Floats) -> None:
        samples, transform = self.samples, self.constants.sensor("gyro").transform
        strapdown.integrate(
            samples.dt_s, samples.gyro, transform, self.steps.rows, self.attitude, bias, self._row_attitude
        )

    def _sums(self, owner: str) -> Sums:
        samples, sensor, count = self.samples, self.constants.sensor(owner), len(self.steps)
        if owner == "accel":
            t_s, values, spans_s, expected = samples.t_s, samples.accel, samples.dt_s, np.tile(UP_M_S2, (count, 1))
        else:
            t_s, values, spans_s = samples.mag_t_s, samples.mag, np.zeros(len(samples.mag))
            expected = self.constants.field_ut + self.tracks["field"][:-1]
        sums = Sums.zeros(count)
        gyro = (samples.t_s, samples.dt_s, samples.gyro, self.constants.sensor("gyro").transform)
        vectors = (t_s - sensor.delay_s, values, sensor.transform, spans_s, expected)
        strapdown.sum_vectors(*gyro, self.steps.rows, self._row_attitude, *vectors, sums)
        return sums

    def _equations(self) -> dict[str, Equation]:
        samples, steps, tracks, constants = self.samples, self.steps, self.tracks, self.constants
        self._integrate(tracks["bias"])
        reached = self._row_attitude[steps.rows[1:]]
        after_gaps = steps.rows[1:][steps.gap]
        self._row_attitude[after_gaps] = self.attitude[1:][steps.gap]
        turns = np.zeros((len(steps), 3, 3, 4))
        transform = constants.sensor("gyro").transform
        strapdown.sum_turns(samples.dt_s, samples.gyro, transform, steps.rows, self._row_attitude, turns)
        force = self._sums("accel")
        found = equations.turning(self.attitude, reached, turns, tracks)
        found |= equations.moving(self.attitude, force, tracks, constants, steps)
        if self.has_compass:
            found |= equations.sensing_field(self._sums("mag"), tracks, constants, self.noise.field_kept)
        if self.rotor:
            found |= equations.dragging(force, tracks, constants, self.rotor)
        return found | equations.starting(tracks)

    def _level_and_point(self) -> Floats:
        """A first attitude: turn the gyro's own so that mean force points up and mean field north.

        Returns the number of compass samples in each step.
        """
        steps = self.steps
        edges = [0, *(np.flatnonzero(steps.gap) + 1), len(steps) + 1]
        stretches = [slice(start, end) for start, end in itertools.pairwise(edges)]
        force = _at_knots(self._sums("accel").earth * ~steps.gap[:, None])
        for knots in stretches:
            up = rotations.normalise(blur(force[knots], 15) + 1e-9 * UP_M_S2)
            leaning = rotations.between(up, np.vstack([UP_M_S2, up[:-1]]))
            self.attitude[knots] = rotations.multiply(rotations.accumulate(leaning), self.attitude[knots])
        if not self.has_compass:
            return np.zeros(len(steps)), np.zeros(len(steps))
        self._integrate(self.tracks["bias"])
        mag = self._sums("mag")
        field = mag.earth / np.maximum(mag.weight, 1)[:, None]
        seen = mag.weight > 0
        shape = np.column_stack([np.hypot(field[:, 0], field[:, 1]), field[:, 2]])
        if not self.constants.start_field_ut.any() and seen.any():
            self.constants.start_field_ut = np.append(0.0, np.median(shape[seen], axis=0))
        usual = self.constants.field_ut[1:]
        trust = seen / (1 + blur(seen * squared(shape - usual), 5) / (0.05**2 * (usual @ usual) + 1e-9)) ** 2
        pointing = _at_knots(rotations.normalise(field[:, :2]) * (trust * (1 + 10 * steps.rest))[:, None])
        for knots in stretches:
            east, north = (blur(pointing[knots], 50) + 0.03 * blur(pointing[knots], 500)).T
            turn = rotations.from_rotvec(np.arctan2(east, north)[:, None] * [0.0, 0.0, 1.0])
            self.attitude[knots] = rotations.multiply(turn, self.attitude[knots])
        return mag.weight, blur(seen * squared(shape - usual), 5)


def _at_knots(per_step: Floats) -> Floats:
    return np.vstack([per_step, np.zeros(per_step.shape[1])])
