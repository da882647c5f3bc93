"""Figures 2 and 7 of Axenie et al. (2016): relations learned from made-up signals."""

from pathlib import Path

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.network import Network
from hebbfuse.relations import Relation
from hebbfuse.reports import figures

SAMPLES = 13_000
NEURONS = 100
RING_NOISE = 0.02


def power_law(folder: Path, data: Path | None) -> list[str]:
    """y = x³, with x far more often near 0 than near ±1."""
    rng = np.random.default_rng(2)
    x = np.append(rng.normal(0, 0.2, SAMPLES * 4 // 5).clip(-1, 1), rng.uniform(-1, 1, SAMPLES // 5))
    relation = Relation.learn(x, x**3, NEURONS)
    cells, grid = relation.source, np.linspace(-1, 1, 1001)

    figure, (density, tuning, widths, matrix) = figures.panels(2, 2, (5.0, 3.4))
    density.hist(x, 60, density=True, color=figures.GREY, label="samples")
    density.plot(cells.preferred, 1 / (NEURONS * cells.spacing), color=figures.BLUE, label="neurons")
    density.set(title="Neurons gather where the data is", xlabel="x", ylabel="density")
    density.legend(frameon=False)
    tuning.plot(grid, np.exp(-0.5 * ((grid[:, None] - cells.preferred) / cells.widths) ** 2)[:, 1::6], linewidth=1)
    tuning.set(title="Tuning curves of every sixth neuron", xlabel="x", ylabel="activity / peak")
    widths.plot(cells.preferred, cells.widths, ".", color=figures.BLUE)
    widths.set(title="Learned widths", xlabel="preferred value", ylabel="width", ylim=(0, None))
    figures.draw_relation(matrix, relation, "x", "y = x³")
    matrix.set_title("Hebbian matrix and decoded curve")
    figures.save(figure, folder / "axenie-2-power-law.png")

    dense = np.abs(cells.preferred) < 0.25
    sparse = np.abs(cells.preferred) > 0.75
    errors = 100 * np.abs(relation.decode(grid).mean - grid**3) / 2
    return [
        f"{name} quarter of the range: {part.sum()} neurons of {NEURONS}, mean width {cells.widths[part].mean():.4f}"
        for name, part in (("densest", dense), ("sparsest", sparse))
    ] + [f"decode error: {errors.mean():.3f} % of the range on average, {errors.max():.3f} % at worst"]


def ring(folder: Path, data: Path | None) -> list[str]:
    """Three noisy sensors of one quantity, each related to the other two."""
    rng = np.random.default_rng(7)

    def sense(count: int) -> tuple[Floats, Floats]:
        x = rng.uniform(0, 1, count)
        truth = np.column_stack([x, (x + x**3) / 2, np.cos(0.3 + 1.2 * x)])
        return truth, truth + rng.normal(0, RING_NOISE, truth.shape)

    network = Network.learn(dict(zip("xyz", sense(SAMPLES)[1].T, strict=True)), neurons=NEURONS)
    truth, readings = sense(100)

    def reconcile(rows: Floats) -> tuple[Floats, list[list[str]]]:
        results = [network.reconcile(dict(zip("xyz", row, strict=True))) for row in rows]
        means = [[r.estimates[name].mean if name in r.estimates else np.nan for name in "xyz"] for r in results]
        return np.array(means), [result.outliers for result in results]

    pulled, false_alarms = reconcile(readings)
    inferred, flagged = reconcile(readings + np.array([0.0, 0.4, 0.0]))

    figure, axes = figures.panels(3, 2, (3.8, 3.2))
    for panel, link in zip(axes[:3], network.links, strict=False):
        pair = network.direction(link)
        figures.draw_relation(panel, network.relations[pair], *pair)
    axes[1].set_title("Learned relations")
    figures.draw_network(axes[3], network.names, network.links)
    axes[3].set_title("Inferred links")
    for values, colour, name in ((readings, figures.GREY, "as read"), (pulled, figures.ORANGE, "reconciled")):
        axes[4].plot(values[:, 0], values[:, 1], ".", color=colour, label=name)
    axes[4].set(title="Readings pulled onto the relation", xlabel="x", ylabel="y")
    axes[5].plot(truth[:, 1], readings[:, 1] + 0.4, ".", color=figures.GREY, label="as read")
    axes[5].plot(truth[:, 1], inferred[:, 1], ".", color=figures.ORANGE, label="inferred from x and z")
    axes[5].set(title="A faulty y is replaced", xlabel="true y", ylabel="y")
    for panel in axes[4:]:
        panel.legend(frameon=False)
    figures.save(figure, folder / "axenie-7-ring.png")

    def rms(errors: Floats) -> str:
        return f"{np.sqrt(np.nanmean(errors**2)):.4f}"

    return [
        "links: " + ", ".join(f"{link.a}-{link.b} ({link.strength:.2f})" for link in network.links),
        f"RMS error of {len(truth)} new sets: {rms(readings - truth)} as read, {rms(pulled - truth)} reconciled; "
        f"{sum(map(bool, false_alarms))} flagged",
        f"with y reading 0.4 high: y alone flagged in {flagged.count(['y'])}, "
        f"and inferred to {rms((inferred - truth)[:, 1])}",
    ]
