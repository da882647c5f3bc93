"""Writing CSV."""

import csv
import gzip
import io
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, cast

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from hebbfuse.io.files import PathLike, atomic_path, check_table_output

Columns = Mapping[str, ArrayLike]


def write_text_table(path: PathLike, chunks: Columns | Iterable[Columns], *, decimals: int | None = None) -> int:
    """Write columns by title, or consecutive chunks of them, atomically, and return the count of rows.

    NaN becomes an empty cell. Floats keep every digit unless `decimals` is given; float32 is shorter and quicker.
    A name that ends in .gz is gzipped.
    """
    check_table_output(path)
    rows, writing = 0, None
    with atomic_path(path) as scratch, open_output(scratch) as file, ThreadPoolExecutor(1) as writer:
        for chunk in [chunks] if isinstance(chunks, Mapping) else chunks:
            # Each chunk is written while the next is made, which may reuse its arrays.
            columns = [column if isinstance(column, pl.Series) else np.array(column) for column in chunk.values()]
            if writing:
                writing.result()
            else:
                file.write(csv_header(chunk))
            writing = writer.submit(_write_rows, file, columns, decimals)
            rows += len(columns[0])
        if writing:
            writing.result()
    return rows


def _write_rows(file: IO[bytes], columns: Iterable[ArrayLike | pl.Series], decimals: int | None) -> None:
    file.write(csv_rows(columns, decimals))


def open_output(path: PathLike) -> IO[bytes]:
    """Open a file for writing, gzipped if its name says so."""
    if Path(path).suffix.lower() == ".gz":
        return cast(IO[bytes], gzip.open(path, "wb", compresslevel=1))
    return open(path, "wb")


def csv_header(titles: Iterable[str]) -> bytes:
    """The line of titles. One that a spreadsheet would run as a formula gets a leading apostrophe."""
    line = io.StringIO()
    safe = [f"'{title}" if title.lstrip().startswith(("=", "+", "-", "@")) else title for title in titles]
    quoting = csv.QUOTE_ALL if set("".join(safe)) & set(";\t\r") else csv.QUOTE_MINIMAL
    csv.writer(line, lineterminator="\n", quoting=quoting).writerow(safe)  # type: ignore[arg-type]
    return line.getvalue().encode()


def csv_rows(columns: Iterable[ArrayLike | pl.Series], decimals: int | None = None) -> bytes:
    """Lines of CSV for columns of equal length."""
    frame = pl.DataFrame([_series(str(index), column) for index, column in enumerate(columns)])
    lines = io.BytesIO()
    frame.write_csv(lines, include_header=False, float_precision=decimals)
    return lines.getvalue()


def _series(name: str, column: ArrayLike | pl.Series) -> pl.Series:
    series = (
        column.alias(name) if isinstance(column, pl.Series) else pl.Series(name, np.asarray(column), nan_to_null=True)
    )
    return series.str.replace(r"^\s*[-=+@]", "'$0") if series.dtype == pl.String else series
