"""Figures 2a, 2b and 4 of Sünderhauf and Protzel (2010): the Causal Update Filter in one dimension."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.cuf import CausalUpdateFilter, Evidence, Hypothesis
from hebbfuse.reports import figures

Modes = list[tuple[float, float, float]]  # mean, variance, weight

STEPS, KIDNAP_STEP, KIDNAP_DISTANCE = 150, 75, 30.0
SPEED, PROCESS_SPREAD, SENSOR_SPREAD = 0.2, 0.1, 1.0
RUNS = 100


class Track(NamedTuple):
    """One run of both filters on the same measurements, with the causal filter's whole belief at each step."""

    truth: Floats
    measured: Floats
    kalman: Floats
    causal: Floats
    beliefs: list[list[Hypothesis]]

    def recovery(self, estimates: Floats) -> int:
        """Steps from the kidnap until the estimate is again within the sensor's spread of the truth."""
        near = np.abs(estimates - self.truth)[KIDNAP_STEP:] < SENSOR_SPREAD
        return int(np.argmax(np.append(near, True))) + 1


def track(seed: int) -> Track:
    """Follow a target that moves at a known speed and is kidnapped half way."""
    rng = np.random.default_rng(seed)
    truth = np.cumsum(rng.normal(SPEED, PROCESS_SPREAD, STEPS)) + KIDNAP_DISTANCE * (np.arange(STEPS) >= KIDNAP_STEP)
    measured = truth + rng.normal(0, SENSOR_SPREAD, STEPS)
    causal, beliefs, kalman = CausalUpdateFilter(1), [], []
    mean, variance = measured[0], SENSOR_SPREAD**2
    for step, value in enumerate(measured):
        causal.predict(SPEED, PROCESS_SPREAD**2)
        causal.update([Evidence(value, SENSOR_SPREAD**2)])
        beliefs.append(causal.hypotheses)
        if step:
            mean, variance = _product(mean + SPEED, variance + PROCESS_SPREAD**2, value, SENSOR_SPREAD**2)
        kalman.append(mean)
    return Track(truth, measured, np.array(kalman), np.array([belief[0].mean.item() for belief in beliefs]), beliefs)


def kidnap(folder: Path, data: Path | None) -> list[str]:
    """Figure 4, and the recovery times over many runs."""
    runs = [track(seed) for seed in range(RUNS)]
    shown = runs[0]
    figure, (path, weights) = figures.panels(1, 2, (9.0, 3.3))
    steps, means, shares = np.array([(k, h.mean.item(), h.weight) for k, b in enumerate(shown.beliefs) for h in b]).T
    dots = path.scatter(steps, means, c=shares, cmap="Greys", vmin=-0.25, vmax=1, s=22, label="hypotheses, by weight")
    dots.set_linewidth(0)
    path.plot(shown.measured, ".", color=figures.GREEN, markersize=2, label="measurements")
    path.plot(shown.kalman, color=figures.BLUE, label="Kalman filter")
    path.plot(shown.causal, color=figures.ORANGE, linewidth=1, label="Causal Update Filter")
    path.set(ylabel="position", title="A kidnapped target")
    path.legend(frameon=False)
    weights.plot(steps, shares, ".", color=figures.INK, markersize=3)
    weights.set(xlabel="step", ylabel="weight of each hypothesis")
    for panel in (path, weights):
        panel.axvline(KIDNAP_STEP, color="red", linewidth=0.8)
    figures.save(figure, folder / "suenderhauf-4-kidnap.png")

    calm = [run for run in runs if all(len(belief) == 1 for belief in run.beliefs[:KIDNAP_STEP])]
    gap = max(np.abs(run.causal - run.kalman)[:KIDNAP_STEP].max() for run in calm)
    ours, theirs = np.array([(run.recovery(run.causal), run.recovery(run.kalman)) for run in runs]).T
    old = shown.beliefs[KIDNAP_STEP - 1][0].identity
    last = max(step for step, belief in enumerate(shown.beliefs) if any(h.identity == old for h in belief))
    return [
        f"before the kidnap, in the {len(calm)} of {RUNS} runs where all evidence consents, "
        f"the filters differ by at most {gap:.1e}",
        f"steps to recover from a jump of {KIDNAP_DISTANCE / SENSOR_SPREAD:.0f} standard deviations: "
        f"{ours.mean():.1f} (worst {ours.max()}); Kalman filter {theirs.mean():.1f} (best {theirs.min()})",
        f"the old hypothesis lasts until step {last} (the paper: about 120)",
    ]


def updates(folder: Path, data: Path | None) -> list[str]:
    """Figure 2a, where prior and evidence dissent, and figure 2b, where one pair of modes consents."""
    cases: dict[str, tuple[Modes, Modes]] = {
        "2a": ([(3.0, 0.3, 1.0)], [(9.0, 0.5, 1.0)]),
        "2b": ([(2.0, 0.2, 0.5), (6.0, 0.3, 0.5)], [(6.6, 0.3, 0.5), (10.5, 0.2, 0.5)]),
    }
    figure, axes = figures.panels(2, size=(5.4, 3.6))
    grid, lines = np.linspace(0, 12.5, 600), []
    for panel, (name, (prior, evidence)) in zip(axes, cases.items(), strict=True):
        belief = CausalUpdateFilter(1)
        for modes in (prior, evidence):
            belief.update([Evidence(*mode) for mode in modes])
        posterior = sorted((h.mean.item(), h.covariance.item(), h.weight) for h in belief.hypotheses)
        curves = {
            "prior": (prior, figures.BLUE),
            "evidence": (evidence, "red"),
            "causal update": (posterior, figures.GREEN),
        }
        if len(prior) == 1:
            curves["Bayesian product"] = ([(*_product(*prior[0][:2], *evidence[0][:2]), 1.0)], figures.INK)
        for title, (modes, colour) in curves.items():
            heights = sum(w * np.exp(-((grid - m) ** 2) / (2 * v)) / math.sqrt(math.tau * v) for m, v, w in modes)
            panel.plot(grid, heights, color=colour, label=title)
            listed = ", ".join(f"{m:.2f} ± {math.sqrt(v):.2f} (weight {w:.2f})" for m, v, w in modes)
            lines.append(f"{name} {title}: {listed}")
        panel.set(xlabel="state", ylabel="density", ylim=(0, 1.25))
        panel.legend(frameon=False, ncols=2, loc="upper center")
    axes[0].set_title("Dissent: adding keeps both claims")
    axes[1].set_title("Only the modes that consent are multiplied")
    figures.save(figure, folder / "suenderhauf-2-updates.png")
    return lines


def _product(mean: float, variance: float, other: float, its: float) -> tuple[float, float]:
    """The Kalman update, written apart from the filter that it is compared with."""
    gain = variance / (variance + its)
    return mean + gain * (other - mean), (1 - gain) * variance
