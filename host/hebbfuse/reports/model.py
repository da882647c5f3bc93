"""What a model has learned, as one self-contained page."""

from typing import Any

import numpy as np

from hebbfuse.calibration.coverage import ENOUGH_FACE_S, ENOUGH_SWING_DEG, FACES, Coverage
from hebbfuse.io.files import PathLike
from hebbfuse.model import Model
from hebbfuse.model.description import relation_verdict
from hebbfuse.relations import Relation
from hebbfuse.reports import figures, page
from hebbfuse.structure import ChannelLink


def write_report(model: Model, path: PathLike) -> None:
    """Findings first, then the network, the relations, the motion covered, and before and after."""
    coverage, learned = model.calibration.coverage, model.learned
    blocks = [
        page.bullets(model.findings),
        page.paragraph(
            f"Sensors: {model.sensors or 'as logged by another system'}. Earth frame: {model.frame.upper()}."
        ),
        page.heading("Which channels belong together"),
        _network(learned["network"]),
        page.heading("Relations"),
        page.paragraph(
            "Blue is the Hebbian matrix; orange is its decoded mean, with one spread either side. A relation is used"
            " only if it predicts stretches of the log that it was not learned from, and does not harm a replay."
            if learned["relations"]
            else "The motion in the log supports none, so the tables hold plain geometry."
        ),
        page.grid(map(_relation, sorted(learned["relations"], key=lambda stored: not stored["kept"]))),
        page.heading("Motion in the log"),
        _coverage(coverage),
        page.heading("Before and after"),
        _before_and_after(learned["replay"]),
    ]
    page.write_page(path, "What hebbfuse learned", blocks)


def _network(network: dict[str, Any]) -> page.Html:
    figure, (axes,) = figures.panels(size=(7.0, 4.4))
    figures.draw_network(axes, network["nodes"], [ChannelLink(**link) for link in network["links"]])
    step_ms = 1000 * network["step_s"]
    caption = (
        f"Direct links among rates. A number is the lag, in steps of {step_ms:.0f} ms. Grey channels have no link."
    )
    return page.picture(figure, caption)


def _relation(stored: dict[str, Any]) -> page.Html:
    figure, (axes,) = figures.panels(size=(3.6, 2.8))
    figures.draw_relation(axes, Relation.from_arrays(stored["arrays"]), stored["input"], stored["output"])
    return page.picture(figure, relation_verdict(stored))


def _coverage(coverage: Coverage) -> page.Html:
    figure, (swings, faces) = figures.panels(2, size=(4.2, 2.4))
    for axes, names, values, enough, title in (
        (swings, "xyz", coverage.swing_deg, ENOUGH_SWING_DEG, "largest turn about each axis (°)"),
        (faces, FACES, coverage.face_s, ENOUGH_FACE_S, "time with each axis up (s)"),
    ):
        axes.bar(list(names), values, color=[figures.GREEN if value >= enough else figures.ORANGE for value in values])
        axes.axhline(enough, color=figures.GREY, linewidth=0.8, linestyle="--")
        axes.set_title(title, size=10)
    return page.picture(figure, f"The dashed line is enough. {str(coverage).capitalize()}.")


def _before_and_after(replay: dict[str, Any]) -> page.Html:
    has_heading = np.any(np.array(replay["before"])[:, 1])
    figure, panels = figures.panels(1 + int(has_heading), size=(4.8, 2.8))
    for column, (axes, name) in enumerate(zip(panels, ("tilt", "heading"), strict=False)):
        for when, colour in (("before", figures.GREY), ("after", figures.BLUE)):
            gap_deg = np.array(replay[when])[:, column]
            axes.plot(
                replay["t_s"],
                gap_deg,
                color=colour,
                linewidth=1,
                label=f"{when}: {np.sqrt(np.mean(gap_deg**2)):.2f}° RMS",
            )
        axes.set(xlabel="time (s)", ylabel=f"gap in {name} (°)")
        axes.legend(frameon=False)
    return page.picture(
        figure,
        "The gap between the board's estimator and the offline smoother on the learning log: before, with only units"
        " and axis orders; after, with the whole model. The log has no truth, so this is not the error itself.",
    )
