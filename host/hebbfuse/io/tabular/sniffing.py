"""How a table is laid out, judged from its first lines: separator, decimal mark, titles and kinds of column."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.tabular.dates import DATE, find_spelling

MAX_COLUMNS = 2000
BLANKS = ""  # as a separator: any run of spaces and tabs
COMMENT = r"^\s*(#+|//|%|```)"
MISSING = r"(?i)^(|-+|\?|n/?a|null|none|-?nan(\(ind\))?|#[a-z/0]+[!?]?)$"

_SEPARATORS = ("\t", ";", ",", "|", BLANKS)
_NUMBER = re.compile(r"(?i)[-+−]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|inf|infinity)", re.ASCII)
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_UNIT = re.compile(
    r"(?i)[\[(](?![\d.]+[\])]).*[\])]|[^\s(\[]*[/^°%][^\s(\[]*|\w+/\(\S+\)"  # the last as in m/(s^2)
    r"|[mnuμ]?[stgmav]|m?secs?|deg|rad|dps|gauss|hz|h?pa|c|k|-"
)
_NO_NUMBERS = "it has no rows of numbers; it must be a table with a number in each cell"
_missing = re.compile(MISSING).match
_comment = re.compile(COMMENT).match

Row = list[str]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Layout:
    """All that is needed to parse the rows.

    Attributes:
        preamble: the lines above the first row of data, titles included.
        widths: the counts of cells that a whole row may have.
        text: an example from each column of words, by index.
        dates: the strftime pattern of each column of dates or times, by index.
    """

    separator: str
    decimal_comma: bool
    preamble: tuple[str, ...]
    titles: tuple[str, ...]
    titled: bool
    widths: frozenset[int]
    text: dict[int, str]
    dates: dict[int, str]
    first_row: tuple[str, ...]


def find_layout(lines: list[str], titles: Sequence[str] | None = None, separator: str | None = None) -> Layout:
    """Judge a table by its first lines. `titles`, if given, name the columns in place of the file's own."""
    filled = [line for line in lines if line.strip(" \t,;|") and not _comment(line)]
    separator = separator or max(_SEPARATORS, key=lambda each: _fit(filled[len(filled) // 2 :][-30:], each))
    if separator == BLANKS:
        separator = _kind_of_spacing(filled[-100:])
    rows = {index: split(line, separator) for index, line in enumerate(lines) if not _comment(line)}
    widths = _widths(list(rows.values()))
    rows = {index: row for index, row in rows.items() if len(row) in widths}
    words = _word_columns([row for row in rows.values() if any(map(_is_value, row))])
    start = next((index for index, row in rows.items() if _is_data(row, words)), None)
    if start is None:
        raise HebbfuseError(f'its rows hold more text than numbers, as in "{filled[-1][:60]}"; write plain numbers')
    data = [row for index, row in rows.items() if index >= start and any(map(_is_value, row))]
    used = max(len(_trimmed(row)) for row in data)
    if titles is None:
        header, start = _header(lines[:start], separator, used, max(widths))
    elif len(titles) > max(widths):
        raise HebbfuseError(f"{len(titles)} columns were named, but its rows have {max(widths)}")
    else:
        header = list(titles)
    count = max(len(header), used)
    if count > MAX_COLUMNS:
        raise HebbfuseError(f"it has {count} columns and the limit is {MAX_COLUMNS}; keep those that matter")
    names = _unique([*header, *[""] * (count - len(header))])
    decimal_comma = _has_decimal_comma(data, separator)
    dates = {}
    for index, title in enumerate(names):
        cells = [re.sub(r"(:\d\d),", r"\1.", cell) if "," in cell else cell for cell in _cells(data, index)]
        if index not in words and 2 * sum(bool(DATE.fullmatch(cell)) for cell in cells) > len(cells):
            if spelling := find_spelling(cells, title):
                dates[index] = spelling
            else:
                words[index] = cells[0]
    if len(words) >= count:
        raise HebbfuseError(_NO_NUMBERS)
    return Layout(
        separator=separator,
        decimal_comma=decimal_comma,
        preamble=tuple(lines[:start]),
        titles=tuple(names),
        titled=bool(header),
        widths=frozenset(widths | {count}),
        text=words,
        dates=dates,
        first_row=tuple(_trimmed(data[0])),
    )


def split(line: str, separator: str) -> Row:
    """One line's cells, without quotes or padding."""
    if separator == BLANKS:
        line, separator = " ".join(line.split()), " "
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "), [])
    except csv.Error:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


@lru_cache(maxsize=1 << 13)  # each cell is asked about several times
def _is_value(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or DATE.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return not (_missing(cell) or _is_value(cell))


def _trimmed(row: Row) -> Row:
    return row[: max((index + 1 for index, cell in enumerate(row) if cell), default=0)]


def _cells(rows: list[Row], index: int) -> list[str]:
    return [row[index] for row in rows if index < len(row) and not _missing(row[index])]


def _fit(lines: list[str], separator: str) -> tuple[bool, int]:
    """Whether a separator leaves nothing but values, and how many numbers it sets free."""
    if separator == BLANKS:  # those within a quoted cell separate nothing
        lines = [re.sub(r'(?<=[,;])"[^"]*"|^"[^"]*"(?=[,;])', "text", line) for line in lines]
    cells = [cell for line in lines for cell in split(line, separator)]
    numbers, words = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells), sum(map(_is_word, cells))
    # Blanks also occur inside cells, so words count against them.
    return not words and len(cells) > len(lines), numbers - words // 2 if separator == BLANKS else numbers


def _kind_of_spacing(lines: list[str]) -> str:
    """Runs of blanks hide empty cells. Where rows have some, one space must be the separator, or they must be last."""
    rows = [line for line in lines if line.split() and all(map(_is_value, line.split()))]
    widths = _widths([line.split() for line in rows]) if rows else set()
    if len(widths) <= 1:
        return BLANKS
    if len({line.count(" ") for line in rows}) == 1:
        return " "
    short, long = (
        {len(line.rstrip()) for line in rows if len(line.split()) == width} for width in (min(widths), max(widths))
    )
    if short == long:
        raise HebbfuseError("its columns are lined up with spaces and some cells are empty; separate them with commas")
    return BLANKS


def _widths(rows: list[Row]) -> set[int]:
    """The usual counts of cells in a row. There are several where rows leave out a slow sensor's last cells."""
    rows = [row for row in rows if any(map(_is_value, row))]
    if not rows:
        raise HebbfuseError(_NO_NUMBERS)
    weights = Counter[int]()
    for row in rows:
        weights[len(row)] += sum(map(_is_value, row))
    ((usual, _),) = weights.most_common(1)
    first = next(index for index, row in enumerate(rows) if len(row) == usual)
    counts = Counter(len(row) for row in rows[first:])
    return {usual, *recurring(counts, counts.total())}


def recurring(counts: Counter[Item], rows: int) -> list[Item]:
    """What occurs too often to be damage."""
    return [item for item, count in counts.items() if count > max(2, 0.04 * rows)]


def _word_columns(rows: list[Row]) -> dict[int, str]:
    """The columns that are mostly words, with an example of each."""
    examples = {}
    for index in range(min(max(map(len, rows)), MAX_COLUMNS)):
        cells = _cells(rows[-100:], index)
        words = [cell for cell in cells if not _is_value(cell)]
        if 2 * len(words) > len(cells):
            examples[index] = words[-1][:60]
    return examples


def _is_data(row: Row, word_columns: dict[int, str]) -> bool:
    cells = [cell for index, cell in enumerate(row) if index not in word_columns]
    return sum(map(_is_value, cells)) > sum(map(_is_word, cells)) and not _is_numbered(cells)


def _is_numbered(row: Row) -> bool:
    """Whether a row is titles that count the columns, as in time,1,2,3."""
    values = list(filter(_is_value, row))
    counted = any(values == [str(first + index) for index in range(len(values))] for first in (0, 1))
    return counted and len(values) > 1 and any(map(_is_word, row))


def _title_cells(line: str, separator: str, width: int) -> Row:
    line = unicodedata.normalize("NFKC", re.sub(COMMENT, "", line))
    cells = split(line, separator)
    if separator == BLANKS and len(cells) != width:  # titles with blanks inside
        spellings = (
            re.findall(r"[^\s(\[]+(?:\s*[(\[][^)\]]*[)\]])?", line),
            re.split(r"\s\s+|\t", line.strip()),
            split(line, ","),
        )
        cells = next((spelling for spelling in spellings if len(spelling) == width), cells)
    return [re.sub(r"^'(?=[-=+@])", "", cell) for cell in _trimmed(cells)]


def _header(above: list[str], separator: str, used: int, width: int) -> tuple[Row, int]:
    """The titles among the lines above the data, or none, and the index of the line that follows them."""
    rows = {index: _title_cells(line, separator, width) for index, line in enumerate(above)}
    rows = {index: row for index, row in rows.items() if 2 * sum(map(_is_word, row)) >= used or _is_numbered(row)}
    # A remark is no line of titles, even where it has about as many commas or words.
    fitting = {
        index: row
        for index, row in rows.items()
        if used <= len(row) <= width or (len(row) > width and separator != BLANKS and not _comment(above[index]))
    }
    if not fitting:
        for index, row in reversed(rows.items()):
            if separator != BLANKS and len(row) > 1 and not _comment(above[index]):
                raise HebbfuseError(
                    f"line {index + 1} has {len(row)} titles but the rows below have {used} cells; give each column "
                    "a title, and separate numbers that have decimal commas with semicolons"
                )
        return [], len(above)
    last = max(fitting, key=lambda index: (not any(map(_is_value, fitting[index])), index))
    neighbours = {
        index: _title_cells(above[index], separator, width) for index in range(len(above))[max(last - 1, 0) :]
    }
    titles, over, under = fitting[last], neighbours.get(last - 1, []), neighbours.get(last + 1, [])
    if last - 1 in fitting and _are_units(titles) and not _are_units(over):
        if last - 2 in fitting and len(set(over)) <= 2 < len(over):  # a row of marks, such as CAL and RAW, lies between
            over = fitting[last - 2]
        return _with_units(over, titles), last + 1
    if _are_units(under):
        return _with_units(titles, under), last + 2
    if len(set(titles)) < len(titles) and len(over) > 1:  # group names over x, y, z, x, y, z
        groups = [next(filter(None, reversed(over[: index + 1])), "") for index in range(len(titles))]
        titles = [f"{group} {title}".strip() for group, title in zip(groups, titles, strict=True)]
    return titles, last + 1


def _are_units(row: Row) -> bool:
    cells = list(filter(None, row))
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells) and max(map(len, cells)) > 1


def _with_units(titles: Row, units: Row) -> Row:
    by_index = {index: re.sub(r"[()]", "", unit).strip("[]- ") for index, unit in enumerate(units)}
    return [f"{title} ({by_index[index]})" if by_index.get(index) else title for index, title in enumerate(titles)]


def _unique(titles: Row) -> Row:
    names: dict[str, None] = {}
    for number, title in enumerate(titles, 1):
        name = title or f"column {number}"
        while name in names:
            name += f" #{number}"
        names[name] = None
    return list(names)


def _has_decimal_comma(rows: list[Row], separator: str) -> bool:
    """Whether a comma in a number is its decimal mark. Refuses 1,234 or 1.234 where it may be a thousand."""
    numbers = [cell for row in rows for cell in row if _NUMBER.fullmatch(cell)]
    commas, points = ([cell for cell in numbers if mark in cell] for mark in ",.")
    # Beside semicolons a point may be a thousands separator too, unless a thousand is written without one.
    if not commas and (separator != ";" or any(re.match(r"[-+−]?\d{4}", cell) for cell in numbers)):
        return separator != "," and not points
    for marked in (commas, points):
        if marked and all(map(_GROUPED.fullmatch, marked)):
            raise HebbfuseError(f'"{marked[0]}" may be a fraction or a thousand; save it without thousands separators')
    return bool(commas) or not points
