"""Reading delimited text, plain or gzipped, whole or block by block."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.files import PathLike
from hebbfuse.io.tabular.cells import BlockParser
from hebbfuse.io.tabular.lines import Lines
from hebbfuse.io.tabular.sniffing import Layout, find_layout
from hebbfuse.io.tabular.table import Faults, TextTable, listed, not_numbers
from hebbfuse.io.tabular.transcript import Transcript

MAX_ROWS = 10_000_000
MAX_VALUES = 200_000_000
MAX_TEXT_BYTES = 4_000_000_000
HEAD_BYTES = 500_000
HEAD_LINES = 400
TOLERATED_BAD_LINES = 0.2
TOLERATED_STRAYS = 1.0  # lines with numbers, for each row of a transcript
FORECAST_MARGIN = 2  # a file is refused early only if its start points this far beyond a limit
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1f]")

Needs = Callable[[Sequence[str]], Sequence[str]]  # of a table's titles, those that its reader needs; none if some lack


class TableStream:
    """An open table, read once from top to bottom in bounded memory."""

    def __init__(
        self, source: IO[bytes], name: str, size: int, titles: Sequence[str] | None = None, needs: Needs | None = None
    ) -> None:
        """`size` is that of `source` in bytes, or 0 if unknown. `titles` replace the file's own.

        With `needs`, a file that does not give the needed columns as a plain table is tried as a board's transcript.
        """
        self.name = name
        self._source, self._size = source, size
        self._lines = Lines(source, name)
        start = self._lines.next_block()
        if 20 * len(_CONTROL.findall(start[:4000])) > len(start[:4000]):
            raise HebbfuseError(f"{name} is neither a known format nor UTF-8 text; save a table as UTF-8, not UTF-16")
        if not start or start.isspace():
            raise HebbfuseError(f"{name} is {'cut short before its first row' if self._lines.cut_short else 'empty'}")
        head = [line.decode(errors="replace") for line in start[:HEAD_BYTES].split(b"\n", HEAD_LINES)[:-1]]
        try:
            self.layout, self._transcript = (
                _choose_layout(head, titles, needs) if needs else (find_layout(head, titles), None)
            )
        except HebbfuseError as error:
            raise HebbfuseError(f"{name}: {error}") from None
        self._first_block = self._plain(start) if self._transcript else _body(start, self.layout)
        self._parser = BlockParser(self.layout)
        titles = self.layout.titles
        self.text = {titles[index]: example for index, example in self.layout.text.items()}
        self.dates = frozenset(titles[index] for index in self.layout.dates)
        self.numeric = [title for title in titles if title not in self.text]

    def peek(self, titles: Sequence[str]) -> dict[str, Floats]:
        """The first block of the named numeric columns, which `blocks` will still give."""
        wanted = {title: self.layout.titles.index(title) for title in titles}
        return dict(zip(wanted, BlockParser(self.layout).parse(self._first_block, [*wanted.values()]), strict=True))

    def blocks(self, titles: Sequence[str], *, limited: bool = False) -> Iterator[dict[str, Floats]]:
        """Consecutive rows of the named columns. `limited` refuses a table too large to keep in memory."""
        for title in titles:
            if title in self.text:
                raise HebbfuseError(not_numbers(self.name, title, self.text[title]))
        wanted = [self.layout.titles.index(title) for title in titles]
        block, self._first_block = self._first_block, b""
        while block:
            columns = self._parser.parse(block, wanted)
            if limited:
                self._check_size(len(wanted))
            if self._bad_lines.exceed(self._parser.rows, TOLERATED_STRAYS if self._transcript else TOLERATED_BAD_LINES):
                raise HebbfuseError(
                    f"{self.name}: many lines are not rows of {len(self.layout.titles)} cells "
                    f"({self._bad_lines}); keep one table in a file"
                )
            yield dict(zip(titles, columns, strict=True))
            block = self._next_block()

    def read(self, titles: Sequence[str]) -> dict[str, Floats]:
        """All the rows of the named columns."""
        columns = {title: bytearray() for title in titles}  # these grow in place
        for block in self.blocks(titles, limited=True):
            for title, values in block.items():
                columns[title] += values.data
        return {title: np.frombuffer(values) for title, values in columns.items()}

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
        notes = ["the file is cut short; used the part before the cut"] if self._lines.cut_short else []
        if self._bad_lines.count:
            notes.append(f"skipped lines that are not whole rows ({self._bad_lines})")
        for index, faults in self._parser.bad_cells.items():
            notes.append(f'took cells of "{self.layout.titles[index]}" that are not numbers as empty ({faults})')
        return notes

    @property
    def _bad_lines(self) -> Faults:
        return self._transcript.strays if self._transcript else self._parser.bad_lines

    def _next_block(self) -> bytes:
        return b"" if self._lines.ended else self._plain(self._lines.next_block())

    def _plain(self, block: bytes) -> bytes:
        """A transcript's lines as rows. An empty line stands for none, since an empty block ends the table."""
        return self._transcript.rows(block, last=self._lines.ended) or b"\n" if self._transcript else block

    def _check_size(self, columns: int) -> None:
        read = self._source.tell() / self._size if self._size else 1
        scale = max(1, 1 / (FORECAST_MARGIN * read))
        for amount, limit, unit in (
            (self._parser.rows, MAX_ROWS, "rows"),
            (self._parser.lines, 3 * MAX_ROWS, "lines"),
            (self._parser.rows * columns, MAX_VALUES, "values"),
            (self._lines.bytes_read, MAX_TEXT_BYTES, "bytes of text"),
        ):
            if amount * scale > limit:
                raise HebbfuseError(f"{self.name} is over the limit of {limit:,} {unit}; use a part of it")


def _choose_layout(head: list[str], titles: Sequence[str] | None, needs: Needs) -> tuple[Layout, Transcript | None]:
    """A plain table if that gives what is needed, else a transcript if that does, else whichever has titles."""
    try:
        plain = find_layout(head, titles)
    except HebbfuseError:
        transcript = Transcript(head)
        if transcript.is_decorated and (printed := transcript.layout(titles)):
            return printed, transcript
        raise
    serves = _serves(plain, _body("\n".join([*head, ""]).encode(), plain), needs)
    if serves and (titles is None or not plain.text):
        return plain, None
    transcript = Transcript(head)
    with suppress(HebbfuseError):  # the plain table's own fault is then the one to tell
        printed = transcript.layout(titles) if transcript.is_mixed or not serves else None
        if printed and (not plain.titled or _serves(printed, transcript.first_rows(), needs)):
            return printed, transcript
    return plain, None


def _serves(layout: Layout, rows: bytes, needs: Needs) -> bool:
    """Whether the needed columns are there, and hold numbers in the first rows."""
    wanted = [layout.titles.index(title) for title in needs(layout.titles)]
    if not wanted or layout.text.keys() & wanted:
        return False
    parser = BlockParser(layout)
    parser.parse(rows, wanted)
    unreadable = any(faults.exceed(parser.rows) for faults in parser.bad_cells.values())
    return not (unreadable or parser.bad_lines.exceed(parser.rows, TOLERATED_BAD_LINES))


def _body(start: bytes, layout: Layout) -> bytes:
    return start.split(b"\n", len(layout.preamble))[-1]


@contextmanager
def open_table(
    path: PathLike, titles: Sequence[str] | None = None, needs: Needs | None = None
) -> Iterator[TableStream]:
    """Open a table to read it block by block."""
    if not Path(path).exists():
        raise HebbfuseError(f"{path} does not exist")
    if Path(path).is_dir():
        raise HebbfuseError(f"{path} is a folder; give a file")
    with open(path, "rb", buffering=0) as source:
        size = os.fstat(source.fileno()).st_size if Path(path).is_file() else 0
        yield TableStream(source, str(path), size, titles, needs)


def read_text_table(path: PathLike, choose: Callable[[TableStream], Sequence[str]] | None = None) -> TextTable:
    """Read a table of numbers however it was saved: any separator, decimal commas, remarks above the titles, gzip.

    `choose` picks the numeric columns to read, in place of all.
    """
    with open_table(path) as stream:
        columns = stream.read(choose(stream) if choose else stream.numeric)
        late_words = {title: cell for title, cell in stream.unreadable().items() if np.isnan(columns[title]).all()}
        columns = {title: values for title, values in columns.items() if title not in late_words}
        stream.require_numbers(columns)
        text = stream.text | late_words
        notes = stream.notes() + ([f"left out columns of text: {listed(text)}"] if text else [])
        return TextTable(stream.name, columns, text, stream.layout.titled, stream.dates, tuple(notes))
