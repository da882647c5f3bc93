"""What each table and the Causal Update Filter are worth: python tools/bench/ablation.py [--shared DIR]

Each figure is a suite's mean error in degrees. A baseline's free choices are made with the truth, suite by suite, so
that it is as good as it can be; the learned model gets no such help.
"""

import argparse
import json
import runpy
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hebbfuse import SI, Model, from_arrays, learn, read_log, replay
from hebbfuse.core.arrays import Floats, Words
from hebbfuse.core.log import Log
from hebbfuse.learning import corrections
from hebbfuse.learning.cycles import SmoothedFlight
from hebbfuse.learning.fitting import FOLDS, fit
from hebbfuse.model.image import blank_image, calibrated_image, read_table, with_gains, with_tables
from hebbfuse_protocol import layout

SUITES = ("quadrotor", "broad", "crazyflie", "phone")
SOCKETS = {
    "roll, pitch": range(layout.ROLL, layout.HEADING),
    "heading": [layout.HEADING],
    "compass offset": range(layout.COMPASS_OFFSET, layout.GYRO_THERMAL),
    "thermal": range(layout.GYRO_THERMAL, layout.DRAG),
    "gyro curve": range(layout.GYRO_CURVE, layout.SOCKETS),
    "drag": range(layout.DRAG, layout.FLYING),
    "tilt trust": [layout.TILT_TRUST],
    "gyro trust": [layout.GYRO_TRUST],
    "compass trust": [layout.MAG_TRUST],
    "field trust": [layout.FIELD_TRUST],
}
Variant = Callable[[Model], Words]


class Case(NamedTuple):
    name: str
    model: Model
    log: Log
    error_deg: Callable[[Floats], float]


def cases(shared: Path, suite: str) -> Iterator[Case]:
    score = runpy.run_path(str(shared / "score.py"))
    root = shared / "data" / "scored"
    metric = json.loads((root / "suites.json").read_text())[suite]["metric"]

    def as_log(table: Any) -> Log:
        gyro, accel = (table[score[names]].to_numpy() for names in ("GYRO", "ACCEL"))
        mag = table[score["MAG"]].to_numpy() if "mx" in table else None
        extras = {name: table[name].to_numpy() for name in table if name.startswith("motor")}
        return from_arrays(gyro, accel, mag, t_s=table["t"].to_numpy(), extras=extras, units=SI)

    for folder in sorted((root / suite).iterdir()):
        (learning,) = folder.glob("learn_*")
        model = learn(as_log(score["load"](learning)))
        for path in sorted(set(folder.iterdir()) - {learning}):
            table = score["load"](path)
            yield Case(path.name, model, as_log(table), lambda q, table=table: score["rmse_deg"](q, table, metric))  # type: ignore[misc]


def simplified(sockets: Any, degree: int, factor: float, anchored: bool) -> Variant:
    """Tables replaced by their best polynomial where the log had samples; if anchored, it is right at input 0."""

    def variant(model: Model) -> Words:
        support = {one["socket"]: one["support"] for one in model.learned["relations"] if one["kept"]}
        tables = {}
        for socket in sockets:
            table, knots = read_table(model.image, socket), np.arange(layout.CELLS + 1)
            weights = np.sqrt(np.add(support.get(socket, 1.0), 1e-3) * np.ones(len(knots)))
            mean, spread = (
                np.polyval(np.polyfit(knots, y, degree, w=weights), knots) for y in (table.mean, table.spread)
            )
            mean += anchored * (table.decode(np.zeros(1))[0] - np.interp(0, table.inputs, mean))
            tables[socket] = replace(
                table, mean=mean.astype(float), spread=np.maximum(spread, table.spread.min()) * factor
            )
        return with_tables(model.image, tables)

    return variant


def all_blank(model: Model) -> Words:
    return with_tables(model.image, {socket: read_table(blank_image(), socket) for socket in range(layout.SOCKETS)})


def gains(changes: dict[int, float]) -> Variant:
    return lambda model: with_gains(model.image, changes)


def variants() -> dict[str, list[Variant]]:
    gates = [layout.DISTANCE_UNIT * distance for distance in (3, 5, 9, 16)]
    rows: dict[str, list[Variant]] = {
        "the learned model": [lambda model: model.image],
        "all tables blank": [all_blank],
        "blank model (units and axis orders only)": [
            lambda model: calibrated_image(model.calibration, model.quantiser, nominal=True)
        ],
        "one hypothesis: dissent is dropped": [
            gains({layout.CONSENT: gate, layout.FIELD_BLAME: 0, layout.IRON_BLAME: 0}) for gate in gates
        ],
        "one hypothesis: dissent replaces it": [gains({layout.CONSENT: gate, layout.MEMORY: 0}) for gate in gates],
        "one hypothesis: every reading is fused": [gains({layout.CONSENT: 1 << 29})],
    }
    for name, sockets in SOCKETS.items():
        for degree, shape in enumerate(("constant", "line")):
            factors = (0.5, 1, 2) if sockets[0] in range(layout.DRAG, layout.GYRO_CURVE) else (1,)
            rows[f"{name}: {shape}"] = [
                simplified(sockets, degree, x, anchored) for x in factors for anchored in (False, True)
            ]
    return rows


def mean_error_deg(suite: list[Case], variant: Variant) -> float:
    runs = (replay(replace(case.model, image=variant(case.model)), case.log, "enu") for case in suite)
    return float(np.mean([case.error_deg(run.quaternion) for case, run in zip(suite, runs, strict=True)]))


def print_uncertainty(suites: dict[str, list[Case]]) -> None:
    print("\nReal error over reported uncertainty (RMS), least / median / most of the recordings")
    for name, suite in suites.items():
        ratios = []
        for case in suite:
            run = replay(case.model, case.log, "enu")
            moving = run.status & 3 == 0
            reported = np.hypot(run.tilt_sd_deg, run.heading_sd_deg * (case.log.mag is not None))[moving]
            ratios.append(case.error_deg(run.quaternion) / np.sqrt(np.mean(reported**2)))
        print(f"  {name}: " + " / ".join(f"{ratio:.2f}" for ratio in np.percentile(ratios, [0, 50, 100])))


def print_motor_residual(path: Path) -> None:
    log = read_log(path)
    model = learn(log)
    flights = [SmoothedFlight.of(log, model.calibration, model.image, model.quantiser.records(log))]
    misfit_ut = corrections.compass_misfit_ut(flights, model.calibration)
    squares = np.zeros(3)
    for pairs in corrections.offset_pairs(flights, misfit_ut, "current", model.quantiser.throttle.gain):
        known = np.isfinite(pairs.inputs + pairs.outputs)
        for held in (known & (pairs.stretch % FOLDS == fold) for fold in range(FOLDS)):
            x, y, rest = pairs.inputs, pairs.outputs, known & ~held
            learned = fit(replace(pairs, weights=rest * 1.0, stretch=pairs.stretch // FOLDS))
            assert learned
            guesses = (
                y[rest].mean(),
                np.polyval(np.polyfit(x[rest], y[rest], 1), x[held]),
                learned.table.decode(x[held])[0],
            )
            squares += [((y[held] - guess) ** 2).sum() / known.sum() / pairs.per_unit**2 for guess in guesses]
    none, line, table = np.sqrt(squares)
    print(f"\n{path.name}, driver {model.quantiser.throttle.columns[0]}: RMS compass residual on unseen stretches")
    print(f"  no correction {none:.2f} µT, straight line {line:.2f} µT, table {table:.2f} µT")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[3] / "shared")
    shared = parser.parse_args().shared
    suites = {name: list(cases(shared, name)) for name in SUITES}
    print(f"| | {' | '.join(SUITES)} |\n|---|{'---|' * len(SUITES)}")
    for name, choices in variants().items():
        errors = (min(mean_error_deg(suite, choice) for choice in choices) for suite in suites.values())
        print(f"| {name} | {' | '.join(f'{error:.2f}' for error in errors)} |", flush=True)
    print_uncertainty(suites)
    print_motor_residual(shared / "data" / "logs" / "ardupilot" / "copter4.5_112A.BIN")


if __name__ == "__main__":
    main()
