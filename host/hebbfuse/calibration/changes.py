"""What differs between two logs of the same sensors, or between a log and a calibration."""

from dataclasses import dataclass, replace

import numpy as np

from hebbfuse.calibration.compass import ANY_FIELD, OFFSET, SHIFTED, TRIMMED, roughness
from hebbfuse.calibration.known import Known
from hebbfuse.calibration.mounting import angle_between
from hebbfuse.calibration.readings import Readings
from hebbfuse.calibration.result import Calibration
from hebbfuse.calibration.steadiness import IRON, NONE_UT, Claim, ExpectedField, Weighed, weigh_each
from hebbfuse.calibration.survey import Survey, survey
from hebbfuse.calibration.trajectory.samples import Samples
from hebbfuse.calibration.trajectory.steps import Steps
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Floats
from hebbfuse.core.log import Log

LEAST_TURN_DEG = 10.0  # of a sensor against the gyro
LEAST_LEAN_DEG = 15.0  # of the whole board on the vehicle, which may itself stand on a slope
LEAST_IRON_UT = 3.0
CLEAR_SIGMAS = 2.0
SAME_PLACE_UT = 1.2  # by how much the field there differs from day to day
OTHER_PLACE_NATS = 1.0
SUSPICION_NATS = 3.2  # about what a claim of new iron costs in itself: to miss it is worse than to learn for nothing
WARY = 1.4  # times the roughness
SAME_MOTORS_UT, OTHER_MOTORS_NATS = 1.5, 2.0


@dataclass(frozen=True)
class State:
    """The sensors as one log shows them.

    Attributes:
        ups: as from `usual_ups`.
    """

    first: Survey
    ups: Floats | None

    @classmethod
    def of(cls, log: Log, known: Known) -> "State":
        """Raises HebbfuseError for a log that shows too little."""
        first = survey(Samples.of(log).to_fit(), known)
        return cls(first, usual_ups(first.steps))

    def turned(self, other: "State") -> tuple[str, float] | None:
        """What is mounted otherwise in the other log, if anything, and by how many degrees."""
        ours, theirs = self.first, other.first
        pairs = {"accelerometer": (ours.accel, theirs.accel)}
        if ours.compass and theirs.compass:
            pairs["compass"] = ours.compass.mounting, theirs.compass.mounting
        for name, (before, after) in pairs.items():
            angle_deg = float(np.degrees(angle_between(before.rotation, after.rotation)))
            if before.margin and after.margin and angle_deg > LEAST_TURN_DEG:
                return name, angle_deg
        if (
            self.ups is not None
            and (angle_deg := lean_deg(other.ups, np.median(self.ups, axis=0))) > 2 * LEAST_LEAN_DEG
        ):
            return "board", angle_deg
        return None

    def iron_gain(self, other: "State") -> Floats | None:
        """The hard iron that the other log clearly has beyond this one's, in the compass's own values."""
        ours, theirs = self.first.compass, other.first.compass
        if not (ours and theirs):
            return None
        gain = theirs.in_values(theirs.weighed.iron_ut) - ours.in_values(ours.weighed.iron_ut)
        gain_ut = ours.mounting.rotation @ gain * ours.unit_ut
        doubt_ut = np.hypot(*(np.maximum(each.iron_doubt_ut, each.weighed.sd(IRON)) for each in (ours, theirs)))
        clear = np.sum((gain_ut / doubt_ut) ** 2) > CLEAR_SIGMAS**2 + 2 and np.linalg.norm(gain_ut) > LEAST_IRON_UT
        return ours.in_values(gain_ut * (doubt_ut < np.linalg.norm(gain_ut))) if clear else None


def usual_ups(steps: Steps) -> Floats | None:
    """(n, 3) the directions of the force at rest, or else its usual one. None for a body that is turned every way."""
    force = steps.accel.mean[steps.rest] if steps.rest.any() else np.median(steps.accel.mean, axis=0)[None]
    return None if steps.tilts_widely() else rotations.normalise(force)


def lean_deg(ups: Floats | None, up: Floats) -> float:
    """How near to a direction those come."""
    return 0.0 if ups is None else float(np.degrees(rotations.angle(rotations.between(ups, up))).min())


def new_iron_ut(corrected: Log, learned: Calibration, delay_s: float) -> tuple[Floats | None, float]:
    """The hard iron that a calibration leaves in a log, if that shows any, and how much it could hide.

    Where the log turns too little to show iron, the field's strength and dip do, unless another place explains them.
    """
    readings = Readings.of_calibrated(corrected, delay_s)
    if readings is None:
        return None, np.inf
    spread_ut = np.hypot(SAME_PLACE_UT, learned.field_ut * learned.doubt.dip_rad / 2)
    here = ExpectedField(learned.field_ut, spread_ut, learned.field_enu_ut[2], spread_ut)
    elsewhere = replace(ANY_FIELD, up_ut=here.up_ut, up_sd_ut=ANY_FIELD.strength_sd_ut)

    def best(claim: Claim, earth: ExpectedField, cost: float = 0.0) -> Weighed:
        """With the motors' field as it was learned, or with any."""
        claim = claim if readings.sees_a_start and learned.vehicle != "hand" else replace(claim, running_ut=NONE_UT)
        claims = replace(claim, motors_ut=SAME_MOTORS_UT, cost=cost), replace(claim, cost=cost + OTHER_MOTORS_NATS)
        return min(weigh_each(readings, claims, earth), key=lambda weighed: weighed.cost)

    same = min(best(TRIMMED, here).cost, best(TRIMMED, elsewhere, OTHER_PLACE_NATS).cost)
    changed = (best(SHIFTED, here), best(SHIFTED, elsewhere, OTHER_PLACE_NATS), best(OFFSET, elsewhere, OFFSET.cost))
    new = min(changed, key=lambda weighed: weighed.cost)
    shown = new.cost + WARY * roughness(new) < same + SUSPICION_NATS and np.linalg.norm(new.iron_ut) > LEAST_IRON_UT
    return new.iron_ut if shown else None, CLEAR_SIGMAS * float(changed[0].sd(IRON).max() * np.sqrt(1 + roughness(new)))
