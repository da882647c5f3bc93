"""Replacing the files on a board: first a plan, which changes nothing, and then the changes."""

from collections.abc import Collection
from dataclasses import dataclass
from posixpath import dirname

from mpremote.transport_serial import SerialTransport

from hebbfuse.board.flashing import Progress
from hebbfuse.board.raw_repl import PART_FILE, rename, walk, write_file
from hebbfuse.core.errors import HebbfuseError
from hebbfuse_firmware.store import LARGEST_BODY_WORDS, SLOT_HEADER_BYTES, SLOTS

LARGEST_SLOT_BYTES = SLOT_HEADER_BYTES + 4 * LARGEST_BODY_WORDS


@dataclass(frozen=True)
class Replacement:
    """Changes that fit a board's filesystem.

    Attributes:
        files: to write, in this order.
        aside: the user's files that are in the way, each with the name that it will be kept under.
        stale: the old firmware, which goes before any new file comes, so that versions never mix.
    """

    files: dict[str, bytes]
    aside: dict[str, str]
    stale: list[str]

    @classmethod
    def plan(cls, board: SerialTransport, files: dict[str, bytes], precious: Collection[str]) -> "Replacement":
        """Refuses files that do not fit. `precious` names files to set aside, as is any source that hides a `.mpy`."""
        tops = {path.split("/")[0] for path in files} | {*SLOTS, *precious, PART_FILE}
        present = dict(entry for top in sorted(tops) for entry in walk(board, top))
        in_the_way = [path for path in present if path in precious or path.removesuffix("py") + "mpy" in files]
        stale = [path for path in present if path.endswith((".mpy", PART_FILE))]
        sizes = {path: len(data) for path, data in files.items()} | dict.fromkeys(SLOTS, LARGEST_SLOT_BYTES)
        freed = [size for path, size in present.items() if path in stale or (path in sizes and path not in in_the_way)]
        sizes |= {folder: 1 for folder in _folders(files) if not board.fs_isdir(folder)}
        _check_space(board, sizes.values(), freed)
        return cls(files, {path: _free_name(board, path) for path in in_the_way}, stale)

    def make_way(self, board: SerialTransport) -> None:
        """Remove the old firmware, and set aside what must be kept."""
        for path in self.stale:
            board.fs_rmfile(path)
        for path, backup in self.aside.items():
            rename(board, path, backup)

    def write(self, board: SerialTransport, progress: Progress | None) -> None:
        """Copy the new files."""
        for folder in _folders(self.files):
            if not board.fs_isdir(folder):
                board.fs_mkdir(folder)
        done_bytes, total_bytes = 0, sum(map(len, self.files.values()))
        for path, data in self.files.items():
            write_file(board, path, data)
            done_bytes += len(data)
            if progress:
                progress(done_bytes, total_bytes)


def _check_space(board: SerialTransport, new_bytes: Collection[int], freed_bytes: Collection[int]) -> None:
    board.exec("import os")
    _, block_bytes, _, _, free_blocks, *_ = board.eval("tuple(os.statvfs('.'))")
    new, freed = (sum(-(-size // block_bytes) for size in sizes) for sizes in (new_bytes, freed_bytes))
    if (short_blocks := new - freed - free_blocks) > 0:
        raise HebbfuseError(
            f"the board's filesystem is {-(-short_blocks * block_bytes // 1024)} KiB too small for the firmware and "
            "its tables; remove some files and try again. Nothing was changed"
        )


def _free_name(board: SerialTransport, path: str) -> str:
    backup = path + ".bak"
    while board.fs_exists(backup):
        backup += "k"
    return backup


def _folders(files: dict[str, bytes]) -> list[str]:
    return sorted({dirname(path) for path in files} - {""})
