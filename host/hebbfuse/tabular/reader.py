"""Reading delimited text, plain or gzipped, whole or block by block."""

import gzip
import io
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from hebbfuse.errors import HebbfuseError
from hebbfuse.files import PathLike
from hebbfuse.log import Floats
from hebbfuse.tabular.cells import BlockParser
from hebbfuse.tabular.layout import find_layout
from hebbfuse.tabular.table import Table, listed, not_numbers

MAX_ROWS = 10_000_000
MAX_VALUES = 200_000_000
MAX_TEXT_BYTES = 4_000_000_000
MAX_LINE_CHARACTERS = 100_000
BLOCK_CHARACTERS = 4_000_000
HEAD_LINES = 400
TOLERATED_BAD_LINES = 0.2
FORECAST_MARGIN = 2  # a file is refused early only if its start points this far beyond a limit


class TableStream:
    """An open table, read once from top to bottom in bounded memory."""

    def __init__(self, source: IO[bytes], name: str, size: int, titles: Sequence[str] | None = None) -> None:
        """`size` is that of `source` in bytes, or 0 if unknown. `titles` replace the file's own."""
        self.name = name
        self._source, self._size = source, size
        self._characters = 0
        self._cut_short = False
        binary = io.BufferedReader(source)  # type: ignore[type-var]
        unpacked = _Gunzipped(binary, self) if binary.peek(2)[:2] == b"\x1f\x8b" else binary
        self._text = io.TextIOWrapper(unpacked, encoding="utf-8-sig", errors="replace")  # type: ignore[type-var]
        start = self._read_block()
        if not start.strip():
            raise HebbfuseError(f"{name} is empty")
        if start.count("\0", 0, 2000) > len(start[:2000]) // 10:
            raise HebbfuseError(f"{name} is not UTF-8 text; if it is a table, save it as CSV in UTF-8, not UTF-16")
        head = start[: 5 * MAX_LINE_CHARACTERS].split("\n", HEAD_LINES)[:-1]
        try:
            self.layout = find_layout(head, titles)
        except HebbfuseError as error:
            raise HebbfuseError(f"{name}: {error}") from None
        self._first_block = start.split("\n", len(self.layout.preamble))[-1]
        self._parser = BlockParser(self.layout)
        titles = self.layout.titles
        self.text = {titles[index]: example for index, example in self.layout.text.items()}
        self.dates = frozenset(titles[index] for index in self.layout.dates)
        self.numeric = [title for title in titles if title not in self.text]

    def blocks(self, titles: Sequence[str], *, limited: bool = False) -> Iterator[dict[str, Floats]]:
        """Consecutive rows of the named columns. `limited` refuses a table too large to keep in memory."""
        for title in titles:
            if title in self.text:
                raise HebbfuseError(not_numbers(self.name, title, self.text[title]))
        wanted = [self.layout.titles.index(title) for title in titles]
        block, self._first_block = self._first_block, ""
        while block:
            columns = self._parser.parse(block.encode(), wanted)
            if limited:
                self._check_size(len(wanted))
            if self._parser.bad_lines.exceed(self._parser.rows, TOLERATED_BAD_LINES):
                raise HebbfuseError(
                    f"{self.name}: many lines are not rows of {len(self.layout.titles)} cells "
                    f"({self._parser.bad_lines}); keep one table in a file"
                )
            yield dict(zip(titles, columns, strict=True))
            block = self._read_block()

    def read(self, titles: Sequence[str]) -> dict[str, Floats]:
        """All the rows of the named columns."""
        blocks = list(self.blocks(titles, limited=True))
        return {title: np.concatenate([block.pop(title) for block in blocks]) for title in titles}

    def require_numbers(self, titles: Iterable[str]) -> None:
        """Refuse a column in which more than the odd cell, so far, was not a number."""
        for title in titles:
            faults = self._parser.bad_cells.get(self.layout.titles.index(title))
            if faults and faults.exceed(self._parser.rows):
                raise HebbfuseError(
                    f'{self.name}: column "{title}" has cells that are not numbers ({faults}); '
                    "write plain numbers, such as -1234.5"
                )

    def unreadable(self) -> dict[str, str]:
        """The first cell that was not a number, by title."""
        return {self.layout.titles[index]: faults.text for index, faults in self._parser.bad_cells.items()}

    def notes(self) -> list[str]:
        """What has been skipped so far."""
        notes = ["the file is cut short; used the part before the cut"] if self._cut_short else []
        if self._parser.bad_lines.count:
            notes.append(f"skipped lines that are not whole rows ({self._parser.bad_lines})")
        for index, faults in self._parser.bad_cells.items():
            notes.append(f'took cells of "{self.layout.titles[index]}" that are not numbers as empty ({faults})')
        return notes

    def _read_block(self) -> str:
        block = self._text.read(BLOCK_CHARACTERS)
        block += self._text.readline(MAX_LINE_CHARACTERS)
        self._characters += len(block)
        whole = block.rfind("\n") + 1
        if len(block) - whole >= MAX_LINE_CHARACTERS and not block.endswith("\0"):
            raise HebbfuseError(f"{self.name} is not a table: it has a line of over {MAX_LINE_CHARACTERS:,} characters")
        if whole == len(block):
            return block
        # Where a write was cut short, the last line may end in the middle of a number.
        self._cut_short |= block.endswith("\0")
        return block[:whole] if self._cut_short else block + "\n"

    def _check_size(self, columns: int) -> None:
        read = self._source.tell() / self._size if self._size else 1
        scale = max(1, 1 / (FORECAST_MARGIN * read))
        for amount, limit, unit in (
            (self._parser.rows, MAX_ROWS, "rows"),
            (self._parser.lines, 3 * MAX_ROWS, "lines"),
            (self._parser.rows * columns, MAX_VALUES, "values"),
            (self._characters, MAX_TEXT_BYTES, "bytes of text"),
        ):
            if amount * scale > limit:
                raise HebbfuseError(f"{self.name} is over the limit of {limit:,} {unit}; use a part of it")


class _Gunzipped(gzip.GzipFile):
    """Ends where the data is cut short, and refuses damage, since a failed checksum cannot say where it lies."""

    def __init__(self, packed: IO[bytes], table: TableStream) -> None:
        super().__init__(fileobj=packed, mode="rb")
        self._table = table

    def read1(self, size: int = -1) -> bytes:
        try:
            return super().read1(size)
        except EOFError:
            self._table._cut_short = True
            return b""
        except (zlib.error, gzip.BadGzipFile) as error:
            raise HebbfuseError(f"{self._table.name} is a damaged gzip file ({error}); copy it again") from None


@contextmanager
def open_table(path: PathLike, titles: Sequence[str] | None = None) -> Iterator[TableStream]:
    """Open a table to read it block by block."""
    if not Path(path).exists():
        raise HebbfuseError(f"{path} does not exist")
    if Path(path).is_dir():
        raise HebbfuseError(f"{path} is a folder; give a file")
    with open(path, "rb", buffering=0) as source:
        size = os.fstat(source.fileno()).st_size if Path(path).is_file() else 0
        yield TableStream(source, str(path), size, titles)


def read_table(path: PathLike) -> Table:
    """Read a table of numbers however it was saved: any separator, decimal commas, remarks above the titles, gzip."""
    with open_table(path) as stream:
        columns = stream.read(stream.numeric)
        late_words = {title: cell for title, cell in stream.unreadable().items() if np.isnan(columns[title]).all()}
        columns = {title: values for title, values in columns.items() if title not in late_words}
        stream.require_numbers(columns)
        text = stream.text | late_words
        notes = stream.notes() + ([f"left out columns of text: {listed(text)}"] if text else [])
        return Table(stream.name, columns, text, stream.layout.titled, stream.dates, tuple(notes))
