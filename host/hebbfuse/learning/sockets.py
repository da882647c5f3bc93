"""Filling the kernel's sockets: what to learn for each, and whether it has earned its place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from hebbfuse.calibration import Calibration
from hebbfuse.core.arrays import Floats, Words
from hebbfuse.learning import corrections, curves, thermal, trust
from hebbfuse.learning.channels import DEGREE
from hebbfuse.learning.cycles import SmoothedFlight, channel
from hebbfuse.learning.fitting import CLEAR_GAIN, SOME_GAIN, WELL_SUPPORTED, Learned, fit
from hebbfuse.learning.inference import CUES, follows_gyro
from hebbfuse.learning.rehearsal import HEADING, TILT, Rehearsal
from hebbfuse.learning.velocity import VehicleModel
from hebbfuse.model.image import with_gains, with_tables
from hebbfuse.structure import ChannelLink
from hebbfuse_protocol import layout

TRUSTED = {
    layout.NEAR_TRUST: "the accelerometer",
    layout.GYRO_TRUST: "the gyro",
    layout.MAG_TRUST: "the compass",
    layout.FIELD_TRUST: "magnetic north",
}
GROSSLY = 1.3  # times the gap to the smoother
FAR_WORSE_DEG = 1.0
LEAST_WARM_UP = 300  # hundredths of a degree
LEAST_THERMAL = {"gyro": 0.03, "accelerometer": 0.04}  # change in °/s and m/s²
LEAST_COMPASS_COVER = 0.75  # of all headings; with fewer, the room's field passes for deviation


@dataclass
class Sockets:
    """An image under construction, with every relation that was tried and the findings so far.

    Attributes:
        earlier: what an earlier round tried, if there was one. Once the smoother has seen a table, no stretch is unseen
            any more, so its held-out gains stand.
    """

    image: Words
    flights: Sequence[SmoothedFlight]
    calibration: Calibration
    rehearsal: Rehearsal
    earlier: list[tuple[Learned, bool]] = field(default_factory=list)
    tried: list[tuple[Learned, bool]] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)

    def offer(self, candidates: Sequence[Learned | None], least_gain: float, part: slice | None) -> list[Learned]:
        """Keep those that predict unseen stretches, unless together they make the replay's `part` worse."""
        learned = [replace(one, held_out=self._gain(one)) for one in candidates if one]
        kept = [one for one in learned if one.held_out >= least_gain]
        image = with_tables(self.image, {one.pairs.socket: one.table for one in kept})
        if kept and (part is None or self.rehearsal.no_worse(image, self.image, part)):
            self.image = image
        else:
            kept = []
        self.tried += [(one, one in kept) for one in learned]
        return kept

    def _gain(self, learned: Learned) -> float:
        earlier = (one.held_out for one, _ in self.earlier if one.pairs.socket == learned.pairs.socket)
        return next(earlier, learned.held_out)

    def _triad(self, socket: int, learn: Callable[[bool], list[Learned]]) -> list[Learned]:
        """Three relations that are slow to learn, and slower to judge. A later round only refines kept ones."""
        if not self.earlier:
            return learn(True)
        before = [(one, kept) for one, kept in self.earlier if 0 <= one.pairs.socket - socket < 3]
        return learn(False) if any(kept for _, kept in before) else [one for one, _ in before]

    def learn_sensor_errors(self, power: tuple[str, float] | None) -> Floats | None:
        """The thermal, gyro curve and compass offset tables. Returns the compass's misfit that remains."""
        self.learn_thermal()
        self.learn_curves()
        if self.calibration.mag is None:
            return None
        misfit_ut = corrections.compass_misfit_ut(self.flights, self.calibration)
        return self.learn_compass_offset(misfit_ut, *power) if power else misfit_ut

    def learn_tilt(self, links: Sequence[ChannelLink]) -> None:
        for index, cue in enumerate(CUES[:2]):
            if follows_gyro(links, cue):
                for one in self.offer([fit(corrections.tilt_pairs(self.flights, index))], SOME_GAIN, TILT):
                    most_deg = np.abs(one.table.mean).max() / DEGREE
                    self.findings.append(f"a table corrects the {one.pairs.name.split()[0]} by up to {most_deg:.1f}°")

    def learn_heading(self, links: Sequence[ChannelLink], misfit_ut: Floats) -> None:
        if not follows_gyro(links, CUES[2]):
            return
        one = fit(corrections.heading_pairs(self.flights, self.calibration, misfit_ut))
        covered = one is not None and (one.support >= WELL_SUPPORTED / 2).mean() >= LEAST_COMPASS_COVER
        steadier = covered and one and corrections.steadies(self.flights, self.calibration, [one])
        for kept in self.offer([one], CLEAR_GAIN if steadier else np.inf, None):
            self.findings.append(f"the compass deviates by up to {np.abs(kept.table.mean).max() / DEGREE:.1f}°")

    def learn_compass_offset(self, misfit_ut: Floats, name: str, gain: float) -> Floats:
        """Returns the misfit that remains."""
        power = channel(self.flights, layout.THROTTLE_CHANNEL)
        idle = np.sort(power)[:1]  # the calibration's hard iron is that with the motors off
        axes = []
        for one in filter(None, map(fit, corrections.offset_pairs(self.flights, misfit_ut, name, gain))):
            mean, spread = one.table.mean - one.table.decode(idle)[0], one.table.spread
            doubt = np.minimum(np.abs(mean), spread) * (1 - max(one.held_out, 0))  # how far it may fail to repeat
            axes.append(one.changed(mean=mean, spread=doubt, fallback=(0.0, np.abs(mean).max() / 4)))
        promising = [one for one in axes if self._gain(one) >= CLEAR_GAIN]
        steadier = promising and corrections.steadies(self.flights, self.calibration, promising)
        if not self.offer(axes, CLEAR_GAIN if steadier else np.inf, None):
            return misfit_ut
        offset_ut = corrections.motor_field_ut(self.flights, self.image)
        self.findings.append(
            f"with {name} up to {np.nanmax(power) / gain:.3g}, the compass moves by up to"
            f" {np.linalg.norm(offset_ut, axis=1).max():.1f} µT; a table removes it"
        )
        return misfit_ut - offset_ut

    def learn_thermal(self) -> None:
        temperature = channel(self.flights, layout.TEMPERATURE_CHANNEL)
        temperature = temperature[np.isfinite(temperature)]
        if not temperature.size or np.ptp(temperature) < LEAST_WARM_UP:
            return
        triads = {
            "gyro": [one for one in map(fit, thermal.gyro_pairs(self.flights)) if one],
            "accelerometer": self._triad(
                layout.ACCEL_THERMAL, partial(thermal.learn_accel, self.flights, LEAST_THERMAL["accelerometer"])
            ),
        }
        for name, triad in triads.items():
            axes = [one for one in triad if np.ptp(one.table.mean) >= LEAST_THERMAL[name] * one.pairs.per_unit]
            if kept := self.offer(axes, CLEAR_GAIN, TILT):
                change = max(np.ptp(one.table.mean) / one.pairs.per_unit for one in kept)
                self.findings.append(
                    f"the {name}'s bias moves by up to {change:.2f} {kept[0].pairs.unit} between"
                    f" {temperature.min() / 100:.0f} and {temperature.max() / 100:.0f} °C"
                )

    def learn_curves(self) -> None:
        axes = self._triad(layout.GYRO_CURVE, partial(curves.learn_curves, self.flights))
        if axes and self._gain(axes[0]) >= CLEAR_GAIN and (kept := self.offer(axes, CLEAR_GAIN, TILT)):
            bend = max(np.abs(one.table.mean).max() / one.pairs.per_unit for one in kept)
            self.findings.append(f"the gyro is nonlinear by up to {bend:.1f} °/s; a table removes it")

    def use_vehicle(self, vehicle: VehicleModel) -> None:
        """The smoother rests on a like claim, so it is a referee only against a gross failure."""
        before, self.image = self.image, with_gains(self.image, vehicle.words)
        self.offer(vehicle.relations, -np.inf, None)
        if self.rehearsal.no_worse(self.image, before, TILT, GROSSLY):
            self.findings.append(vehicle.finding)
        else:
            self.image = before
            self.tried[-3:] = [(one, False) for one in vehicle.relations]

    def learn_trust(self, power: tuple[str, float] | None, misfit_ut: Floats | None) -> None:
        found = trust.learn_trust(self.flights, self.calibration, power)
        if misfit_ut is not None and (learned := trust.field_trust(self.flights, self.calibration, misfit_ut)):
            found.append(learned)
        kept = []
        for one in found:
            part = TILT if one.pairs.socket in (layout.NEAR_TRUST, layout.GYRO_TRUST) else HEADING
            kept += self.offer([one], SOME_GAIN, part)
        if kept:
            links = (f"in {TRUSTED[one.pairs.socket]} depends on the {one.pairs.input_name}" for one in kept)
            self.findings.append(f"the estimator's trust {'; '.join(links)}")

    def tune_gyro(self) -> None:
        """Widen or narrow the gyro's spread, where the replay then follows the smoother better."""
        self.image, factor = self.rehearsal.tuned(self.image, layout.GYRO_TRUST)
        if factor != 1:
            self.findings.append(f"the gyro's noise is set to {factor:.2g} times the default")

    def fall_back(self, plain: Words) -> None:
        """Whatever the single checks have passed, the whole must not be far worse than the calibration alone."""
        ours, theirs = (self.rehearsal.halves_deg(image, TILT).mean() for image in (self.image, plain))
        if ours > GROSSLY * theirs + FAR_WORSE_DEG:
            self.image, self.tried = plain, [(one, False) for one, _ in self.tried]
            self.findings[:] = ["no table is used, because together they made the replay worse"]
