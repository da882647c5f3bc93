"""Taking new tables from the host."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hebbfuse_firmware import unload
from hebbfuse_firmware.framing import copy
from hebbfuse_firmware.store import LARGEST_BODY_WORDS
from hebbfuse_protocol import wire
from hebbfuse_protocol.words import checksum

if TYPE_CHECKING:
    from hebbfuse_firmware.link import Link


def write(link: Link, total_bytes: int, offset: int) -> int:
    """Uploads wait in RAM, so that flash is at risk only during the commit, which checks that all is there."""
    port = link.port
    end = offset + port.end - port.tail
    if total_bytes & 3 or not 0 <= offset < end <= total_bytes <= 4 * LARGEST_BODY_WORDS:
        return wire.BAD_REQUEST
    link.staged_bytes, link.store.tester = total_bytes, None
    copy(link.store.room, offset, port.inbox, port.tail, port.end)
    return wire.OK


def activate(link: Link, kind: int, generation: int, crc: int) -> int:
    """Commit the upload, or roll back."""
    store = link.store
    if generation != store.generation + 1:  # a repeat finds its work done
        return wire.OK if generation == store.generation else wire.BAD_REQUEST
    body, link.staged_bytes = store.room[: link.staged_bytes >> 2], 0
    if kind == wire.ROLLBACK:
        body = store.previous()
    elif not body or checksum(body, generation) != crc:
        return wire.DAMAGED
    code = store.save(body)
    if code:
        return code
    link.estimator.restart(store.load())  # what runs is what flash really holds
    unload("hebbfuse_protocol", "image")  # which the blank model takes
    link.describe(link.fault)
    return wire.OK if store.generation == generation else wire.STORAGE_FAILED
