"""A board's slots, settings and saved alignment, as an install carries them forward."""

import json
import struct
from array import array
from binascii import crc32
from dataclasses import dataclass, field
from typing import Any

from hebbfuse.board.info import parse_label
from hebbfuse.board.uart import Uart, is_usable
from hebbfuse.board.wiring import Wiring, describe
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.model.migration import Damaged, TooNew, current_settings, current_tables, split_image
from hebbfuse_firmware.saving import SAVED_VERSION, SAVED_WORDS, is_whole
from hebbfuse_firmware.store import IMAGE_BYTES, SAVED_FILE, SETTINGS_FILE, SETTINGS_VERSION, SLOT_VERSION, SLOTS
from hebbfuse_protocol.wire import COUNT_MASK, LABEL_BYTES

SLOWEST_RATE_HZ, DEFAULT_RATE_HZ, FASTEST_RATE_HZ = 100, 200, 2000
STORED_FILES = (*SLOTS, SETTINGS_FILE, SAVED_FILE)
SLOT_HEADER = struct.Struct("<4i")  # version, generation, body bytes, checksum
LAST_PLAUSIBLE_VERSION = 255  # a file's checksum leaves out its version, and a larger one is taken for damage


@dataclass
class Stored:
    """What a board holds.

    Attributes:
        sound: each usable file, in today's format.
        damaged: what is wrong with each of the others.
    """

    sound: dict[str, bytes] = field(default_factory=dict)
    damaged: dict[str, str] = field(default_factory=dict)

    @property
    def wiring(self) -> Wiring | None:
        return json.loads(self.sound[SETTINGS_FILE])["wiring"] if SETTINGS_FILE in self.sound else None

    @property
    def rate_hz(self) -> float:
        return json.loads(self.sound[SETTINGS_FILE])["rate_hz"] if SETTINGS_FILE in self.sound else DEFAULT_RATE_HZ

    @property
    def uart(self) -> Uart | None:
        return json.loads(self.sound[SETTINGS_FILE]).get("uart") if SETTINGS_FILE in self.sound else None

    @property
    def newest_image(self) -> array | None:
        """The tables of the highest generation; None for the blank model."""
        _, body = max((_open_slot(self.sound[name]) for name in SLOTS if name in self.sound), default=(0, b""))
        return array("i", body[:IMAGE_BYTES]) if body else None


def carry_forward(files: dict[str, bytes]) -> Stored:
    """Convert those of STORED_FILES that a board has. A format newer than this code is refused."""
    stored = Stored()
    for name, data in files.items():
        try:
            if name in SLOTS:
                stored.sound[name] = _slot(name, data)
            else:
                stored.sound[name] = _settings(data) if name == SETTINGS_FILE else _saved(data)
        except Damaged as error:
            stored.damaged[name] = str(error)
        except TooNew as error:
            raise HebbfuseError(
                f"the board's {name} has {error}. Upgrade hebbfuse, or move that file off the board with mpremote. "
                "Nothing was changed"
            ) from error
    return stored


def settings_file(pins: Wiring, rate_hz: float = DEFAULT_RATE_HZ, uart: Uart | None = None) -> dict[str, bytes]:
    """The file that tells the firmware where its sensors are, how fast to run them, and what its UART does."""
    settings = {"version": SETTINGS_VERSION, "wiring": pins, "rate_hz": rate_hz} | ({"uart": uart} if uart else {})
    return {SETTINGS_FILE: json.dumps(settings).encode()}


def slot_file(generation: int, body: bytes) -> bytes:
    """A slot as the firmware's store writes it."""
    return SLOT_HEADER.pack(SLOT_VERSION, generation, len(body), crc32(body, generation) & COUNT_MASK) + body


def _open_slot(data: bytes) -> tuple[int, bytes]:
    if len(data) < SLOT_HEADER.size:
        raise Damaged("it is cut short")
    version, generation, body_bytes, _ = SLOT_HEADER.unpack_from(data)
    if SLOT_VERSION < version <= LAST_PLAUSIBLE_VERSION:
        raise TooNew(version, SLOT_VERSION)
    body = data[SLOT_HEADER.size :][:body_bytes]
    if generation <= 0 or not data.startswith(slot_file(generation, body)):
        raise Damaged("it is cut short or changed")
    return generation, body


def _slot(name: str, data: bytes) -> bytes:
    """The generation stays, so the same slot runs and a rollback finds the other."""
    generation, body = _open_slot(data)
    if not body:
        return data
    old_image, text = split_image(body)
    image, label = current_tables(old_image, parse_label(text))
    if label != parse_label(text):
        text = json.dumps(label, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
    if len(text) > LABEL_BYTES:
        raise HebbfuseError(
            f"the label in the board's {name} is too long for today's format. Move that file off the board with "
            "mpremote, install, and flash its model under a shorter name. Nothing was changed"
        )
    return slot_file(generation, image.astype("<i4").tobytes() + text)


def _settings(data: bytes) -> bytes:
    try:
        settings = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Damaged("it is not JSON") from error
    settings = current_settings(settings)
    if not _is_wiring(settings.get("wiring")):
        raise Damaged("it names no usable pins")
    if not is_rate(settings.get("rate_hz")):
        raise Damaged("it names no usable rate")
    if "uart" in settings and not is_usable(settings["uart"]):
        raise Damaged("it names no usable UART")
    return settings_file(settings["wiring"], settings["rate_hz"], settings.get("uart"))[SETTINGS_FILE]


def _saved(data: bytes) -> bytes:
    version = int.from_bytes(data[:4], "little")
    if SAVED_VERSION < version <= LAST_PLAUSIBLE_VERSION:
        raise TooNew(version, SAVED_VERSION)
    if len(data) < 4 * SAVED_WORDS or not is_whole(array("i", data[: 4 * SAVED_WORDS])):
        raise Damaged("it is cut short or changed")
    return data


def is_rate(rate_hz: Any) -> bool:
    """Whether the firmware may be asked for this rate."""
    return type(rate_hz) in (int, float) and SLOWEST_RATE_HZ <= rate_hz <= FASTEST_RATE_HZ


def _is_wiring(pins: Any) -> bool:
    if not isinstance(pins, dict) or pins.keys() - {"i2c", "spi", "adc"}:
        return False
    buses = [[value] if bus == "adc" else value for bus, value in pins.items()]
    if not all(isinstance(bus, list) and all(type(pin) in (int, str) for pin in bus) for bus in buses):
        return False
    try:
        return bool(describe(pins))
    except (ValueError, IndexError):  # a bus has too few pins or too many
        return False
