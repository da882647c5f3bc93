"""The pictures of a learning log itself, from a model's `learned.diagnosis`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.patches import Circle

from hebbfuse.calibration.coverage import ENOUGH_FACE_S, ENOUGH_SWING_DEG, FACES, Coverage
from hebbfuse.core.wording import sentence
from hebbfuse.model.verdict import HEAVY_VIBRATION_M_S2
from hebbfuse.reports import figures, page

COLOURS = (figures.BLUE, figures.ORANGE, figures.GREEN)


def attitude(t_s: list[float], diagnosis: dict[str, Any], frame: str) -> page.Html:
    figure, (axes,) = figures.panels(size=(9.6, 2.8))
    for angle_deg, name, colour in zip(
        np.transpose(diagnosis["angles_deg"]), ("roll", "pitch", "yaw"), COLOURS, strict=True
    ):
        wraps = np.flatnonzero(np.abs(np.diff(angle_deg)) > 180) + 1
        axes.plot(*(np.insert(values, wraps, np.nan) for values in (t_s, angle_deg)), color=colour, lw=1, label=name)
    axes.set(xlabel="time (s)", ylabel="attitude (°)")
    axes.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(0, 1))
    return page.picture(figure, f"The smoothed attitude of the gyro's axes, in the {frame.upper()} frame.")


def vibration(t_s: list[float], diagnosis: dict[str, Any]) -> page.Html:
    figure, (axes,) = figures.panels(size=(9.6, 2.0))
    axes.fill_between(t_s, diagnosis["vibration_m_s2"], color=figures.BLUE, linewidth=0)
    axes.axhline(HEAVY_VIBRATION_M_S2, color=figures.GREY, linewidth=0.8, linestyle="--")
    axes.set(xlabel="time (s)", ylabel="vibration (m/s²)", ylim=(0, None))
    return page.picture(figure, "Vibration, as the accelerometer's RMS on one axis. Above the dashed line it is heavy.")


def sphere(diagnosis: dict[str, Any], field_ut: float) -> page.Html:
    figure, panels = figures.panels(3, size=(3.2, 3.3))
    clouds = (("logged_ut", "as logged", figures.GREY), ("corrected_ut", "corrected", figures.BLUE))
    for axes, (across, up) in zip(panels, ((0, 1), (0, 2), (1, 2)), strict=True):
        for key, label, colour in clouds:
            axes.plot(*np.array(diagnosis[key])[:, [across, up]].T, ".", color=colour, markersize=3, label=label)
        axes.add_patch(Circle((0, 0), field_ut, fill=False, color=figures.ORANGE))
        axes.set(xlabel=f"{'xyz'[across]} (µT)", ylabel=f"{'xyz'[up]} (µT)")
        axes.set_aspect("equal", adjustable="datalim")
    figure.legend(
        *panels[0].get_legend_handles_labels(), frameon=False, ncols=2, loc="outside upper left", markerscale=3
    )
    return page.picture(
        figure,
        "Compass readings from three sides. A calibrated compass reads points on the orange sphere, the earth's field."
        " Hard iron moves the points aside, and soft iron squashes them.",
    )


def coverage(motion: Coverage, vehicle: str) -> page.Html:
    """Only a hand can hold each face up."""
    bars: list[tuple[Sequence[str], list[float], float, str]] = [
        ("xyz", motion.swing_deg, ENOUGH_SWING_DEG, "largest turn about each axis (°)")
    ]
    if vehicle == "hand":
        bars.append((FACES, motion.face_s, ENOUGH_FACE_S, "time with each axis up (s)"))
    figure, panels = figures.panels(len(bars), size=(4.2, 2.2))
    for axes, (names, values, enough, title) in zip(panels, bars, strict=True):
        axes.bar(list(names), values, color=[figures.GREEN if value >= enough else figures.ORANGE for value in values])
        axes.axhline(enough, color=figures.GREY, linewidth=0.8, linestyle="--")
        axes.set_title(title, size=10)
    return page.picture(
        figure, f"The dashed line is enough for a full calibration. {sentence(motion.describe(vehicle))}"
    )
