"""What a model has learned, as one self-contained page."""

from typing import Any

import numpy as np

from hebbfuse.core.wording import sentence
from hebbfuse.io.files import PathLike
from hebbfuse.model import Model
from hebbfuse.model.description import frame_sentence, plain_name, relation_verdict
from hebbfuse.model.verdict import Problem, Verdict
from hebbfuse.relations import Relation
from hebbfuse.reports import figures, flight, page
from hebbfuse.structure import ChannelLink


def write_report(model: Model, path: PathLike, name: str = "") -> None:
    """The verdict and the problems, before and after, the flight, and the details last. `name` is the log's."""
    calibration, learned = model.calibration, model.learned
    replay, diagnosis, verdict = learned["replay"], learned["diagnosis"], model.verdict
    blocks = [
        _verdict(verdict)
        if verdict
        else page.paragraph("This model is from an older hebbfuse. Learn again for a verdict."),
        *map(_problem, verdict.problems if verdict else ()),
        page.paragraph(f"{frame_sentence(model)} Sensors: {model.sensors or 'as logged by another system'}."),
        page.heading("Before and after"),
        *_before_and_after(replay),
        page.heading("The log"),
    ]
    if diagnosis:
        blocks += [flight.attitude(replay["t_s"], diagnosis, model.frame), flight.vibration(replay["t_s"], diagnosis)]
        if diagnosis["logged_ut"]:
            blocks.append(flight.sphere(diagnosis, calibration.field_ut))
    blocks += [
        flight.coverage(calibration.coverage, calibration.vehicle),
        page.heading("Details"),
        page.bullets(model.findings),
        page.heading("Which signals depend on each other"),
        _network(learned["network"]),
        page.heading("Relations"),
        page.paragraph(
            "A relation is a learned curve. The board gets it as a lookup table only if it predicts held-out data:"
            f" parts of the log that it was not learned from. {figures.RELATION_KEY}"
            if learned["relations"]
            else "The log supports no learned curve, so the model holds the calibration alone."
        ),
        page.grid(map(_relation, sorted(learned["relations"], key=lambda stored: not stored["kept"]))),
    ]
    page.write_page(path, f"hebbfuse report: {name}" if name else "hebbfuse report", blocks)


def _verdict(verdict: Verdict) -> page.Html:
    text = page.tag("strong", f"Verdict: {verdict.grade}."), verdict.summary
    return page.tag(
        "p", *text, "" if verdict.problems else " No problem was found.", css_class=f"verdict {verdict.grade}"
    )


def _problem(problem: Problem) -> page.Html:
    what = page.tag("p", page.tag("strong", sentence(problem.severity)), f"{problem.text} {problem.effect}")
    cure = page.tag("p", page.tag("em", "What to do:"), problem.advice)
    return page.tag("div", what, cure, css_class=f"problem {problem.severity}")


def _network(network: dict[str, Any]) -> page.Html:
    figure, (axes,) = figures.panels(size=(7.0, 4.4))
    links = [ChannelLink(**link | {end: plain_name(link[end]) for end in "ab"}) for link in network["links"]]
    figures.draw_network(axes, [*map(plain_name, network["nodes"])], links)
    caption = (
        "Each measured angle with the gyro axis that it follows, and direct links among the other signals. A number is"
        f" the lag, in steps of {1000 * network['step_s']:.0f} ms. Grey signals have no link."
    )
    return page.picture(figure, caption)


def _relation(stored: dict[str, Any]) -> page.Html:
    figure, (axes,) = figures.panels(size=(3.6, 2.8))
    names = plain_name(stored["input"]), plain_name(stored["output"])
    figures.draw_relation(axes, Relation.from_arrays(stored["arrays"]), *names)
    return page.picture(figure, relation_verdict(stored))


def _before_and_after(replay: dict[str, Any]) -> list[page.Html]:
    gaps_deg = {when: np.array(replay[when]) for when in ("before", "after")}
    angles = ("tilt", "heading")[: 1 + int(gaps_deg["before"][:, 1].any())]
    figure, panels = figures.panels(len(angles), size=(4.8, 2.6))
    for column, (axes, angle) in enumerate(zip(panels, angles, strict=True)):
        for (when, gap_deg), colour in zip(gaps_deg.items(), (figures.GREY, figures.BLUE), strict=True):
            axes.plot(replay["t_s"], gap_deg[:, column], color=colour, linewidth=1, label=when)
        axes.set(xlabel="time (s)", ylabel=f"misfit in {angle} (°)")
        axes.legend(frameon=False)
    rows = (
        [angle.capitalize(), *(f"{np.sqrt(np.mean(gap_deg[:, column] ** 2)):.2f}°" for gap_deg in gaps_deg.values())]
        for column, angle in enumerate(angles)
    )
    caption = (
        "How far the board's estimator is from the offline smoother on this log: before, with only units and axis"
        " orders; after, with the whole model. The log has no ground truth, so this is not the error itself."
    )
    return [page.table(["Misfit (RMS)", "Before", "After"], rows), page.picture(figure, caption)]
