"""What each step's samples say about the knots at its ends and about the constants.

Tracks, at each knot: `angle` (a small turn of the attitude, in the earth frame), the gyro's `bias`, `velocity`,
`position` about a centre that wanders, that centre's `cruise` in the body's axes, the room's departure from the earth's
`field`, and the departure of the hard `iron` from its calibrated value. Each equation is a residual that should be
zero, with its derivatives.
"""

from dataclasses import dataclass, field

import numpy as np

from hebbfuse.calibration.trajectory.chain import SparseRows
from hebbfuse.calibration.trajectory.sensors import Rotor
from hebbfuse.calibration.trajectory.speed import Speed
from hebbfuse.calibration.trajectory.steps import Steps
from hebbfuse.calibration.trajectory.strapdown import Sums
from hebbfuse.calibration.trajectory.unknowns import SHAPES, Constants
from hebbfuse.core import rotations
from hebbfuse.core.arrays import Flags, Floats
from hebbfuse.core.frames import GRAVITY_M_S2

UP_M_S2 = np.array([0.0, 0.0, GRAVITY_M_S2])
Slope = Floats | float  # (steps, rows, columns), or a multiple of the identity: one number, or one a step
Tracks = dict[str, Floats]


@dataclass(frozen=True)
class Equation:
    """A residual (steps, rows), with its slopes against the step's first knot, its last knot and the constants."""

    residual: Floats
    first: dict[str, Slope] = field(default_factory=dict)
    last: dict[str, Slope] = field(default_factory=dict)
    constants: dict[str, Floats] = field(default_factory=dict)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("nij,nj->ni", matrices, vectors)


def _blind_to_heading(vectors: Floats) -> Floats:
    """The slope against the angle that cancels the turning of these vectors with the heading.

    Without it a claim about their size would resist a change of heading, and so seem to measure the vertical bias.
    """
    return rotations.cross_matrix(vectors) * [0.0, 0.0, 1.0]


def _matrix_slopes(owner: str, turns: Floats) -> dict[str, Floats]:
    entries = turns[..., :3].reshape(-1, 9)
    return {
        f"{owner} {part}": (entries @ shapes.reshape(-1, 9).T).reshape(len(turns), 3, -1)
        for part, shapes in SHAPES.items()
    }


def _vector_slopes(owner: str, sums: Sums, scale: Floats, constants: Constants) -> dict[str, Floats]:
    """How `scale` times the sum in the earth frame moves with the sensor's constants."""
    turns = sums.turns * scale[:, None, None, None]
    delay = -(sums.swept * scale[:, None])[..., None]
    offset = -turns[..., 3] @ constants.correction(owner)
    return _matrix_slopes(owner, turns) | {f"{owner} offset": offset, f"{owner} delay": delay}


def _walk(name: str, tracks: Tracks, kept: Floats | float = 1.0) -> Equation:
    """A track keeps this share of its value over a step."""
    return Equation(tracks[name][1:] - (kept * tracks[name][:-1].T).T, {name: -kept}, {name: 1.0})


def turning(attitude: Floats, reached: Floats, turns: Floats, tracks: Tracks) -> dict[str, Equation]:
    """The gyro leads from each knot to the next, `reached`; at rest the two are the same."""
    missed = rotations.to_rotvec(rotations.multiply(attitude[1:], rotations.conjugate(reached)))
    moved = rotations.to_rotvec(rotations.multiply(attitude[1:], rotations.conjugate(attitude[:-1])))
    return {
        "gyro": Equation(
            missed, {"angle": -1.0, "bias": turns[..., 3]}, {"angle": 1.0}, _matrix_slopes("gyro", -turns)
        ),
        "rest": Equation(moved, {"angle": -1.0}, {"angle": 1.0}),
        "bias": _walk("bias", tracks),
    }


def moving(
    attitude: Floats, force: Sums, swept_s: Floats, tracks: Tracks, constants: Constants, steps: Steps
) -> dict[str, Equation]:
    """Specific force less gravity changes the velocity, and the body stays near a centre that wanders or cruises.

    `swept_s` (steps, 3, 3) is the integral of the attitude's matrix over each step.
    """
    velocity, position, dt_s = tracks["velocity"], tracks["position"], np.where(steps.gap, 0.0, steps.dt_s)
    gained = force.earth - force.weight[:, None] * UP_M_S2
    curved = force.timed - force.earth * force.weight[:, None] / 2  # what the trapezoid rule misses
    travelled = (velocity[1:] + velocity[:-1]) * dt_s[:, None] / 2 + curved * ~steps.gap[:, None]
    turn = rotations.to_matrix(attitude[1:])
    first: dict[str, Slope] = {"position": -1.0, "velocity": -dt_s / 2}
    last: dict[str, Slope] = {"position": 1.0, "velocity": -dt_s / 2}
    if "cruise" in tracks:
        cruised = _times(swept_s, tracks["cruise"][1:] + tracks["cruise"][:-1]) / 2
        travelled -= cruised
        first |= {"cruise": swept_s / 2, "angle": -rotations.cross_matrix(cruised) / 2}
        last |= {"cruise": swept_s / 2, "angle": first["angle"]}
    wandered = np.diff(position, axis=0) - travelled
    last["angle"] = last.get("angle", 0.0) + _blind_to_heading(wandered)
    return {
        "accel": Equation(
            np.diff(velocity, axis=0) - gained,
            {"velocity": -1.0, "angle": rotations.cross_matrix(force.earth)},
            {"velocity": 1.0},
            _vector_slopes("accel", force, -np.ones(len(steps)), constants),
        ),
        "travel": Equation(wandered, first, last),
        "reach": Equation(
            position[1:] - turn @ constants["body lever"],
            last={"position": 1.0, "angle": _blind_to_heading(position[1:])},
            constants={"body lever": -turn},
        ),
    }


def cruising(tracks: Tracks, axes: Floats) -> dict[str, Equation]:
    """The centre's velocity persists in the body's axes, and lies near the first of `axes`."""
    along = tracks["cruise"] @ axes.T
    slope = np.broadcast_to(axes, (len(along) - 1, 3, 3))
    aim = -along[1:, 0, None, None] * np.eye(3)[:, 1:]
    return {
        "cruise": Equation(np.diff(along, axis=0), {"cruise": -slope}, {"cruise": slope}),
        "usual cruise": Equation(along[1:], {}, {"cruise": slope}, {"cruise aim": aim}),
    }


def sensing_field(
    mag: Sums, tracks: Tracks, constants: Constants, kept: Floats, heading_only: Flags
) -> dict[str, Equation]:
    """The compass reads the earth's field, the room's departure from it, and iron that turns with the body."""
    share = 1 / np.maximum(mag.weight, 1)
    turn = mag.turns[..., 3] * share[:, None, None]
    expected = constants.field_ut + tracks["field"][:-1]
    residual = mag.earth * share[:, None] - _times(turn, tracks["iron"][:-1]) - expected
    swing = -rotations.cross_matrix(expected)
    swing[heading_only, :, :2] = 0
    slopes = _vector_slopes("mag", mag, share, constants) | {
        "earth field": np.broadcast_to(-np.eye(3)[:, 1:], (len(turn), 3, 2))
    }
    return {
        "mag": Equation(residual, {"angle": swing, "field": -1.0, "iron": -turn}, {}, slopes),
        "field": _walk("field", tracks, kept),
        "iron": _walk("iron", tracks),
        "north": Equation(tracks["field"][:-1, :1], {"field": np.tile([1.0, 0.0, 0.0], (len(turn), 1, 1))}),
        "usual iron": Equation(tracks["iron"][:-1], {"iron": 1.0}),
    }


def starting(tracks: Tracks, up: Floats) -> dict[str, Equation]:
    """At the first knot the bias and the field are near their usual values; without a compass, so is the heading."""
    bias = tracks["bias"][:-1]
    found = {
        "first bias": Equation(bias, {"bias": 1.0}),
        "vertical bias": Equation(bias @ up[:, None], {"bias": np.broadcast_to(up, (len(bias), 1, 3))}),
    }
    if "field" in tracks:
        return found | {"first field": Equation(tracks["field"][:-1], {"field": 1.0})}
    heading = tracks["angle"][:-1, 2:]
    return found | {"first heading": Equation(heading, {"angle": np.tile([0.0, 0.0, 1.0], (len(heading), 1, 1))})}


def sideways(force: Sums, velocity: Floats) -> tuple[Floats, Floats, Floats]:
    """Each step's mean specific force and velocity in the body frame, and the matrix from earth to body."""
    share = 1 / np.maximum(force.weight, 1e-9)
    to_body = force.turns[..., 3].transpose(0, 2, 1) * share[:, None, None]
    return force.body * share[:, None], _times(to_body, velocity[1:] + velocity[:-1]) / 2, to_body


def dragging(force: Sums, tracks: Tracks, constants: Constants, rotor: Rotor) -> dict[str, Equation]:
    """Across the thrust, a multirotor's accelerometer reads drag against its velocity. `rotor` is the starting one."""
    velocity, drag = tracks["velocity"], rotor.drag_per_s + constants["rotor drag"][0]
    felt, speed, to_body = sideways(force, velocity)
    across = rotor.plane - np.outer(constants["rotor aim"], rotor.thrust)
    pushed, half = felt + drag * speed, drag * across @ to_body / 2
    slopes = {
        "rotor drag": (speed @ across.T)[..., None],
        "rotor aim": -(pushed @ rotor.thrust)[:, None, None] * np.eye(2),
        "rotor trim": np.broadcast_to(-np.eye(2), (len(felt), 2, 2)),
        "accel offset": np.broadcast_to(-across @ constants.correction("accel"), (len(felt), 2, 3)),
    }
    first: dict[str, Slope] = {"velocity": half, "angle": half @ rotations.cross_matrix(velocity[1:] + velocity[:-1])}
    return {"drag": Equation(pushed @ across.T - constants["rotor trim"], first, {"velocity": half}, slopes)}


def speeding(tracks: Tracks, constants: Constants, speed: Speed, forward: Floats) -> dict[str, Equation]:
    """A speed sensor reads the size of the cruise, which when small is taken to lie along `forward` or against it."""
    cruise = (tracks["cruise"][1:] + tracks["cruise"][:-1]) / 2
    way = rotations.normalise(cruise + np.copysign(1.0, cruise @ forward)[:, None] * forward)[:, None]
    slopes = {"speed scale": -speed.m_s[:, None, None], "speed delay": -speed.change_m_s2[:, None, None]}
    residual = _times(way, cruise) - speed.m_s[:, None] + sum(slopes[name] @ constants[name] for name in slopes)
    return {"speed": Equation(residual, {"cruise": way / 2}, {"cruise": way / 2}, slopes)}


def stack(
    equations: dict[str, Equation], variances: dict[str, Floats], tracks: Tracks, constants: Constants
) -> tuple[SparseRows, dict[str, slice]]:
    """Weigh the equations and lay them out for `Chain`. Also returns each one's rows."""
    size, steps = 3 * len(tracks), len(tracks["angle"]) - 1
    first, last = ({name: left + 3 * index for index, name in enumerate(tracks)} for left in (0, size))
    free = {name: 2 * size + columns.start for name, columns in constants.columns.items()}
    residual = 2 * size + len(constants.vector())
    weights = np.empty((steps, sum(equation.residual.shape[1] for equation in equations.values())))
    values, places, rows, top = [], [], {}, 0
    for name, equation in equations.items():
        height = equation.residual.shape[1]
        rows[name] = slice(top, top + height)
        weights[:, rows[name]] = 1 / np.sqrt(variances[name].reshape(steps, -1))
        blocks: dict[int, Slope] = {residual: equation.residual[..., None]}
        for lefts, slopes in ((first, equation.first), (last, equation.last), (free, equation.constants)):
            blocks |= {lefts[unknown]: slope for unknown, slope in slopes.items() if unknown in lefts}
        for left, slope in blocks.items():
            if np.ndim(slope) == 3:
                values.append(np.reshape(slope, (steps, -1)))
                places += [(top + i, left + j) for i in range(height) for j in range(np.shape(slope)[2])]
            else:
                values.append(np.full((height, steps), slope).T)
                places += [(top + i, left + i) for i in range(height)]
        top += height
    stacked = np.concatenate(values, axis=1, out=np.empty((steps, len(places))))
    return SparseRows.of(stacked, weights, *np.transpose(places)), rows
