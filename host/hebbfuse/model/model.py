"""A learned model and its file."""

import hashlib
import json
import struct
import zlib
from array import array
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hebbfuse.core.arrays import Words
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.frames import FRAMES
from hebbfuse.io.files import PathLike, atomic_path
from hebbfuse.model.image import blank_image
from hebbfuse.model.quantiser import Quantiser
from hebbfuse_protocol import image as layout

if TYPE_CHECKING:
    from hebbfuse.calibration import Calibration

MAGIC = b"hebbfuse"
FORMAT_VERSION = 1
HEADER = struct.Struct("<8sII32s")  # magic, version, image bytes, SHA-256 of all that follows
LARGEST_BYTES = 64 << 20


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

    def describe(self) -> list[str]:
        """The findings, the inferred links and the relations, in lines for a person."""
        network = self.learned.get("network", {"links": [], "step_s": 0})
        links = [
            f"  {link['a']} - {link['b']}"
            + f", {1000 * network['step_s'] * link['lag']:.0f} ms later" * bool(link["lag"])
            for link in network["links"]
        ]
        relations = [
            f"  {one['output']} from {one['input']}: {relation_verdict(one)}"
            for one in self.learned.get("relations", [])
        ]
        return [
            f"model format {FORMAT_VERSION}, {self.image.nbytes} bytes of tables, {self.frame.upper()} frame",
            f"sensors: {self.sensors or 'as logged by another system'}",
            "findings:",
            *(f"  {finding}" for finding in self.findings or ["none"]),
            "links:",
            *(links or ["  none"]),
            "relations:",
            *(relations or ["  none"]),
        ]

    def save(self, path: PathLike) -> None:
        """Write the model; equal models give equal bytes."""
        image = self.image.astype("<i4").tobytes()
        about = {"quantiser": asdict(self.quantiser), "sensors": self.sensors, "findings": self.findings}
        body = image + zlib.compress(json.dumps(about | {"learned": self.learned}).encode())
        with atomic_path(path) as scratch:
            scratch.write_bytes(HEADER.pack(MAGIC, FORMAT_VERSION, len(image), hashlib.sha256(body).digest()) + body)

    @classmethod
    def load(cls, path: PathLike) -> "Model":
        """Read a model, or say what is wrong with the file."""
        remedy = "make one with `hebbfuse learn LOG -o MODEL`"
        if not Path(path).is_file():
            raise HebbfuseError(f"there is no model file {path}; {remedy}")
        with open(path, "rb") as file:
            data = file.read(LARGEST_BYTES)
        if not data.startswith(MAGIC):
            raise HebbfuseError(f"{path} is not a hebbfuse model; {remedy}")
        damaged = HebbfuseError(f"the model {path} is cut short or damaged; copy it again, or {remedy}")
        if len(data) < HEADER.size:
            raise damaged
        _, version, image_bytes, digest = HEADER.unpack_from(data)
        if version != FORMAT_VERSION:
            raise HebbfuseError(
                f"{path} has model format {version} and this hebbfuse reads {FORMAT_VERSION}; upgrade hebbfuse"
            )
        body = data[HEADER.size :]
        if hashlib.sha256(body).digest() != digest or image_bytes != 4 * layout.IMAGE_WORDS:
            raise damaged
        image = np.frombuffer(body[:image_bytes], "<i4").astype(np.int32)
        if layout.fault(array("i", image.tobytes())):
            raise damaged
        about = json.loads(zlib.decompressobj().decompress(body[image_bytes:], LARGEST_BYTES))
        quantiser = Quantiser.from_dict(about["quantiser"])
        return cls(image, quantiser, about["sensors"], tuple(about["findings"]), about["learned"])


def relation_verdict(stored: dict[str, Any]) -> str:
    """Whether one of `learned["relations"]` is in the tables, and how it did on stretches not learned from."""
    gain = f"removes {stored['held_out']:.0%} of the squared error" if stored["held_out"] >= 0.005 else "gains nothing"
    return f"{stored['use']}; {gain} on unseen stretches"


def is_model(path: PathLike) -> bool:
    """Whether a file starts as a model does."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC
