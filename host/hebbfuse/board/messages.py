"""The wire format on the host, built from the protocol's own table of fields."""

import re
from binascii import crc_hqx
from typing import Any, TypeAlias

from construct import Array, Byte, Const, ConstructError, Container, GreedyBytes, Struct, ZigZag

from hebbfuse.core.errors import HebbfuseError
from hebbfuse_protocol import wire
from hebbfuse_protocol.fields import FIELDS

Message: TypeAlias = Container

_BODIES = {
    kind: Struct(
        Const(wire.WIRE_VERSION, Byte),
        "kind" / Const(kind, Byte),
        Const(sum(fields.values()), Byte),
        *(name / (ZigZag if count == 1 else Array(count, ZigZag)) for name, count in fields.items()),
        "tail" / GreedyBytes,
    )
    for kind, fields in FIELDS.items()
}
_FLAG = bytes([wire.FLAG])
_ESCAPE = bytes([wire.ESCAPE])
_RESERVED = bytes(byte for byte in range(16) if wire.RESERVED >> byte & 1) + _FLAG + _ESCAPE
_TO_ESCAPE = re.compile(b"[" + re.escape(_RESERVED) + b"]")
_ESCAPED = re.compile(re.escape(_ESCAPE) + b"(.)", re.DOTALL)


def frame(body: bytes) -> bytes:
    """Checksum, escape and delimit a body."""
    body += crc_hqx(body, wire.CRC_START).to_bytes(2)
    return _FLAG + _TO_ESCAPE.sub(lambda match: bytes([wire.ESCAPE, match[0][0] ^ wire.FLIP]), body) + _FLAG


def encode(kind: int, tail: bytes = b"", **words: Any) -> bytes:
    """One message, ready for the port."""
    return frame(_BODIES[kind].build({"tail": tail, **words}))


class Decoder:
    """Finds the messages in a stream that may also hold noise and console text."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, data: bytes) -> list[Message]:
        """The messages that these bytes complete."""
        *pieces, partial = (self._partial + data).split(_FLAG)
        self._partial = partial[-wire.FRAME_BYTES :]
        return [message for piece in pieces if piece and (message := self._parse(piece))]

    def _parse(self, piece: bytes) -> Message | None:
        body = _ESCAPED.sub(lambda match: bytes([match[1][0] ^ wire.FLIP]), piece)
        if len(body) < wire.HEADER_BYTES + 2 or crc_hqx(body, wire.CRC_START):
            return None
        version, kind = body[:2]
        if version != wire.WIRE_VERSION and kind == wire.DONE:
            raise HebbfuseError(
                f"the board speaks protocol {version} and this hebbfuse speaks {wire.WIRE_VERSION}; "
                "run `hebbfuse install` to match them"
            )
        try:
            return _BODIES[kind].parse(body[:-2]) if kind in _BODIES else None
        except ConstructError:
            return None
