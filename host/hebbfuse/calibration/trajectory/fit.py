"""Gauss-Newton rounds over the whole log, with the noise re-estimated after each."""

import itertools

import numpy as np

from hebbfuse.calibration.trajectory import equations, strapdown
from hebbfuse.calibration.trajectory.chain import Chain, Solution
from hebbfuse.calibration.trajectory.cruise import Cruise
from hebbfuse.calibration.trajectory.equations import UP_M_S2, Equation
from hebbfuse.calibration.trajectory.evidence import Judge, best_change
from hebbfuse.calibration.trajectory.guess import aim_doubt_rad, shown_offset_m_s2, steady_velocity
from hebbfuse.calibration.trajectory.noise import FIELD_DISTURBED, Noise
from hebbfuse.calibration.trajectory.rotor import DRAG_RANGE_PER_S, find_rotor, flying_steps
from hebbfuse.calibration.trajectory.samples import Samples
from hebbfuse.calibration.trajectory.sensors import Rotor
from hebbfuse.calibration.trajectory.speed import Speed
from hebbfuse.calibration.trajectory.steps import Steps
from hebbfuse.calibration.trajectory.strapdown import Sums
from hebbfuse.calibration.trajectory.unknowns import COMPASS_TRACKS, MOTION_TRACKS, Constants
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Flags, Floats
from hebbfuse.core.frames import GRAVITY_M_S2
from hebbfuse.core.series import blur, squared

FOLDS = 8
SETTLING_ROUNDS = 3
# A change of this size in one round costs as much as one equation off by its spread. It holds what nothing observes.
FREE_CHANGE = {"angle": 30.0, "bias": 3.0, "velocity": 1e3, "position": 1e3, "cruise": 1e3, "field": 1e3, "iron": 3e3}
CARRIED = ("velocity", "position")  # the tracks that turn with the attitude
# How much motors may change the field at the compass in a second, and add to its noise, as shares of its strength.
MOTOR_FIELD = 0.03
MOTOR_FIELD_IN_WIDE_TURNS = 0.008  # these show the true share, so the least can be lower
WIDE_TURNS = 0.75  # the mean of a unit vector that the body turns widely is shorter than this
BIAS_PER_RATE = 0.003  # in motion, a gain error of this size passes for bias
UNAIDED_MISFIT = 3.0  # without a rest or a speed, the claims put the bias off by so many of its standard deviations
DRAG_SPREAD = 0.3  # of the coefficient
REFINE_DRAG_ABOVE = 0.8  # with less of the force explained, the joint fit biases the coefficient
TRIM_SPREAD_M_S2 = 0.3
THRUST_SPREAD_RAD = 0.1


class Fit:
    """The estimate, improved by each call of `improve`.

    Attributes:
        attitude: (knots, 4) from the gyro's axes to east-north-up.
        tracks, variances: (knots, 3) by the names in `equations`.
        cruise: the claim that the velocity persists in the body's axes; None if the body does not travel.
        flying: the steps in which the drag model holds.
    """

    def __init__(self, samples: Samples, steps: Steps, constants: Constants, calibrating: bool) -> None:
        """Start from the gyro alone: `level` or `set_off` comes next, as in `start.begin`.

        While `calibrating`, the compass also bears on tilt, and north is that of the mean field along the way.
        Otherwise it bears on heading alone, and north is that of the places where the body rests.
        """
        self.samples, self.steps, self.constants = samples, steps, constants
        self.tracks = {name: np.zeros((len(steps) + 1, 3)) for name in MOTION_TRACKS}
        self.cruise: Cruise | None = None
        self.variances: dict[str, Floats] = {}
        self.flying: Flags = np.zeros(len(steps), dtype=bool)
        self._rotor: Rotor | None = None
        self._compass_seen = self.flying
        self._calibrating = calibrating
        self._up, self._unheld_variance = np.zeros(3), np.zeros((len(steps) + 1, 3))
        self._noise, self._rounds = Noise(steps, calibrating), 0
        activity = np.cumsum(np.minimum(steps.gyro.size, 1.0) + 0.01)
        self._fold_ends = np.unique(np.searchsorted(activity, np.linspace(0, 1, FOLDS + 1)[1:] * activity[-1]) + 1)
        self._row_attitude = strapdown.dead_reckon(samples.dt_s, samples.gyro, constants.sensor("gyro").transform)
        self.attitude = self._row_attitude[steps.rows]

    @property
    def has_compass(self) -> bool:
        return "field" in self.tracks

    @property
    def travelling(self) -> Flags:
        """The steps in which the velocity persists in the body's axes or follows the drag, rather than being small."""
        return self.flying | (self.cruise.travelling & ~self.steps.rest if self.cruise else False)

    def bias_doubt_rad_s(self, among: Flags) -> Floats:
        """(3,) the standard deviations of the bias in these steps, with no credit for having held it."""
        variance = np.maximum(self.variances["bias"], self._unheld_variance)[:-1][among].mean(axis=0)
        return np.sqrt(variance * self._bias_misfit**2 + np.mean((BIAS_PER_RATE * self.steps.gyro.size[among]) ** 2))

    @property
    def _bias_misfit(self) -> float:
        return 1.0 if self.steps.rest.any() or (self.cruise and self.cruise.speed) else UNAIDED_MISFIT

    def level(self) -> None:
        """Turn the gyro's own attitude, a little at each knot, so that the mean specific force points up."""
        self._level(self._sums("accel").earth)

    def set_off(self) -> Cruise:
        """Level it for a body that may travel, and so feel its turns."""
        force = self._sums("accel")
        cruise = steady_velocity(self.steps, self.attitude, force)
        if speed := Speed.of(self.samples, self.steps, self.attitude, force):
            cruise[1:][speed.usable] = speed.velocity_m_s[1:][speed.usable]
            self.constants.spreads |= speed.spreads
            self._noise.variances["speed"] = speed.variance(self.steps)
        turned = np.diff(rotations.to_matrix(self.attitude), axis=0)
        self._level(force.earth - np.einsum("nij,nj->ni", turned, cruise[1:]))
        self.tracks |= {"cruise": cruise, "velocity": rotations.rotate(self.attitude, cruise)}
        self.cruise = Cruise(self.steps, speed)
        if not speed:  # or else a false bias and a false speed explain the turns between them
            self._hold_vertical_bias(0.0)
        return self.cruise

    def add_compass(self) -> None:
        """Take up the compass, if there is one."""
        if "mag" in self.constants.start and len(self.samples.mag):
            self.tracks |= {name: np.zeros((len(self.attitude), 3)) for name in COMPASS_TRACKS}
            self._rounds = 0
            self._point()

    def improve(self, rounds: int, judge: Judge | None = None) -> None:
        """`judge` narrows the constants' spreads in each round."""
        constants, damping = self.constants, np.repeat([FREE_CHANGE[name] ** -2 for name in self.tracks], 3)
        for _ in range(rounds):
            found = self._equations()
            variances = self._noise.of_round(self._compass_seen) | (self.cruise.variances if self.cruise else {})
            stacked, rows = equations.stack(found, variances, self.tracks, constants)
            del found
            chain = Chain(stacked, len(constants.vector()), damping, self._fold_ends)
            spreads = judge(chain.folds, constants) if judge else constants.spread_vector()
            change = best_change(chain.folds.sum(axis=0), constants.vector(), spreads)
            solution = chain.solve(change)
            del stacked, chain  # the largest arrays: free them before the next round makes its own
            constants.move(change)
            for name in CARRIED:  # `_turn` puts this back, and not only to first order
                self.tracks[name] -= np.cross(solution.change[:, :3], self.tracks[name])
            for index, (name, track) in enumerate(self.tracks.items()):
                track += solution.change[:, 3 * index : 3 * index + 3]
                self.variances[name] = solution.variance[:, 3 * index : 3 * index + 3]
            self._turn(rotations.from_rotvec(self.tracks["angle"]))
            self.tracks["angle"][:] = 0
            self._rounds += 1
            if self.has_compass:
                self._recentre_field()
            self._learn_noise(solution, rows)

    def row_attitude(self) -> Floats:
        """The attitude (n, 4) at every row, with each step's disagreement with the gyro spread over its rows."""
        steps, bias = self.steps, self.tracks["bias"].copy()
        for _ in range(2):
            self._integrate(bias)
            missed = rotations.multiply(rotations.conjugate(self._row_attitude[steps.rows[1:]]), self.attitude[1:])
            bias[:-1] -= rotations.to_rotvec(missed) / steps.dt_s[:, None]
        self._row_attitude[steps.rows] = self.attitude
        return self._row_attitude

    @property
    def rotor(self) -> Rotor | None:
        """The drag model in use, with its thrust and coefficient as fitted so far."""
        if not (rotor := self._rotor):
            return None
        lean_rad = self.constants["rotor aim"] + self.constants["rotor trim"] / GRAVITY_M_S2
        drag_per_s = np.clip(rotor.drag_per_s + self.constants["rotor drag"][0], *DRAG_RANGE_PER_S)
        return Rotor(rotations.normalise(rotor.thrust + lean_rad @ rotor.plane), float(drag_per_s), rotor.explained)

    @property
    def in_hand(self) -> Flags:
        """The steps in which the body could be in a hand: no motor runs, and it does not travel."""
        return ~self.steps.powered & ~self.travelling

    def tumbled(self) -> bool:
        """Whether a hand turns the body every way, in the whole log or beside a journey."""
        return self.turns_widely(self.in_hand) and self.steps.tilts_widely(self.in_hand)

    def tilts_widely(self) -> bool:
        """Whether the force comes from many sides, in the whole log or in a tumble."""
        return self.steps.tilts_widely() or self.tumbled()

    def turns_widely(self, among: Flags) -> bool:
        """Whether the motion in these steps spans about a half turn or more."""
        turned_rad = (
            np.minimum(self.steps.gyro.size, 1.0) * self.steps.dt_s * (among & ~self.steps.rest & ~self.steps.gap)
        )
        if turned_rad.sum() < np.pi:
            return False
        mean = np.average(rotations.to_matrix(self.attitude[:-1]), axis=0, weights=turned_rad)
        return bool(np.linalg.svd(mean)[1][-1] < WIDE_TURNS)

    def aim_doubt_rad(self, forward: Floats) -> float:
        """How far the direction of travel may be from this one, in the gyro's axes."""
        speed_m_s = rotations.unrotate(self.attitude, self.tracks["velocity"]) @ forward
        usable = self.travelling & ~self.steps.rest
        return aim_doubt_rad(self.steps, self.attitude, self._sums("accel"), speed_m_s, usable, forward)

    def shown_offset_m_s2(self) -> tuple[Floats, Floats]:
        """What is left of the accelerometer's offset by the force alone, and its standard deviations."""
        return shown_offset_m_s2(self.steps, self.attitude, self._sums("accel"))

    def find_rotor(self, known: Rotor | None = None) -> Rotor | None:
        """A known drag model unless the estimate so far contradicts it, or else one that the estimate bears out."""
        _, speed_m_s, to_body = equations.sideways(self._sums("accel"), self.tracks["velocity"])
        return find_rotor(self.steps, speed_m_s, to_body @ UP_M_S2, known)

    def take_rotor(self, rotor: Rotor) -> None:
        """Let a drag model hold where the log looks like flight."""
        self._rotor, self.flying = rotor, flying_steps(self.steps, rotor.thrust)
        self.constants.spreads["rotor trim"] = TRIM_SPREAD_M_S2
        if self._calibrating:
            self.constants.spreads["rotor aim"] = THRUST_SPREAD_RAD
            if rotor.explained > REFINE_DRAG_ABOVE:
                self.constants.spreads["rotor drag"] = DRAG_SPREAD * rotor.drag_per_s
        self._noise.add_drag(self.flying, rotor)

    def finish(self, rounds: int, judge: Judge | None = None) -> None:
        """The last rounds, which take up any drag that shows only now, and keep a misfit out of the vertical bias.

        Without a rest or a compass only the motion shows that bias, and faintly, so an error of the claim about motion
        would end up in it and turn the heading. It is held near zero unless the log shows clearly that it is not.
        """
        if not self._rotor and (rotor := self.find_rotor()):
            self.take_rotor(rotor)
        self._up = np.zeros(3)
        self.improve(1, judge)
        self._unheld_variance = self.variances["bias"]
        misfit = self._bias_misfit if judge and self._rotor else 1.0  # a drag model's error goes with the turns
        self._hold_vertical_bias(self._unheld_variance[0].sum() * misfit**2)
        self.improve(rounds - 1, judge)

    def _hold_vertical_bias(self, variance: float) -> None:
        self._up = rotations.normalise(rotations.unrotate(self.attitude, UP_M_S2).mean(axis=0))
        self._noise.hold_vertical_bias(self._up @ self.tracks["bias"][0], variance)

    def _learn_noise(self, solution: Solution, rows: dict[str, slice]) -> None:
        tracks, attitude = self.tracks, self.attitude[1:]
        lever_m = rotations.rotate(attitude, self.constants["body lever"])
        stray = {"velocity": tracks["velocity"][1:], "position": tracks["position"][1:] - lever_m}
        if self.cruise:
            self.cruise.learn(tracks["cruise"], self.constants["cruise aim"])
            if self.cruise.speed:
                misfit_m_s = self._cruising(self.cruise)["speed"].residual[:, 0]
                self._noise.variances["speed"] = self.cruise.speed.variance(self.steps, misfit_m_s)
            stray["velocity"] = stray["velocity"] - rotations.rotate(attitude, tracks["cruise"][1:])
        self._noise.learn(solution, rows, tracks, stray, settled=self._rounds >= SETTLING_ROUNDS)

    def _equations(self) -> dict[str, Equation]:
        samples, steps, tracks, constants = self.samples, self.steps, self.tracks, self.constants
        self._integrate(tracks["bias"])
        reached = self._row_attitude[steps.rows[1:]]
        self._row_attitude[steps.rows[1:][steps.gap]] = self.attitude[1:][steps.gap]
        turns = np.zeros((len(steps), 3, 3, 4))
        transform = constants.sensor("gyro").transform
        strapdown.sum_turns(samples.dt_s, samples.gyro, transform, steps.rows, self._row_attitude, turns)
        force = self._sums("accel")
        found = equations.turning(self.attitude, reached, turns, tracks)
        found |= equations.moving(self.attitude, force, turns[..., 3], tracks, constants, steps)
        if self.cruise:
            found |= self._cruising(self.cruise)
        if self.has_compass:
            mag = self._sums("mag")
            self._compass_seen = mag.weight > 0
            found |= equations.sensing_field(
                mag,
                tracks,
                constants,
                self._noise.field_kept,
                steps.powered | self.flying | (not self._calibrating),
            )
        if self._rotor:
            found |= equations.dragging(force, tracks, constants, self._rotor)
        return found | equations.starting(tracks, self._up)

    def _cruising(self, cruise: Cruise) -> dict[str, Equation]:
        axes = cruise.axes(self.constants["cruise aim"])
        found = equations.cruising(self.tracks, axes)
        return found | equations.speeding(self.tracks, self.constants, cruise.speed, axes[0]) if cruise.speed else found

    def _integrate(self, bias: Floats) -> None:
        samples, transform = self.samples, self.constants.sensor("gyro").transform
        knots = (self.steps.rows, self.attitude, bias)
        strapdown.integrate(samples.dt_s, samples.gyro, transform, *knots, self._row_attitude)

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

    def _turn(self, turns: Floats) -> None:
        self.attitude = rotations.normalise(rotations.multiply(turns, self.attitude))
        for name in CARRIED:
            self.tracks[name] = rotations.rotate(turns, self.tracks[name])

    def _recentre_field(self) -> None:
        """If the field is hardly ever the one assumed, as in another place, make the usual one the earth's."""
        constants, steps = self.constants, self.steps
        departure_ut = self.tracks["field"][:-1][~steps.powered if (~steps.powered).sum() > 2 else slice(None)]
        if np.mean(squared(departure_ut) < FIELD_DISTURBED**2 * np.sum(constants.field_ut**2)) > 0.05:
            return
        east, north, up = constants.field_ut + np.median(departure_ut, axis=0)
        turn = rotations.from_rotvec([0.0, 0.0, np.arctan2(east, north)])
        self._turn(turn)
        self.tracks["field"] = rotations.rotate(turn, self.tracks["field"] + constants.field_ut)
        constants.start_field_ut = np.array([0.0, np.hypot(east, north), up])
        constants.changes.pop("earth field", None)
        self.tracks["field"] -= constants.field_ut

    def _blur_within_stretches(self, per_step: Floats, reach: int) -> Floats:
        """Values at the knots, mixed only among those that the gyro joins."""
        steps = self.steps
        values = np.vstack([per_step * ~steps.gap[:, None], np.zeros(per_step.shape[1])])
        edges = [0, *(np.flatnonzero(steps.broken) + 1), len(values)]
        return np.vstack([blur(values[start:end], reach) for start, end in itertools.pairwise(edges)])

    def _level(self, gravity: Floats) -> None:
        up = _hold(self._blur_within_stretches(gravity * ~self.steps.accel_out[:, None], 15), UP_M_S2)
        self._turn(rotations.accumulate(rotations.between(up, np.vstack([UP_M_S2, up[:-1]]))))

    def _point(self) -> None:
        """Turn it about the vertical so that the field points north where its strength and dip look right."""
        self._integrate(self.tracks["bias"])
        mag, constants = self._sums("mag"), self.constants
        field, seen = mag.earth / np.maximum(mag.weight, 1)[:, None], mag.weight > 0
        shape = np.column_stack([np.hypot(field[:, 0], field[:, 1]), field[:, 2]])
        if not constants.start_field_ut.any() and seen.any():
            quiet = seen & ~self.steps.powered
            quiet &= ~self.steps.rest | (
                not self.turns_widely(quiet)
            )  # iron that is right in motion may not be at rest
            constants.start_field_ut = np.append(0.0, np.median(shape[quiet if quiet.sum() > 2 else seen], axis=0))
        strength_ut = max(float(np.linalg.norm(constants.field_ut)), 1.0)
        departure_ut2 = blur(seen * squared(shape - constants.field_ut[1:]), 5) / np.maximum(
            blur(seen.astype(float), 5), 0.01
        )
        trust = seen * (1 + 10 * self.steps.rest) / (1 + departure_ut2 / (0.05 * strength_ut) ** 2) ** 2
        pointing = rotations.normalise(field[:, :2]) * trust[:, None]
        near, far = (self._blur_within_stretches(pointing, reach) for reach in (50, 500))
        east, north = _hold(near + 0.03 * far, np.array([0.0, 1.0])).T
        self._turn(rotations.from_rotvec(np.arctan2(east, north)[:, None] * [0.0, 0.0, 1.0]))
        trusting = self._calibrating and self.turns_widely(self.steps.powered)
        self._noise.add_compass(strength_ut, departure_ut2, MOTOR_FIELD_IN_WIDE_TURNS if trusting else MOTOR_FIELD)
        if not self._calibrating:
            self._noise.anchor_north(departure_ut2)


def _hold(vectors: Floats, first: Floats) -> Floats:
    """Replace each vector of no length by the last one that had any."""
    known = np.where(squared(vectors) > 1e-20, np.arange(len(vectors)), -1)
    return np.vstack([vectors, first])[np.maximum.accumulate(known)]
