"""The model file: a header, a table image and compressed JSON. docs/model-format.md describes it."""

import hashlib
import json
import struct
import zlib
from pathlib import Path

from hebbfuse.core.arrays import Words
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.frames import FRAMES
from hebbfuse.io.files import PathLike, atomic_path
from hebbfuse.io.model_mark import MAGIC, starts_as_model
from hebbfuse.model.migration import Damaged, Json, TooNew, current_tables, split_image
from hebbfuse.model.schema import check_about
from hebbfuse_protocol.image import FORMAT_VERSION, FRAME, VERSION

HEADER = struct.Struct("<8sII32s")  # magic, version, image bytes, SHA-256 of all that follows
LARGEST_BYTES = 64 << 20
REMEDY = "make one with `hebbfuse learn LOG -o MODEL`"


def is_model(path: PathLike) -> bool:
    """Whether a file starts as a model does."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return starts_as_model(file.read(HEADER.size))


def write_model(path: PathLike, image: Words, about: Json) -> None:
    """Write an image and its JSON; equal contents give equal bytes."""
    body = image.astype("<i4").tobytes() + zlib.compress(json.dumps(about).encode())
    header = HEADER.pack(MAGIC, image[VERSION], 4 * len(image), hashlib.sha256(body).digest())
    try:
        with atomic_path(path) as scratch:
            scratch.write_bytes(header + body)
    except OSError as error:
        raise HebbfuseError(f"cannot write the model {path}: {error.strerror or error}") from error


def read_model(path: PathLike) -> tuple[Words, Json]:
    """A file's image and JSON in today's format, or an error that says what is wrong with it."""
    if not Path(path).is_file():
        raise HebbfuseError(f"there is no model file {path}; {REMEDY}")
    with open(path, "rb") as file:
        data = file.read(LARGEST_BYTES)
    if not starts_as_model(data):
        raise HebbfuseError(f"{path} is not a hebbfuse model; {REMEDY}")
    try:
        image, about = current_tables(*_unpack(data))
        check_about(about)
        if not 0 <= image[FRAME] < len(FRAMES):
            raise Damaged("its tables name no earth frame")
    except TooNew as error:
        raise HebbfuseError(f"{path} has model {error}; upgrade hebbfuse") from error
    except Damaged as error:
        raise HebbfuseError(f"the model {path} is damaged ({error}); copy it again, or {REMEDY}") from error
    return image, about


def _unpack(data: bytes) -> tuple[Words, Json]:
    if len(data) < HEADER.size:
        raise Damaged("it is cut short")
    _, version, image_bytes, digest = HEADER.unpack_from(data)
    if version > FORMAT_VERSION:  # before anything else, since a later header may differ
        raise TooNew(version, FORMAT_VERSION)
    body = data[HEADER.size :]
    if hashlib.sha256(body).digest() != digest:
        raise Damaged("it is cut short or changed")
    image, compressed = split_image(body)
    if (version, image_bytes) != (image[VERSION], image.nbytes):
        raise Damaged("its header does not match its tables")
    stream = zlib.decompressobj()
    try:
        about = json.loads(stream.decompress(compressed, LARGEST_BYTES))
    except (zlib.error, ValueError, RecursionError) as error:
        raise Damaged("its JSON cannot be read") from error
    if not stream.eof or not isinstance(about, dict):
        raise Damaged("its JSON is not one whole object")
    return image, about
