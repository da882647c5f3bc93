"""Tables on the board's filesystem: two checksummed slots, and the blank model as the last resort.

A slot is a header and a body, which is a table image followed by a JSON label. An empty body stands for the blank
model. The sound slot of the highest generation runs, and only the other one is ever written.
"""

from array import array
from typing import Any

from hebbfuse_protocol.layout import IMAGE_WORDS, SENSORS, VERSION
from hebbfuse_protocol.record import STANDARD_ACCEL_UM_S2, STANDARD_GYRO_NRAD_S, STANDARD_MAG_PT
from hebbfuse_protocol.wire import DAMAGED, LABEL_BYTES, OK, OTHER_FORMAT, OTHER_SENSORS, STORAGE_FAILED
from hebbfuse_protocol.words import FORMAT_VERSION, checksum, fault, sensors_id, zeros

# The paths are relative, because a pyboard may boot from its SD card.
SETTINGS_FILE = "hebbfuse.json"  # {"version": SETTINGS_VERSION, and the "wiring" and "rate_hz" of `open_sensors`}
SETTINGS_VERSION = 2
SAVED_FILE = "hebbfuse.saved"
ARMED_FILE = "hebbfuse.record"  # asks for a recording at the next power-up
SLOTS = ("hebbfuse.a", "hebbfuse.b")
SLOT_VERSION = 1
SLOT_HEADER_BYTES = 16  # version, generation, body bytes, and a checksum of body and generation
IMAGE_BYTES = 4 * IMAGE_WORDS
LARGEST_BODY_WORDS = IMAGE_WORDS + LABEL_BYTES // 4


class Store:
    """The tables that suit one set of sensors.

    Args:
        description: names the chips and ranges whose raw counts the estimator gets. Leave it empty for samples that
            your program supplies in the form of another system's log. None accepts any tables.
        scales: nrad/s, µm/s² and pT in one count, for the blank model.
    """

    def __init__(
        self,
        description: str | None = "",
        scales: tuple[int, int, int] = (STANDARD_GYRO_NRAD_S, STANDARD_ACCEL_UM_S2, STANDARD_MAG_PT),
    ) -> None:
        self.description = description
        self.scales = scales
        self.image = zeros(IMAGE_WORDS)
        self.slot = 1  # the one in use; the other is spare
        self.generation = 0  # the highest of any sound slot
        self.stored_bytes = 0  # of the body in use; 0 for the blank model
        self.label = b""  # of that body
        self.skipped = OK  # why tables in a slot were passed over

    def load(self, room: memoryview | None = None) -> array:
        """Fill and give `image`: the newest tables that are sound and suit the sensors, or else the blank ones.

        `room` lends words for the largest body, which otherwise come from the heap.
        """
        memoryview(self.image)[:] = self._newest(room or memoryview(zeros(LARGEST_BODY_WORDS)))
        return self.image

    def _newest(self, room: Any) -> Any:
        self.skipped = OK
        generations = self._read(0, room)[0], self._read(1, room)[0]
        self.generation = max(generations)
        self.slot = newest = int(generations[1] >= generations[0])
        self.stored_bytes, self.label = 0, b""
        for slot in (newest, 1 - newest):
            body = self._read(slot, room)[1]
            if body is None:
                continue
            code = self.refusal(body)
            if code:
                self.skipped = code
                continue
            self.slot = slot
            if not body:
                break
            self.stored_bytes, self.label = 4 * len(body), bytes(body[IMAGE_WORDS:])
            return body[:IMAGE_WORDS]
        from hebbfuse_protocol.image import blank, seal

        gyro, accel, mag = self.scales
        image = blank(gyro, accel, mag, room[:IMAGE_WORDS])
        if self.skipped:
            print("hebbfuse: the flashed tables are damaged or for other sensors, so the blank model runs")
            image[SENSORS] = -1  # which the estimator shows as PASSED_OVER
        return seal(image)

    def refusal(self, body: array) -> int:
        """Why a body must not run here, or OK."""
        if not body:
            return OK
        if len(body) > VERSION and body[VERSION] != FORMAT_VERSION:
            return OTHER_FORMAT
        if fault(memoryview(body)[:IMAGE_WORDS]):  # type: ignore[arg-type]
            return DAMAGED
        description = self.description
        if description is not None and body[SENSORS] != (sensors_id(description) if description else 0):
            return OTHER_SENSORS
        return OK

    def save(self, body: array) -> int:
        """Write a body to the spare slot, so that `load` finds it next. Returns OK, or why not."""
        code = self.refusal(body)
        if code:
            return code
        generation = self.generation + 1
        try:
            with open(SLOTS[1 - self.slot], "wb") as file:
                file.write(array("i", (SLOT_VERSION, generation, 4 * len(body), checksum(body, generation))))
                file.write(body)
        except OSError:
            return STORAGE_FAILED
        return OK

    def previous(self, room: memoryview) -> array:
        """The spare slot's body, read into `room`, or that of the blank model."""
        return self._read(1 - self.slot, room)[1] or array("i")

    def _read(self, slot: int, room: Any) -> tuple[int, array | None]:
        """A slot's generation and body, or 0 and None."""
        header = zeros(SLOT_HEADER_BYTES // 4)
        try:
            with open(SLOTS[slot], "rb") as file:
                file.readinto(header)
                version, generation, size_bytes, crc = header
                if version == SLOT_VERSION and generation > 0 and 0 <= size_bytes <= 4 * LARGEST_BODY_WORDS:
                    body = room[: size_bytes >> 2]
                    if file.readinto(body) == size_bytes and checksum(body, generation) == crc:
                        return generation, body
                self.skipped = DAMAGED
        except OSError:
            pass
        return 0, None
