"""The steps of learning, in order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from hebbfuse.calibration import calibrate
from hebbfuse.calibration.known import Known
from hebbfuse.core import frames
from hebbfuse.core.arrays import Indices, Words
from hebbfuse.core.checks import check_learnable
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.log import SPEEDS, Log
from hebbfuse.core.series import means_between
from hebbfuse.learning import inference
from hebbfuse.learning.channels import extra_channels
from hebbfuse.learning.cycles import SmoothedFlight, pooled
from hebbfuse.learning.diagnosis.outcome import diagnose
from hebbfuse.learning.doubts import doubt_words
from hebbfuse.learning.pooling import in_newest_state
from hebbfuse.learning.power import choose_power
from hebbfuse.learning.quantising import choose_scales, clip_levels, power_channel
from hebbfuse.learning.rehearsal import Rehearsal
from hebbfuse.learning.sockets import Sockets
from hebbfuse.learning.velocity import learn_velocity
from hebbfuse.model import Model
from hebbfuse.model.image import calibrated_image, with_gains
from hebbfuse.model.matching import check_match, require_type
from hebbfuse_protocol import layout
from hebbfuse_protocol.image import sensors_id

TRACE_POINTS = 400


def learn(
    logs: Log | Sequence[Log],
    hemisphere: str | None = None,
    progress: Callable[[str], None] = lambda step: None,
    *,
    frame: str | None = None,
    reversed_sensor: str | None = None,
    aligned: bool = False,
) -> Model:
    """Learn a model from one or more logs of the same sensors, the oldest first. The same logs give the same model.

    Args:
        hemisphere, reversed_sensor, aligned: as for `calibrate`. An error asks for one that is needed.
        progress: is told of each step as it begins.
        frame: the earth frame of the model's outputs. By default "ned" if the logs rest with z down, and else "enu".
    """
    logs = list(logs) if isinstance(logs, Iterable) else [logs]
    for log in logs:
        require_type(log, Log)
    known = Known.of(logs, hemisphere, reversed_sensor, aligned)
    for log in logs:
        check_learnable(log)
    chosen = {layout.FRAME: Model.blank().in_frame(frame).image[layout.FRAME]} if frame else {}
    progress("calibrating the sensors against each other")
    current, changes = in_newest_state(logs, known)
    calibration = calibrate(list(current.values()), hemisphere, reversed_sensor=reversed_sensor, aligned=aligned)
    logs = [log for log in current.values() if len(log) > 2 and log.t_s[-1] - log.t_s[0] > 0.5]  # others hold nothing
    quantiser = choose_scales(logs, calibration)
    records = [quantiser.records(log) for log in logs]
    start = {layout.SENSORS: sensors_id(logs[0].sensors)} | doubt_words(calibration) | chosen
    plain = with_gains(calibrated_image(calibration, quantiser), start)
    image = with_gains(plain, clip_levels(records, quantiser, calibration))

    if len(logs) > 1:
        _check_one_form(logs, Model(image, quantiser, learned={"calibration": calibration.to_dict()}))

    progress("smoothing the attitude over the whole log")
    flights = [SmoothedFlight.of(log, calibration, image, words) for log, words in zip(logs, records, strict=True)]

    progress("finding which signals depend on each other")
    extras = extra_channels(logs)
    nodes, links = inference.infer_network(flights, extras)
    power = None
    if name := choose_power(flights, calibration, extras, links):
        quantiser = replace(quantiser, throttle=power_channel(logs, extras[name]))
        power = name, quantiser.throttle.gain
        for flight in flights:
            flight.channels[:, layout.THROTTLE_CHANNEL] = flight.mean(quantiser.throttle.values(flight.log)) * power[1]

    progress("learning the lookup tables, and checking each on held-out data")
    sockets = Sockets(image, flights, calibration, Rehearsal(flights, records))
    sockets.rehearsal.requantise(quantiser)
    misfit_ut = sockets.learn_sensor_errors(power)
    if any(kept for _, kept in sockets.tried):  # a smoother that saw these errors has understated them
        corrected, earlier = sockets.image, sockets.tried
        del sockets, records  # they would add to the smoother's peak memory
        for flight in flights:
            flight.resmooth(calibration, corrected)
        rehearsal = Rehearsal(flights, [quantiser.records(log) for log in logs])
        sockets = Sockets(image, flights, calibration, rehearsal, earlier)
        misfit_ut = sockets.learn_sensor_errors(power)
    if vehicle := learn_velocity(flights, calibration.rotor.thrust if calibration.rotor else None):
        sockets.rehearsal.requantise(replace(quantiser, speed=vehicle.speed))
        sockets.use_vehicle(vehicle)
    sockets.learn_tilt(links)
    if misfit_ut is not None:
        sockets.learn_heading(links, misfit_ut)
    sockets.learn_trust(power, misfit_ut)
    sockets.tune_gyro()
    sockets.fall_back(plain)
    if vehicle and sockets.image[layout.HAS_VELOCITY]:
        quantiser = replace(quantiser, speed=vehicle.speed)
    if not quantiser.speed.columns and any(name in log.extras for log in logs for name in SPEEDS):
        sockets.findings.append("the speed column is not used, because it does not give the forward velocity")

    edges = np.unique(np.linspace(0, sum(len(flight.channels) for flight in flights), TRACE_POINTS + 1).astype(np.intp))
    gaps_deg = sockets.rehearsal.errors_deg(sockets.image)
    learned = {
        "calibration": calibration.to_dict(),
        "up_axis": frames.nearest_axis(calibration.up),
        "frame_chosen": frame is not None,
        "network": {"nodes": nodes, "links": [asdict(link) for link in links], "step_s": inference.STEP_S},
        "relations": [one.to_dict(kept) for one, kept in sockets.tried],
        "replay": _before_and_after(sockets, calibrated_image(calibration, quantiser, nominal=True), edges),
        "diagnosis": diagnose(flights, calibration, sockets.image, gaps_deg, (edges[:-1] + edges[1:]) // 2, changes),
    }
    return Model(sockets.image, quantiser, logs[0].sensors, (*calibration.findings, *sockets.findings), learned)


def _check_one_form(logs: Sequence[Log], model: Model) -> None:
    for number, log in enumerate(logs, 1):
        try:
            check_match(model, log)
        except HebbfuseError:
            raise HebbfuseError(f"log {number} differs from the others in its units; pool logs in one form") from None


def _before_and_after(sockets: Sockets, nominal: Words, edges: Indices) -> dict[str, Any]:
    """The gap to the smoother over the learning logs, with only units and axis orders, and with the whole model."""
    elapsed_s = np.cumsum(pooled(sockets.flights, lambda flight: np.diff(flight.log.t_s[flight.ends])))
    traces = {"t_s": means_between(elapsed_s, edges)}
    for name, image in (("before", nominal), ("after", sockets.image)):
        traces[name] = np.sqrt(means_between(sockets.rehearsal.errors_deg(image) ** 2, edges))
    return {name: values.round(3).tolist() for name, values in traces.items()}
