"""Figures 5 and 8 to 10 of Axenie et al. (2016), on two flights of the authors' quadrotor."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from hebbfuse.core import frames, rotations
from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError, require
from hebbfuse.core.log import Log
from hebbfuse.io.tabular import read_text_table
from hebbfuse.learning import learn
from hebbfuse.logs import read_log
from hebbfuse.relations import Relation
from hebbfuse.relations.maps import difference
from hebbfuse.reports import figures
from hebbfuse.reproduce import recipe
from hebbfuse.reproduce.recipe import ANGLES, CUES, GYROS
from hebbfuse.structure import emc_distance, find_links, mutual_information
from hebbfuse.tracking import replay

ONBOARD_EKF_DEG = 13.2  # total error of the autopilot's own estimate on flight 2, which these files do not hold
BLOCK_S = 0.04
MAX_LAG_S = 1.0
NOISE_S, DRIFT_S = 0.06, 2.0  # changes faster than the first are vibration, and slower than the second, drift


def flight(folder: Path, data: Path | None) -> list[str]:
    """Structure from flight 1; relations and estimates on flight 2, which has motion-capture truth."""
    first, second = (_find(data or Path(), name) for name in ("learn_flight1", "flight2"))
    learning, scored = read_log(first), read_log(second)
    table = read_text_table(second)
    truth = np.column_stack([table.column(f"ref_q{part}") for part in "wxyz"])
    if len(truth) != len(scored):
        raise HebbfuseError(f"{second} has rows without a gyro sample; remove them")
    judged = np.flatnonzero((table.column("scored") > 0) & np.isfinite(truth).all(axis=1))
    literal = recipe.follow(scored)
    lines = _structure(learning, folder) + _relations(scored, literal, folder)

    # The recipe counts its angles from the start and knows no north, so it is told the true starting attitude.
    start = frames.euler_deg(frames.from_enu(truth[np.isfinite(truth).all(axis=1)][0], "ned"))
    unbiased = recipe.follow(replace(scored, gyro=scored.gyro - scored.gyro[_at_rest(scored)].mean(axis=0)))
    turned = {
        "recipe, gyro alone": literal.from_gyro,
        "recipe, cue alone": literal.from_cues,
        "recipe, fused": literal.fused,
        "recipe without bias, gyro alone": unbiased.from_gyro,
        "recipe without bias, fused": unbiased.fused,
    }
    attitudes = {name: _attitude(start + np.degrees(angles)) for name, angles in turned.items()}
    attitudes["EKF of the ahrs library"] = _library_ekf(scored)
    attitudes["hebbfuse"] = replay(learn([learning]), scored, frame="enu").quaternion
    angles = {name: frames.euler_deg(frames.from_enu(q, "ned")) for name, q in ({"truth": truth} | attitudes).items()}
    _draw_angles(scored.t_s, angles, ["recipe, cue alone", "recipe, gyro alone"], folder / "axenie-9-single-cues.png")
    _draw_angles(scored.t_s, angles, ["recipe, fused", *list(attitudes)[-2:]], folder / "axenie-10-fused.png")

    lines.append(f"{'RMS error on flight 2, degrees':33}" + "".join(f"{name:>7}" for name in (*ANGLES, "total")))
    for name, quaternions in attitudes.items():
        total = np.degrees(rotations.angle(rotations.multiply(quaternions[judged], rotations.conjugate(truth[judged]))))
        errors = np.column_stack([difference(angles[name], angles["truth"], 360.0)[judged], total])
        row = np.sqrt(np.mean(errors**2, axis=0))
        lines.append(f"{name:33}" + "".join(f"{value:7.2f}" for value in row))
    lines.append(f"{'on-board EKF (quoted)':33}{ONBOARD_EKF_DEG:28.1f}")
    return lines


def _find(data: Path, name: str) -> Path:
    found = [*data.glob(f"{name}.csv*"), *data.glob(f"scored/quadrotor/*/{name}.csv*")]
    if not found:
        raise HebbfuseError(f"there is no {name}.csv in {data} or under its scored/quadrotor; see docs/papers.md")
    return found[0]


def _averaged(log: Log) -> dict[str, Floats]:
    """The paper's signals from means over even blocks, which a lag search needs. Ratios of raw samples are wild."""
    blocks = ((log.t_s - log.t_s[0]) / BLOCK_S).astype(int)
    counts = np.bincount(blocks)
    filled, every = np.flatnonzero(counts), np.arange(len(counts), dtype=float)

    def means(triad: Floats) -> Floats:
        sums = (np.bincount(blocks, np.nan_to_num(axis))[filled] for axis in triad.T)
        return np.column_stack([np.interp(every, filled, total / counts[filled]) for total in sums])

    return recipe.signals(Log(every * BLOCK_S, means(log.gyro), means(log.accel), means(recipe.held_field(log))))


def _structure(log: Log, folder: Path) -> list[str]:
    """Figure 5."""
    inputs = recipe.signals(log)
    shared = np.array([[mutual_information(inputs[gyro], inputs[cue]) for cue in CUES] for gyro in GYROS])
    links = find_links(_averaged(log), round(MAX_LAG_S / BLOCK_S))
    figure, (matrix, network) = figures.panels(2, size=(5.2, 4.0))
    matrix.imshow(shared, cmap="Blues", vmin=0, vmax=1.6 * shared.max())
    for (row, column), value in np.ndenumerate(shared):
        weight = "bold" if value == shared[row].max() else "normal"
        matrix.text(column, row, f"{value:.2f}", ha="center", va="center", weight=weight)
    matrix.set(xticks=range(3), xticklabels=CUES, yticks=range(3), yticklabels=GYROS)
    matrix.set_title("As written: mutual information, in nats")
    figures.draw_network(network, list(inputs), links)
    network.set_title(f"Ours: direct links, lags in steps of {1000 * BLOCK_S:.0f} ms")
    figures.save(figure, folder / "axenie-5-structure.png")
    chosen = shared.argmax(axis=1)
    pairs = ", ".join(f"{gyro} with {CUES[cue]}" for gyro, cue in zip(GYROS, chosen, strict=True))
    ours = ", ".join(f"{link.a} with {link.b} ({link.lag * BLOCK_S:.2f} s)" for link in links)
    found = sum({gyro, cue} in [{link.a, link.b} for link in links] for gyro, cue in zip(GYROS, CUES, strict=True))
    return [
        f"structure as written: {pairs}; {(chosen == np.arange(3)).sum()} of the paper's 3 pairs",
        f"structure, ours: {ours}; {found} of the paper's 3 pairs",
    ]


def _relations(log: Log, literal: recipe.Recipe, folder: Path) -> list[str]:
    """Figure 8, and below it the same relations without vibration, drift and lag."""
    steady = {
        name: gaussian_filter1d(values, NOISE_S / BLOCK_S) - gaussian_filter1d(values, DRIFT_S / BLOCK_S)
        for name, values in _averaged(log).items()
    }
    figure, axes = figures.panels(3, 2, (4.0, 3.2))
    lines = []
    for index, (angle, gyro, cue) in enumerate(zip(ANGLES, GYROS, CUES, strict=True)):
        lag = emc_distance(steady[gyro], steady[cue], round(MAX_LAG_S / BLOCK_S), min_lag=0)[1]
        inner = slice(len(steady[cue]) - lag)
        repaired = Relation.learn(steady[cue][lag:], steady[gyro][inner], 12)
        figures.draw_relation(axes[index], literal.relations[index], cue, f"{gyro} (rad)")
        figures.draw_relation(axes[3 + index], repaired, cue, f"{gyro} (rad)")
        axes[index].set_title(f"{angle}, as written")
        axes[3 + index].set_title(f"band-passed, cue {lag * BLOCK_S:.2f} s later")
        lines.append(
            f"{angle} relation explains {1 - literal.relations[index].unexplained:.0%} of {gyro} as written, "
            f"{1 - repaired.unexplained:.0%} band-passed and with the cue {lag * BLOCK_S:.2f} s later"
        )
    figures.save(figure, folder / "axenie-8-relations.png")
    return lines


def _at_rest(log: Log) -> slice:
    """The first second, before the motors start."""
    return slice(np.searchsorted(log.t_s, log.t_s[0] + 1))


def _attitude(euler_deg: Floats) -> Floats:
    """East-north-up quaternions from north-east-down roll, pitch and yaw."""
    return frames.to_enu(Rotation.from_euler("xyz", euler_deg, degrees=True).as_quat(scalar_first=True), "ned")


def _library_ekf(log: Log) -> Floats:
    """The `ahrs` EKF with its default noises, given the field's dip and its attitude from the first second."""
    ekf = require("ahrs.filters", "reproduce").EKF
    down, field = -log.accel, recipe.held_field(log)  # in north-east-down it expects gravity, not specific force
    early = _at_rest(log)
    rest = rotations.normalise([down[early].mean(axis=0), field[early].mean(axis=0)])
    dip = math.asin(rest[0] @ rest[1])
    start = Rotation.align_vectors([[0, 0, 1], [math.cos(dip), 0, math.sin(dip)]], rest)[0]
    # The library only uses a compass that its constructor was given.
    running = ekf(mag=field, frame="NED", magnetic_ref=math.degrees(dip))
    quaternions = [start.as_quat(scalar_first=True)]
    for row, step_s in enumerate(np.diff(log.t_s), 1):
        quaternions.append(running.update(quaternions[-1], log.gyro[row], down[row], field[row], dt=step_s))
    return frames.to_enu(np.array(quaternions), "ned")


def _draw_angles(t_s: Floats, angles: dict[str, Floats], names: list[str], path: Path) -> None:
    """Figures 9 and 10."""
    figure, axes = figures.panels(1, 3, (10.0, 2.5))
    centre = np.nanmedian(angles["truth"], axis=0)
    styles = zip(
        [*names, "truth"], [*(figures.BLUE, figures.GREEN, figures.ORANGE)[: len(names)], figures.INK], strict=True
    )
    for name, colour in styles:
        for panel, values in zip(axes, (centre + difference(angles[name], centre, 360.0)).T, strict=True):
            panel.plot(t_s, values, color=colour, linewidth=0.9, label=name)
    for panel, angle in zip(axes, ANGLES, strict=True):
        panel.set_ylabel(f"{angle} (°)")
    axes[-1].set_xlabel("time (s)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figures.save(figure, path)
