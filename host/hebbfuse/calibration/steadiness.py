"""The test that a claim about the compass must pass: does it make the earth's field stand still?

Turned by the integrated gyro, a right compass reads the same over a window of seconds, and the field's strength and
vertical part stay the same all through the log. These laws need no claim about how the vehicle moves, so they share no
mistake with the smoother. What breaks them (motors, steel) repeats with the manoeuvres and does not average out, so a
log counts as only a few independent errors however long it is. A claim's cost is then, in nats,

    errors / 2 × mean of log(misfit of each window + floor)  +  its constants' distance from what was expected of them,

plus the price of leaving those constants free (Laplace's approximation). A claim must thus remove far more misfit than
it leaves, and what the log does not show keeps the doubt that it had beforehand.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hebbfuse.calibration.readings import Readings
from hebbfuse.calibration.trajectory.unknowns import SHAPES, shaped
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats
from hebbfuse.core.series import squared

MOST_ERRORS = 80.0  # the independent errors in an endless log
ERRORS_A_WINDOW = 4.0
SPOOLING_ERRORS = 16.0  # only the few windows in which the motors start and stop tell their field from hard iron
LASTING_SHARE = 0.3  # of the turns' errors, for the strength and for the vertical part
STILL_WEIGHT = 0.1  # of a window without motion, in those two laws
FLOORS = np.array([0.006, 0.008, 0.02])  # of the field, for the three laws; smaller misfits prove nothing
SHOWN_NATS = 1.5  # a smaller gain shows nothing
USUAL_FIELD_UT = 50.0
MOTORS_UT = 18.0  # at full power
RUNNING_UT = 8.0  # of motors that the log has no column for
NONE_UT = 0.01
BEND_SHARE, LEAST_BEND_UT = 0.4, 0.2
BIAS_RAD_S = 0.02
DELAY_S = 0.03
LINEARISATIONS = 3
REWEIGHTINGS = 4

_SHAPES = np.concatenate([SHAPES["turn"], SHAPES["gains"], SHAPES["shear"]])
# Where each unknown lies.
IRON, RISE, BEND, RUNNING, TURN = (slice(start, start + 3) for start in range(0, 15, 3))
STRETCH, BIAS, DELAY, STRENGTH, UP, UNKNOWNS = slice(15, 20), slice(20, 23), 23, 24, 25, 26
MOTORS, SHAPE = slice(RISE.start, RUNNING.stop), slice(TURN.start, STRETCH.stop)


@dataclass(frozen=True)
class Claim:
    """What a compass is expected to be like, as standard deviations about no error, and the cost of expecting it."""

    iron_ut: float
    stretch: float
    turn_rad: float
    cost: float = 0.0
    motors_ut: float = MOTORS_UT
    running_ut: float = RUNNING_UT


CALIBRATED = Claim(iron_ut=0.7, stretch=0.01, turn_rad=0.01, motors_ut=NONE_UT)


@dataclass(frozen=True)
class ExpectedField:
    """The earth's field as it is known beforehand."""

    strength_ut: float = USUAL_FIELD_UT
    strength_sd_ut: float = 100.0
    up_ut: float = 0.0
    up_sd_ut: float = 100.0


@dataclass(frozen=True)
class Weighed:
    """A claim's best constants: the field is `matrix @ (value - iron - motors' field)`.

    Attributes:
        misfit_ut: the typical unsteadiness that they leave in a window of motion.
    """

    claim: Claim
    cost: float
    unknowns: Floats
    covariance: Floats
    misfit_ut: float

    @property
    def iron_ut(self) -> Floats:
        return self.unknowns[IRON]

    @property
    def motors_ut(self) -> Floats:
        """(3, 3) the vectors that `motor_terms` multiply. Motors that no column tells of count only if they show."""
        rise, bend, running = self.unknowns[MOTORS].reshape(3, 3)
        nats = running @ np.linalg.solve(self.covariance[RUNNING, RUNNING], running) / 2
        return np.array([rise, bend, running if nats > SHOWN_NATS else np.zeros(3)])

    @property
    def matrix(self) -> Floats:
        return _matrix(self.unknowns)

    def sd(self, which: slice | int) -> Floats:
        return np.sqrt(np.diag(self.covariance))[which]

    def field_ut(self, readings: Readings) -> Floats:
        return _field(readings, self.unknowns) @ self.matrix.T


def _errors(readings: Readings) -> Floats:
    """(3, windows) how many independent errors each window is taken to hold, for each law."""
    turning, spooling = readings.turning, readings.spooling
    in_turns = turning / (1 / ERRORS_A_WINDOW + turning.sum() / MOST_ERRORS)
    in_spooling = SPOOLING_ERRORS * spooling / max(spooling.sum(), 2.0)
    lasting = np.maximum(turning, spooling) + STILL_WEIGHT
    return np.array([in_turns + in_spooling, *[LASTING_SHARE * in_turns.sum() * lasting / lasting.sum()] * 2])


def _matrix(unknowns: Floats) -> Floats:
    return shaped(np.append(0.0, unknowns[STRETCH]), unknowns[TURN])


def _field(readings: Readings, unknowns: Floats) -> Floats:
    return readings.values - unknowns[IRON] - readings.motors @ unknowns[MOTORS].reshape(3, 3)


class _Laws:
    """The three laws on some readings. Windows are padded to one length, so that each step is one matrix product."""

    def __init__(self, readings: Readings) -> None:
        self.readings, self.errors = readings, _errors(readings)
        counts = np.diff(readings.starts, append=len(readings.t_s))[:, None]
        places = np.arange(counts.max())
        self._rows = readings.starts[:, None] + np.minimum(places, counts - 1)
        shares = (places < counts) / counts
        self._weights = np.sqrt(shares)
        self._centring = self._weights[..., None] * (np.eye(len(places)) - shares[:, None])
        steps_s = np.diff(readings.t_s, prepend=readings.t_s[0])
        steps_s[readings.starts] = 0
        self._swept = readings.varying(np.cumsum(readings.turns * steps_s[:, None, None], axis=0))
        self.first_forms = self.forms(np.zeros(UNKNOWNS))

    def forms(self, unknowns: Floats) -> Floats:
        """(3, windows, n + 1, n + 1) each law's misfit as a quadratic form in [unknowns, 1], made linear at these."""
        readings, matrix = self.readings, _matrix(unknowns)
        field = _field(readings, unknowns) @ matrix.T
        body = np.zeros((len(field), 3, UNKNOWNS + 1))
        body[..., IRON] = -matrix
        body[..., MOTORS] = (readings.motors[:, None, :, None] * -matrix[:, None]).reshape(-1, 3, 9)
        body[..., SHAPE] = (field @ _SHAPES.T.reshape(3, -1)).reshape(len(field), 3, -1)
        body[..., DELAY] = np.cross(field, readings.rate_rad_s)
        body[..., -1] = field - body[..., : SHAPE.stop] @ unknowns[: SHAPE.stop]
        held = readings.turns @ body
        held[..., BIAS] = rotations.cross_matrix(np.einsum("nij,nj->ni", readings.turns, field)) @ self._swept
        lasting = np.stack([rotations.normalise(field), readings.up], axis=1) @ body
        lasting[:, 0, STRENGTH] = lasting[:, 1, UP] = -1
        varying = self._centring @ held.reshape(len(field), -1)[self._rows]
        strength, up = (lasting[self._rows, law] * self._weights[..., None] for law in (0, 1))
        laws = (varying.reshape(len(varying), -1, UNKNOWNS + 1), strength, up)
        return np.array([rows.transpose(0, 2, 1) @ rows for rows in laws])

    def misfits(self, unknowns: Floats) -> Floats:
        """(3, windows) each law's mean squared misfit at these unknowns."""
        readings = self.readings
        field = _field(readings, unknowns) @ _matrix(unknowns).T
        late = field + unknowns[DELAY] * np.cross(field, readings.rate_rad_s)
        held, held_late = (np.einsum("nij,nj->ni", readings.turns, each) for each in (field, late))
        moved = readings.varying(held_late + np.cross(held, self._swept @ unknowns[BIAS]))
        strength, up = np.sqrt(squared(field)) - unknowns[STRENGTH], np.sum(late * readings.up, 1) - unknowns[UP]
        return readings.means(np.column_stack([squared(moved), strength**2, up**2])).T


def weigh(readings: Readings, claim: Claim, earth: ExpectedField) -> Weighed:
    """Fit a claim's constants to readings that are roughly in µT and in the gyro's axes."""
    return weigh_each(readings, [claim], earth)[0]


def weigh_each(readings: Readings, claims: Sequence[Claim], earth: ExpectedField) -> list[Weighed]:
    """The same for several claims, which share some of the work."""
    laws = _Laws(readings)
    return [_weigh(laws, claim, earth) for claim in claims]


def _weigh(laws: _Laws, claim: Claim, earth: ExpectedField) -> Weighed:
    mean, spread = np.zeros(UNKNOWNS), np.empty(UNKNOWNS)
    mean[[STRENGTH, UP]], spread[[STRENGTH, UP]] = (
        (earth.strength_ut, earth.up_ut),
        (earth.strength_sd_ut, earth.up_sd_ut),
    )
    spread[IRON], spread[RISE], spread[RUNNING] = claim.iron_ut, claim.motors_ut, claim.running_ut
    spread[TURN], spread[STRETCH], spread[BIAS], spread[DELAY] = claim.turn_rad, claim.stretch, BIAS_RAD_S, DELAY_S
    readings, errors, floors = laws.readings, laws.errors, (USUAL_FIELD_UT * FLOORS[:, None]) ** 2
    unknowns = mean.copy()
    for index in range(LINEARISATIONS):
        forms = laws.forms(unknowns) if index else laws.first_forms
        # Until the iron is roughly known, only the first law and the offsets are linear.
        heard = errors * ([[1], [1], [1]] if index else [[1], [0], [0]])
        for _ in range(REWEIGHTINGS):
            # A curve that bends more than it rises would be a step at the motors' start, and could stand in for iron.
            spread[BEND] = BEND_SHARE * np.linalg.norm(unknowns[RISE]) + min(claim.motors_ut, LEAST_BEND_UT)
            free = spread if index else spread * (np.arange(UNKNOWNS) < MOTORS.stop)
            form = _blend(forms, heard / (_misfits(forms, unknowns) + floors))
            information = free[:, None] * form[:-1, :-1] * free + np.eye(UNKNOWNS)
            unknowns = mean - free * np.linalg.solve(information, free * (form[:-1] @ np.append(mean, 1)))
        if not index:
            field = _field(readings, unknowns)
            unknowns[[STRENGTH, UP]] = np.median([np.sqrt(squared(field)), np.sum(field * readings.up, 1)], axis=1)
    misfits = laws.misfits(unknowns)
    distance = np.sum(((unknowns - mean) / spread) ** 2)
    cost = claim.cost + (np.sum(errors * np.log(misfits + floors)) + distance + np.linalg.slogdet(information)[1]) / 2
    covariance = spread[:, None] * np.linalg.inv(information) * spread
    misfit_ut = np.exp(np.average(np.log(misfits[0] + 1e-6), weights=readings.turning + 1e-9) / 2)
    return Weighed(claim, float(cost), unknowns, covariance, float(misfit_ut))


def nats_gained(readings: Readings, correction_ut: Floats) -> float:
    """What taking a correction (n, 3) off calibrated readings gains. It must beat any small error of the constants."""
    corrected = replace(readings, values=readings.values - correction_ut)
    before, after = (weigh(each, CALIBRATED, ExpectedField()).cost for each in (readings, corrected))
    return before - after


def _misfits(forms: Floats, unknowns: Floats) -> Floats:
    vector = np.append(unknowns, 1)
    return np.maximum(forms.reshape(*forms.shape[:2], -1) @ np.outer(vector, vector).ravel(), 0)


def _blend(forms: Floats, weights: Floats) -> Floats:
    return (weights.ravel() @ forms.reshape(weights.size, -1)).reshape(forms.shape[2:])
