"""Rival accounts of the compass's mounting and iron, each weighed by the test in `steadiness`."""

from dataclasses import dataclass, replace

import numpy as np

from hebbfuse.calibration import mounting
from hebbfuse.calibration.known import Known
from hebbfuse.calibration.look import Look
from hebbfuse.calibration.mounting import ORDERS, Mounting, MountingWindows, angle_between
from hebbfuse.calibration.readings import Readings
from hebbfuse.calibration.scales import are_counts
from hebbfuse.calibration.steadiness import (
    CALIBRATED,
    IRON,
    MOTORS_UT,
    NONE_UT,
    SHOWN_NATS,
    STRENGTH,
    TURN,
    UP,
    USUAL_FIELD_UT,
    Claim,
    ExpectedField,
    Weighed,
    weigh,
    weigh_each,
)
from hebbfuse.calibration.trajectory.samples import Samples
from hebbfuse.calibration.trajectory.sensors import Sensor
from hebbfuse.calibration.trajectory.steps import Steps
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats
from hebbfuse.core.series import squared

DELAYS_S = (0.04, 0.12, -0.06, 0.25)
HOPELESS_MISFIT = 0.85  # of the values' variance, left by the best mounting
TELLING_SWING_DEG = 60.0
SHORTLIST, SHORTLIST_SCORE = 4, 1.2  # the orders worth weighing, by `MountingWindows.scores`

ANY_FIELD = ExpectedField(47.0, 11.0)  # 22 to 67 µT outdoors
MODELLED_SD_UT = (4.0, 5.0)  # of the strength and the vertical part about the World Magnetic Model's, with some steel
UNSCALED_SD_UT = 25.0  # for a compass whose unit is itself found from the log
TRIMMED = replace(CALIBRATED, motors_ut=MOTORS_UT)
SHIFTED = Claim(iron_ut=5.0, stretch=0.012, turn_rad=0.01, cost=0.5)
OFFSET = Claim(iron_ut=30.0, stretch=0.015, turn_rad=0.015, cost=2.0)
RAW = Claim(iron_ut=30.0, stretch=0.06, turn_rad=0.03, cost=1.5)
# Further costs, in nats: the logarithms of the odds against each.
TRIMMED_COUNTS = 3.0  # raw counts that need no calibration
SPOILED = 1.5  # iron in a compass that an autopilot had calibrated, unless it also has the axes wrong
OTHER_ORDER = {"unknown": 4.0, "calibrated": 6.0, "aligned": 12.0}  # each of the 23 other square mountings
DOUBTING = 0.6  # flattens the probabilities, so that the doubt covers a runner-up and not only the mean
ROUGH_UT = 1.3  # of unsteadiness left, for one nat
TWISTED, TWIST_RAD = 4.5, 0.12  # mounted a little off square
ANY_ANGLE = 6.0  # mounted far off square

REFINED = 0.5  # of the doubt that an account leaves in its iron, once the joint fit has refined it
UNCONFIRMED_SHARE = 0.008  # with more of the probability on other axis orders, north is unknown
UNKNOWN_NORTH_RAD = np.radians(60)  # three of these cover any error


@dataclass(frozen=True)
class Account:
    """One mounting, which turns the compass's axes into the gyro's, with one claim about its iron."""

    rotation: Floats
    order: Floats
    weighed: Weighed
    prior: float  # the part of the cost that the mounting adds

    @property
    def cost(self) -> float:
        return self.weighed.cost + self.prior


@dataclass(frozen=True)
class CompassSurvey:
    """The likeliest account, and the doubt that its rivals leave.

    Attributes:
        unit_ut: what one of the log's values is worth; `unit_known` if the log states that.
        iron_doubt_ut: (3,) in the gyro's axes, counting the rivals.
        up_doubt_ut: of the field's vertical part.
        north_doubt_rad: of the mounting about the usual vertical.
    """

    mounting: Mounting
    weighed: Weighed
    unit_ut: float
    unit_known: bool
    delay_s: float
    iron_doubt_ut: Floats
    up_doubt_ut: float
    north_doubt_rad: float

    @property
    def trimmed(self) -> bool:
        """Whether it seems to have been calibrated before."""
        return not _has_iron(self.weighed)

    @property
    def twisted(self) -> bool:
        """Whether it is mounted off square."""
        return self.weighed.claim.turn_rad == TWIST_RAD

    @property
    def horizontal_ut(self) -> float:
        strength_ut, up_ut = self.weighed.unknowns[[STRENGTH, UP]]
        return float(np.sqrt(max(strength_ut**2 - up_ut**2, 0.0)))

    @property
    def start(self) -> Sensor:
        """With only what the account claims: a compass that is square and was calibrated stays exactly as it is."""
        twist = rotations.to_matrix(rotations.from_rotvec(self.weighed.unknowns[TURN] * self.twisted))
        iron = self.in_values(self.weighed.iron_ut * (not self.trimmed))
        return Sensor(self.unit_ut * twist @ self.mounting.rotation, iron)

    def in_values(self, field_ut: Floats) -> Floats:
        """Vectors in the gyro's axes, as the log would write them."""
        return field_ut @ self.mounting.rotation / self.unit_ut


def survey_compass(
    look: Look, samples: Samples, steps: Steps, known: Known, swings_deg: list[float]
) -> CompassSurvey | str:
    """The compass's account, or why it is of no use."""
    windows, delay_s = look.compass(), 0.0
    for other_s in DELAYS_S:
        other = look.compass(other_s)
        if other.scores().min() < windows.scores().min() - 0.05:
            windows, delay_s = other, other_s
    scores, readings = windows.scores(), Readings.of(look, samples, steps, delay_s)
    if readings is None:
        return "it gives too few samples"
    if scores.min() > np.log(HOPELESS_MISFIT) and sorted(swings_deg)[1] > TELLING_SWING_DEG:
        return "its values do not follow the turns"
    unit_ut, unit_known = _unit(readings.through(ORDERS[scores.argmin()]), known.stated.mag_ut)
    up = rotations.normalise(readings.up.mean(axis=0))
    accounts = _accounts(readings, unit_ut, windows, up, _claims(readings, unit_ut, known), unit_known, known)
    best = min(accounts, key=lambda account: account.cost)
    shares = np.exp([best.cost - account.cost for account in accounts])
    shares /= shares.sum()
    same = np.array([angle_between(account.rotation, best.rotation) < mounting.RIVAL_ANGLE_RAD for account in accounts])
    rivals = [account for account, near in zip(accounts, same, strict=True) if not near]
    rival = min(rivals, key=lambda account: account.weighed.cost)
    shown = rival.weighed.cost - best.weighed.cost > SHOWN_NATS
    margin = (rival.weighed.misfit_ut / best.weighed.misfit_ut) ** 2 if shown else None
    found = Mounting(best.rotation, best.order, margin)
    unconfirmed = shares[~same].sum() > UNCONFIRMED_SHARE
    if unconfirmed and not found.as_given:
        return "its axes seem to differ from the gyro's, and the motion does not show how"
    kin = [account for account, near in zip(accounts, same, strict=True) if near]
    heeded = shares[same] ** DOUBTING
    variances = np.average([_variances(account, best, up) for account in kin], axis=0, weights=heeded)
    *iron_ut, up_ut, north_rad = np.sqrt(variances)
    north_rad = UNKNOWN_NORTH_RAD if unconfirmed else north_rad
    return CompassSurvey(found, best.weighed, unit_ut, unit_known, delay_s, np.array(iron_ut), up_ut, north_rad)


def roughness(weighed: Weighed) -> float:
    """The further cost of claiming iron where much stays unexplained: motors that follow the tilts pass for it."""
    return (weighed.misfit_ut / ROUGH_UT) ** 2


def _has_iron(weighed: Weighed) -> bool:
    return weighed.claim.iron_ut > TRIMMED.iron_ut


def _size(vectors: Floats) -> float:
    return float(np.sqrt(np.median(squared(vectors))))


def _unit(readings: Readings, stated_ut: float | None) -> tuple[float, bool]:
    """The stated unit if it gives a field like the earth's, or else one that does."""
    unit_ut = USUAL_FIELD_UT / _size(readings.values)
    scaled = readings.through(unit_ut * np.eye(3))
    free = weigh(scaled, replace(RAW, iron_ut=USUAL_FIELD_UT, running_ut=NONE_UT), ExpectedField())
    unit_ut *= USUAL_FIELD_UT / min(_size(free.field_ut(scaled)), USUAL_FIELD_UT * 1.5)
    return (stated_ut, True) if stated_ut and 0.1 < stated_ut / unit_ut < 10 else (unit_ut, False)


def _claims(readings: Readings, unit_ut: float, known: Known) -> list[Claim]:
    size_ut = _size(readings.values) * unit_ut
    large = [replace(claim, iron_ut=max(claim.iron_ut, size_ut / 2)) for claim in (OFFSET, RAW)]
    counts = "mag" not in known.calibrated and not known.stated.mag_ut and are_counts(readings.values)
    claims = [replace(TRIMMED, cost=TRIMMED_COUNTS * counts), SHIFTED, *large]
    if readings.sees_a_start or not readings.motors[:, 2].any():
        return claims
    # Motors that never stop look like iron. They are one more account of a little, since correcting it would do harm.
    return [claims[0], *(replace(claim, running_ut=NONE_UT) for claim in claims)]


def _expected(unit_known: bool, known: Known) -> ExpectedField:
    if not known.earth_ut:
        return ANY_FIELD if unit_known else ExpectedField(strength_sd_ut=UNSCALED_SD_UT)
    strength_ut, up_ut = float(np.hypot(*known.earth_ut)), known.earth_ut[1]
    if unit_known:
        earth = ExpectedField(strength_ut, MODELLED_SD_UT[0], up_ut, MODELLED_SD_UT[1])
    else:
        earth = ExpectedField(USUAL_FIELD_UT, UNSCALED_SD_UT, up_ut * USUAL_FIELD_UT / strength_ut, UNSCALED_SD_UT)
    return earth if known.compass_vouched else ExpectedField(earth.strength_ut, earth.strength_sd_ut)


def _accounts(
    readings: Readings,
    unit_ut: float,
    windows: MountingWindows,
    up: Floats,
    claims: list[Claim],
    unit_known: bool,
    known: Known,
) -> list[Account]:
    """The axes as given, the orders that fit at a first look, and the best of them turned or twisted."""
    scores, earth = windows.scores(), _expected(unit_known, known)
    trust = "aligned" if known.aligned else "calibrated" if "mag" in known.calibrated else "unknown"

    def weighed(rotation: Floats, tried: list[Claim], prior: float = 0.0) -> list[Account]:
        order = ORDERS[angle_between(ORDERS, rotation).argmin()]
        as_given = np.array_equal(order, np.eye(3))
        prior += 0.0 if as_given else OTHER_ORDER[trust]
        spoiled = SPOILED if as_given and "mag" in known.calibrated else 0.0
        found = weigh_each(readings.through(unit_ut * rotation), tried, earth)
        return [Account(rotation, order, one, prior + (spoiled + roughness(one)) * _has_iron(one)) for one in found]

    ranked = np.argsort(scores)
    about_up = np.argsort(-ORDERS @ up @ up)[:4]  # which level turns cannot tell apart
    near = [*ranked[:SHORTLIST], *np.einsum("nij,mij->nm", ORDERS[about_up] @ ORDERS[ranked[0]], ORDERS).argmax(axis=1)]
    tried = {0, *ranked[:2], *(index for index in near if scores[index] < scores.min() + SHORTLIST_SCORE)}
    accounts = [account for index in sorted(tried) for account in weighed(ORDERS[index], claims)]
    best = min(accounts, key=lambda account: account.cost)
    if not known.aligned:
        loose = [replace(claim, turn_rad=TWIST_RAD) for claim in claims]
        accounts += weighed(best.rotation, loose, TWISTED)
        free = windows.refine(ORDERS[ranked[0]])
        if angle_between(free, best.rotation) > 2 * TWIST_RAD:
            accounts += weighed(free, loose, ANY_ANGLE)
    return accounts


def _variances(account: Account, best: Account, up: Floats) -> Floats:
    """The expected squared errors of the best account's iron, vertical field and north, if this one is right."""
    own, apart = account.weighed, account.weighed.unknowns - best.weighed.unknowns
    turn = rotations.to_rotvec(rotations.from_matrix(account.rotation @ best.rotation.T)) + apart[TURN]
    iron_ut = best.rotation @ account.rotation.T @ own.iron_ut
    iron_ut -= best.weighed.iron_ut * _has_iron(best.weighed)  # the little of a trimmed compass is seldom corrected
    north = (turn @ up) ** 2 + up @ own.covariance[TURN, TURN] @ up
    return np.r_[iron_ut**2 + (REFINED * own.sd(IRON)) ** 2, apart[UP] ** 2 + own.sd(UP) ** 2, north]
