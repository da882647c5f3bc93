"""What a map is made from. All times are on one clock, and poses are as `poses` defines them."""

from dataclasses import dataclass, replace

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.slam import poses

OVERHANG_S = 1.0  # one recording may start or end this much beyond another that must cover it
LARGEST = 1e12  # beyond any time in seconds or position in metres


@dataclass(frozen=True)
class Odometry:
    """Dead reckoning.

    Attributes:
        t_s: (n,) rising times.
        poses: (n, 3) x and y in metres, and yaw in radians, not wrapped.
        metric: False when the metres are only nominal, as from one camera.
    """

    t_s: Floats
    poses: Floats
    metric: bool = True

    def __post_init__(self) -> None:
        check_times("the odometry", self.t_s)
        _check_values("the odometry's poses", self.poses, (len(self.t_s), 3))

    @classmethod
    def from_velocities(cls, t_s: Floats, velocities: Floats) -> "Odometry":
        """Integrate rows of forward speed and leftward speed in m/s, and yaw rate in rad/s."""
        check_times("the odometry", t_s)
        _check_values("the odometry's velocities", velocities, (len(t_s), 3))
        steps = (velocities[:-1] + velocities[1:]) / 2 * np.diff(t_s)[:, None]
        chords = poses.position(steps) * np.exp(0.5j * steps[:, 2])
        return cls(t_s, poses.integrate(poses.join(chords, steps[:, 2])))

    def at(self, t_s: Floats) -> Floats:
        """The poses at other times."""
        return poses.interpolate(t_s, self.t_s, self.poses)

    def steered(self, heading: "Heading") -> "Odometry":
        """The same steps, taken in the directions that `heading` gives."""
        check_cover("the heading", heading.t_s, "the run", self.t_s)
        yaw_rad = np.interp(self.t_s, heading.t_s, np.unwrap(heading.yaw_rad))
        steps = poses.between(self.poses[:-1], self.poses[1:])
        chords = poses.position(steps) * np.exp(0.5j * (np.diff(yaw_rad) - steps[:, 2]))
        return replace(self, poses=poses.integrate(poses.join(chords, np.diff(yaw_rad)), yaw_rad[0]))


@dataclass(frozen=True)
class Matches:
    """Claims, often wrong, that the place at one time is the place at an earlier time. Every array is (n,).

    Attributes:
        similarity: higher is better; only the order counts.
        turn_rad: the yaw now less the yaw then. Without it, the two face the same way or opposite ways.
    """

    now_s: Floats
    earlier_s: Floats
    similarity: Floats
    turn_rad: Floats | None = None

    def __post_init__(self) -> None:
        for name, values in vars(self).items():
            if values is not None:
                _check_values(f"the matches' {name}", values, (np.size(self.now_s),))

    def until(self, t_s: float) -> "Matches":
        """Those made by then."""
        made = self.now_s <= t_s
        turn_rad = None if self.turn_rad is None else self.turn_rad[made]
        return Matches(self.now_s[made], self.earlier_s[made], self.similarity[made], turn_rad)


@dataclass(frozen=True)
class Heading:
    """Yaw from an attitude estimator, counter-clockwise from the map's x axis, at rising times."""

    t_s: Floats
    yaw_rad: Floats

    def __post_init__(self) -> None:
        check_times("the heading", self.t_s)
        _check_values("the heading's yaw", self.yaw_rad, (len(self.t_s),))


def check_times(name: str, t_s: Floats) -> None:
    """Refuse times that are too few or do not rise."""
    _check_values(f"the times of {name}", t_s, (np.size(t_s),))
    if len(t_s) < 2:
        raise HebbfuseError(f"{name} needs at least two rows")
    if len(back := np.flatnonzero(np.diff(t_s) <= 0)):
        raise HebbfuseError(
            f"the time in {name} goes from {t_s[back[0]]:.3f} s to {t_s[back[0] + 1]:.3f} s; "
            "it must rise, so sort the rows and keep one run in a file"
        )


def check_cover(name: str, t_s: Floats, other: str, other_t_s: Floats) -> None:
    """Refuse a recording that does not span the times of another."""
    if len(other_t_s) and (other_t_s.min() < t_s[0] - OVERHANG_S or other_t_s.max() > t_s[-1] + OVERHANG_S):
        raise HebbfuseError(
            f"the times do not match: {name} runs from {t_s[0]:.1f} to {t_s[-1]:.1f} s, and {other} from "
            f"{other_t_s.min():.1f} to {other_t_s.max():.1f} s. Give files of one run, in seconds on one clock "
            "(--start or --times sets a video's)"
        )


def _check_values(name: str, values: Floats, shape: tuple[int, ...]) -> None:
    if not isinstance(values, np.ndarray) or values.shape != shape:
        raise HebbfuseError(f"{name} must be an array of shape {shape}")
    if not (abs(values) < LARGEST).all():
        raise HebbfuseError(f"{name} must be numbers below {LARGEST:g}; use seconds, metres and radians")
