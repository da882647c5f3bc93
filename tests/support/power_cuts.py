"""Runs on MicroPython: boots from the flash as a power cut at each write would leave it, and prints what runs."""

import json
import os
import sys
from array import array

import vfs

from hebbfuse_firmware.store import Store
from hebbfuse_protocol.image import IMAGE_WORDS, SENSORS, blank, seal

KIB = 1024
IMAGE_BYTES = 4 * IMAGE_WORDS


class Chip:
    """Flash memory that keeps a list of its erases and writes."""

    def __init__(self, data):
        self.data, self.changes = data, []

    def change(self, at, data):
        self.changes.append((at, bytes(data)))
        self.data[at : at + len(data)] = data

    def readblocks(self, block, buffer, offset=0):
        at = block * self.BLOCK + offset
        buffer[:] = memoryview(self.data)[at : at + len(buffer)]


class Pico(Chip):
    BLOCK = 4096

    def writeblocks(self, block, buffer, offset=0):
        self.change(block * self.BLOCK + offset, buffer)

    def ioctl(self, operation, block):
        if operation == 6:
            self.change(block * self.BLOCK, b"\xff" * self.BLOCK)
        return {4: len(self.data) // self.BLOCK, 5: self.BLOCK}.get(operation, 0)

    def format(self):
        vfs.VfsLfs2.mkfs(self, progsize=256)

    def filesystem(self):
        return vfs.VfsLfs2(self, progsize=256)


class Stm32(Chip):
    """An F405 holds one sector in RAM, and erases and rewrites all of it on leaving it or at a sync."""

    BLOCK = 512
    sector = None

    def writeblocks(self, block, buffer):
        for start in range(0, len(buffer), self.BLOCK):
            at = block * self.BLOCK + start
            sector = (48 * KIB, 64 * KIB) if at >= 48 * KIB else (at - at % (16 * KIB), 16 * KIB)
            if sector != self.sector:
                self.flush()
            self.sector = sector
            self.data[at : at + self.BLOCK] = buffer[start : start + self.BLOCK]

    def flush(self):
        if self.sector:
            at, size = self.sector
            self.changes += [(at, b"\xff" * size), (at, bytes(self.data[at : at + size]))]
        self.sector = None

    def ioctl(self, operation, _argument):
        if operation == 3:
            self.flush()
        return {4: len(self.data) // self.BLOCK, 5: self.BLOCK}.get(operation, 0)

    def format(self):
        vfs.VfsFat.mkfs(self)

    def filesystem(self):
        return vfs.VfsFat(self)


def boot(chip):
    """A board formats flash that it cannot mount."""
    try:
        vfs.mount(chip.filesystem(), "/flash")
    except OSError:
        chip.format()
        vfs.mount(chip.filesystem(), "/flash")
    os.chdir("/flash")
    store = Store()
    return store, bytes(store.load())


def shut_down():
    os.chdir("/")
    vfs.umount("/flash")


def main(kind):
    bodies = [open("body" + str(number), "rb").read() for number in range(4)]  # noqa: SIM115
    names = {body[:IMAGE_BYTES]: number for number, body in enumerate(bodies)}
    names[bytes(blank(*Store().scales))] = "blank"
    passed_over = blank(*Store().scales)
    passed_over[SENSORS] = -1
    names[bytes(seal(passed_over))] = "blank"
    chip = kind(bytearray(b"\xff" * 112 * KIB))
    boot(chip)
    with open("firmware", "wb") as file:
        file.write(bytes(60 * KIB))
    shut_down()
    for action in (0, 1, 2, "rollback"):
        store, old = boot(chip)
        flash, chip.changes = bytearray(chip.data), []
        room = memoryview(array("i", range(1024)))
        assert store.save(store.previous(room) if action == "rollback" else array("i", bodies[action])) == 0
        new = bytes(store.load())
        shut_down()
        found, recovered = [], []
        for at, data in chip.changes:
            for length in (len(data) // 2, len(data)):  # a cut within the write, and one after it
                flash[at : at + length] = data[:length]
                after = kind(bytearray(flash))
                store, tables = boot(after)
                found.append(names.get(tables, "damaged"))
                if store.save(array("i", bodies[3])) or bytes(store.load()) != bodies[3][:IMAGE_BYTES]:
                    recovered.append(False)
                shut_down()
        print(json.dumps({"old": names[old], "new": names[new], "found": found, "writable": not recovered}))


main({"littlefs": Pico, "stm32": Stm32}[sys.argv[1]])
