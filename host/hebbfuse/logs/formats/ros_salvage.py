"""The messages of a bag whose recording was cut off. rosbags needs the index, which is written last."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO

from hebbfuse.core.errors import require

ROS1_MAGIC = b"#ROSBAG V2.0\n"
MCAP_MAGIC = b"\x89MCAP0\r\n"
_MAX_RECORD_BYTES = 500_000_000
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = 2, 5, 7
_MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK = 3, 4, 5, 6


@dataclass(frozen=True)
class TopicHeader:
    """A topic. `definition` is the text of its message type, or empty."""

    topic: str
    msgtype: str
    definition: str
    is_ros1: bool


Message = tuple[TopicHeader, int, bytes]  # with its time of arrival in nanoseconds


def salvage(path: Path) -> Iterator[Message]:
    """Each message in file order. Raises at the first record that is not whole."""
    with path.open("rb") as file:
        if file.read(len(MCAP_MAGIC)) == MCAP_MAGIC:
            yield from _mcap(file, {}, {})
        else:
            file.seek(len(ROS1_MAGIC))
            yield from _ros1(file, {})


def _sized(file: IO[bytes], length: str = "<I") -> bytes:
    """A field that follows its own length."""
    (size,) = struct.unpack(length, file.read(struct.calcsize(length)))
    if size > _MAX_RECORD_BYTES or len(content := file.read(size)) < size:
        raise EOFError("a record is cut short")
    return content


def _has_more(file: IO[bytes]) -> bool:
    return bool(file.read(1)) and file.seek(-1, 1) >= 0


def _type_name(name: str) -> str:
    return name if "/msg/" in name else name.replace("/", "/msg/")


def _ros1(file: IO[bytes], channels: dict[int, TopicHeader]) -> Iterator[Message]:
    library = require("rosbags.rosbag1.reader", "ros")
    while _has_more(file):
        header = library.Header.read(file)
        kind = header.get_uint8("op")
        if kind == _ROS1_CONNECTION:
            about = library.Header.read(file)
            name, definition = about.get_string("type"), about.get_string("message_definition")
            channels[header.get_uint32("conn")] = TopicHeader(
                header.get_string("topic"), _type_name(name), definition, True
            )
        elif kind == _ROS1_MESSAGE:
            yield channels[header.get_uint32("conn")], header.get_time("time"), _sized(file)
        elif kind == _ROS1_CHUNK and header.get_string("compression") == "none":
            file.read(4)  # its records follow in place
        elif kind == _ROS1_CHUNK:
            yield from _ros1(BytesIO(library.decompressors[header.get_string("compression")](_sized(file))), channels)
        else:
            _sized(file)


def _mcap(file: IO[bytes], schemas: dict[int, tuple[str, str]], channels: dict[int, TopicHeader]) -> Iterator[Message]:
    library = require("rosbags.rosbag2.storage_mcap", "ros")
    while (kind := file.read(1)) and kind != MCAP_MAGIC[:1]:
        if kind[0] == _MCAP_CHUNK:
            _, _, _, size, checksum = struct.unpack("<QQQQI", file.read(36))
            if compression := _sized(file).decode():
                records = library.decompress(_sized(file, "<Q"), compression, min(size, _MAX_RECORD_BYTES), checksum)
                yield from _mcap(BytesIO(records), schemas, channels)
            else:
                file.read(8)  # its records follow in place
            continue
        record = BytesIO(_sized(file, "<Q"))
        if kind[0] == _MCAP_SCHEMA:
            (number,) = struct.unpack("<H", record.read(2))
            name, encoding, text = (_sized(record).decode(errors="replace") for _ in range(3))
            schemas[number] = _type_name(name), text if encoding.endswith("msg") else ""
        elif kind[0] == _MCAP_CHANNEL:
            number, schema = struct.unpack("<HH", record.read(4))
            topic, encoding = _sized(record).decode(), _sized(record).decode()
            channels[number] = TopicHeader(topic, *schemas.get(schema, ("", "")), is_ros1=encoding == "ros1")
        elif kind[0] == _MCAP_MESSAGE:
            number, _, arrived_ns, _ = struct.unpack("<HIqq", record.read(22))
            yield channels[number], arrived_ns, record.read()
