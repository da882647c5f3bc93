"""What each table and the Causal Update Filter are worth: python tools/bench/ablation.py [SUITE ...] [--shared DIR]

Each figure is a suite's mean error in degrees, by its first measure. A baseline's free choices are made with the truth,
suite by suite, so that it is as good as it can be; the learned model gets no such help.
"""

import argparse
import json
import runpy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hebbfuse import SI, from_arrays, learn, read_log, replay
from hebbfuse.core.arrays import Floats, Words
from hebbfuse.core.log import Log
from hebbfuse.learning import corrections
from hebbfuse.learning.cycles import SmoothedFlight
from hebbfuse.learning.fitting import FOLDS, fit
from hebbfuse.learning.velocity import learn_velocity
from hebbfuse.model.image import blank_image, calibrated_image, read_table, with_gains, with_tables
from hebbfuse_protocol import layout

VELOCITY = range(layout.VELOCITY, layout.VELOCITY + 3)
CORRECTIONS = {
    "roll, pitch": [layout.ROLL, layout.PITCH],
    "heading": [layout.HEADING],
    "compass offset": range(layout.COMPASS_OFFSET, layout.COMPASS_OFFSET + 3),
    "thermal": [first + axis for first in (layout.GYRO_THERMAL, layout.ACCEL_THERMAL) for axis in range(3)],
    "gyro curve": range(layout.GYRO_CURVE, layout.GYRO_CURVE + 3),
}
TRUSTS = {
    "near trust": [layout.NEAR_TRUST],
    "gyro trust": [layout.GYRO_TRUST],
    "compass trust": [layout.MAG_TRUST],
    "field trust": [layout.FIELD_TRUST],
}
NO_VELOCITY: dict[int, float] = {layout.HAS_VELOCITY: 0}
ONLY_NEAR: dict[int, float] = {layout.NEAR_FALL: 0, layout.NEAR_RISE: layout.ONE, layout.NEAR_GATE: 1 << 15}
ONLY_TRAVEL: dict[int, float] = {layout.NEAR_FALL: layout.ONE, layout.NEAR_RISE: 0, layout.NEAR_GATE: 1}


class Vehicle:
    """A model, and the log that it was learned from."""

    def __init__(self, log: Log, hemisphere: str | None = None) -> None:
        self.log, self.model = log, learn(log, hemisphere)

    def flights(self) -> list[SmoothedFlight]:
        model = self.model
        return [SmoothedFlight.of(self.log, model.calibration, model.image, model.quantiser.records(self.log))]


class Case(NamedTuple):
    vehicle: Vehicle
    log: Log
    error_deg: Callable[[Floats], float]


Variant = Callable[[Vehicle], Words]


def suites(shared: Path) -> dict[str, Any]:
    listed = json.loads((shared / "data" / "scored" / "suites.json").read_text(encoding="utf-8"))
    return {name: suite for name, suite in listed.items() if not suite.get("scramble")}


def cases(shared: Path, name: str) -> Iterator[Case]:
    score, suite = runpy.run_path(str(shared / "score.py")), suites(shared)[name]

    def as_log(table: Any) -> Log:
        columns = {
            name: column.to_numpy() for name, column in score["sensors_only"](table, suite.get("given", [])).items()
        }
        gyro, accel, mag = (
            np.column_stack([columns.pop(name) for name in names]) if names[0] in columns else None
            for names in (score["GYRO"], score["ACCEL"], score["MAG"])
        )
        assert gyro is not None and accel is not None
        return from_arrays(gyro, accel, mag, t_s=columns.pop("t"), extras=columns, units=SI)

    for folder in sorted((shared / "data" / "scored" / suite.get("folder", name)).glob(suite.get("vehicles", "*"))):
        (learning,) = folder.glob("learn_*")
        vehicle = Vehicle(as_log(score["load"](learning)), suite.get("hemisphere"))
        for table in map(score["load"], sorted(set(folder.iterdir()) - {learning})):
            yield Case(vehicle, as_log(table), partial(score["rmse_deg"], log=table, metric=suite["metric"]))


def simplified(sockets: Any, degree: int, factor: float = 1.0, anchored: bool = False) -> Variant:
    """Tables replaced by their best polynomial where the log had samples; if anchored, it is right at input 0."""

    def variant(vehicle: Vehicle) -> Words:
        model = vehicle.model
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


@cache
def least_squares_velocity(vehicle: Vehicle) -> Words:
    """Each velocity table's mean replaced by the least-squares line through the samples that it is learned from."""
    image, rotor = vehicle.model.image, vehicle.model.calibration.rotor
    if not (
        image[layout.HAS_VELOCITY] and (found := learn_velocity(vehicle.flights(), rotor.thrust if rotor else None))
    ):
        return image
    tables = {}
    for one in found.relations:
        known = np.isfinite(one.pairs.inputs + one.pairs.outputs)
        line = np.polynomial.Polynomial.fit(one.pairs.inputs[known], one.pairs.outputs[known], 1)
        tables[one.pairs.socket] = replace(one.table, mean=line(one.table.inputs))
    return with_tables(with_gains(image, found.words), tables)


def all_blank(vehicle: Vehicle) -> Words:
    blank = {socket: read_table(blank_image(), socket) for socket in range(layout.SOCKETS)}
    return with_tables(gains(NO_VELOCITY)(vehicle), blank)


def gains(changes: dict[int, float]) -> Variant:
    return lambda vehicle: with_gains(vehicle.model.image, changes)


def variants() -> dict[str, list[Variant]]:
    gates = [layout.DISTANCE_UNIT * distance for distance in (3, 5, 9, 16)]
    rows: dict[str, list[Variant]] = {
        "the learned model": [gains({})],
        "blank model": [lambda one: calibrated_image(one.model.calibration, one.model.quantiser, nominal=True)],
        "all tables blank": [all_blank],
        "velocity: line": [least_squares_velocity, simplified(VELOCITY, 1)],
        "velocity blank": [gains(NO_VELOCITY)],
        "velocity blank, only stays near": [gains(NO_VELOCITY | ONLY_NEAR)],
        "velocity blank, only travels": [gains(NO_VELOCITY | ONLY_TRAVEL)],
        "one hypothesis: dissent is dropped": [
            gains({layout.CONSENT: gate, layout.FIELD_BLAME: 0, layout.IRON_BLAME: 0}) for gate in gates
        ],
        "one hypothesis: dissent replaces it": [gains({layout.CONSENT: gate, layout.MEMORY: 0}) for gate in gates],
        "one hypothesis: every reading is fused": [gains({layout.CONSENT: 1 << 29})],
    }
    for degree, shape in enumerate(("constant", "line")):
        for name, sockets in CORRECTIONS.items():
            rows[f"{name}: {shape}"] = [simplified(sockets, degree, anchored=anchored) for anchored in (False, True)]
        for name, sockets in TRUSTS.items():
            rows[f"{name}: {shape}"] = [simplified(sockets, degree, factor) for factor in (0.5, 1, 2)]
    return rows


def least_error_deg(suite: list[Case], choices: list[Variant]) -> float:
    def error_deg(case: Case, variant: Variant) -> float:
        model = replace(case.vehicle.model, image=variant(case.vehicle))
        return case.error_deg(replay(model, case.log, "enu").quaternion)

    return min(float(np.mean([error_deg(case, choice) for case in suite])) for choice in choices)


def print_motor_residual(path: Path) -> None:
    vehicle = Vehicle(read_log(path))
    model, flights = vehicle.model, vehicle.flights()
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
    parser.add_argument("suites", nargs="*", metavar="SUITE")
    args = parser.parse_args()
    shared, loaded = args.shared, {name: list(cases(args.shared, name)) for name in args.suites or suites(args.shared)}
    print(f"| | {' | '.join(loaded)} |\n|---|{'---|' * len(loaded)}")
    for name, choices in variants().items():
        errors = (least_error_deg(suite, choices) for suite in loaded.values())
        print(f"| {name} | {' | '.join(f'{error:.2f}' for error in errors)} |", flush=True)
    print_motor_residual(shared / "data" / "logs" / "ardupilot" / "copter4.5_112A.BIN")


if __name__ == "__main__":
    main()
