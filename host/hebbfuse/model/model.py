"""What was learned of one vehicle."""

from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, NoReturn

from hebbfuse.core.arrays import Words
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.frames import FRAMES
from hebbfuse.io.files import PathLike
from hebbfuse.model.description import describe
from hebbfuse.model.file import REMEDY, read_model, write_model
from hebbfuse.model.image import blank_image, with_gains
from hebbfuse.model.quantiser import Quantiser
from hebbfuse.model.verdict import Verdict
from hebbfuse_protocol import layout

if TYPE_CHECKING:
    from hebbfuse.calibration import Calibration

BOARD_FRAMES = ("ned", "enu")


class _Learned(dict[str, Any]):
    """A file's `learned`, which is only a calibration if the model was put together in Python."""

    def __missing__(self, key: str) -> NoReturn:
        raise HebbfuseError(f"this model holds no learned {key}; {REMEDY}")


@dataclass(frozen=True, eq=False)
class Model:
    """What was learned of one vehicle.

    Attributes:
        image: the tables that the board runs.
        quantiser: how a log's values become the kernel's records.
        sensors: the chips and ranges that gave the learning log, or "" for another system's log.
        findings: what learning found, in plain words.
        learned: the calibration, network and relations behind the image, in JSON types.
    """

    image: Words
    quantiser: Quantiser = field(default_factory=Quantiser)
    sensors: str = ""
    findings: tuple[str, ...] = ()
    learned: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def blank(cls) -> "Model":
        """Plain geometry, for aligned sensors whose values are rad/s, m/s² and µT."""
        return cls(blank_image())

    @property
    def frame(self) -> str:
        """The earth frame that outputs use unless told otherwise."""
        return FRAMES[self.image[layout.FRAME]]

    @property
    def frame_chosen(self) -> bool:
        """Whether the user chose that frame, and did not leave it to how the board lay."""
        return bool(self.learned.get("frame_chosen"))

    def in_frame(self, frame: str) -> "Model":
        """The same model with "ned" or "enu" as its frame."""
        if frame not in BOARD_FRAMES:
            raise HebbfuseError(f'a model\'s frame is "ned" or "enu", not {frame!r}')
        return replace(self, image=with_gains(self.image, {layout.FRAME: FRAMES.index(frame)}))

    @property
    def verdict(self) -> Verdict | None:
        """How good the model is, and what is wrong. None for a blank model, and for one converted from format 1."""
        diagnosis = self.learned.get("diagnosis")
        return Verdict.from_dict(diagnosis["verdict"]) if diagnosis else None

    @property
    def up_axis(self) -> str:
        """The gyro axis that pointed most nearly up in the learning log, such as "-z"."""
        return str(self.learned.get("up_axis", "z"))

    @property
    def calibration(self) -> "Calibration":
        """The constants that were learned, in floating point."""
        from hebbfuse.calibration import Calibration

        if "calibration" not in self.learned:
            raise HebbfuseError("a blank model has no calibration; make a model with `hebbfuse learn LOG -o MODEL`")
        return Calibration.from_dict(self.learned["calibration"])

    @property
    def noise(self) -> tuple[float, float]:
        """The standard deviations of one gyro and one accelerometer reading, in rad/s and m/s²; 0 if not learned."""
        stored = self.learned.get("calibration")
        return (stored["gyro"]["noise"], stored["accel"]["noise"]) if stored else (0.0, 0.0)

    def describe(self) -> list[str]:
        """The verdict, the findings, the inferred links and the relations, in lines for a person."""
        return describe(self)

    def save(self, path: PathLike) -> None:
        """Write the model; equal models give equal bytes."""
        about = {"quantiser": asdict(self.quantiser), "sensors": self.sensors, "findings": self.findings}
        write_model(path, self.image, about | {"learned": self.learned})

    @classmethod
    def load(cls, path: PathLike) -> "Model":
        """Read a model of this or any earlier format, or say what is wrong with the file."""
        image, about = read_model(path)
        quantiser = Quantiser.from_dict(about["quantiser"])
        return cls(image, quantiser, about["sensors"], tuple(about["findings"]), _Learned(about["learned"]))
