"""Writing outputs so that a failure leaves what was there."""

import errno
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hebbfuse.core.errors import HebbfuseError

PathLike = str | os.PathLike[str]

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LOG_FORMATS = r"hfr|mcap|(ros)?bag|db3|ulo?g|px4log|bin|[rt]log|bbl|bfl|gcsv|tsv|zip"
_LOGS = re.compile(rf"(?i)\.({_LOG_FORMATS}|csv|txt|log|dat|gz)$")
_OTHER_FORMATS = re.compile(
    rf"(?i)\.({_LOG_FORMATS}|rrd|c3d|mf4|tdms|g2o|hfm|model"  # logs and models
    r"|xls[xmb]?|ods|numbers|parquet|pq|feather|arrow|ipc|avro|orc|h5|hdf5?|nc|mat|np[yz]"  # tables
    r"|(nd|geo)?json|jsonl|ya?ml|toml|xml|km[lz]|gpx|pkl|pickle|msgpack|cbor|pb|sqlite3?|(duck)?db"  # other data
    r"|html?|pdf|docx?|png|jpe?g|gif|svg|mp4"  # pages and pictures
    r"|tar|tgz|7z|rar|bz2|xz|lz4|zstd?)(\.gz)?[. ]*$"  # Windows drops final dots and spaces
)


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or that would replace an input."""
    target = Path(path)
    if target.is_dir():
        raise HebbfuseError(f"{target} is a folder; give a file name for the output")
    if not target.parent.is_dir():
        raise HebbfuseError(f"the folder {target.parent} does not exist; create it or choose another output")
    if target.exists() and any(Path(source).exists() and target.samefile(source) for source in inputs):
        raise HebbfuseError(f"{target} is also an input; choose another name for the output")
    if target.is_file() or not target.exists():
        for place in (target, target.resolve().parent):
            if place.exists() and not os.access(place, os.W_OK):
                raise HebbfuseError(f"{place} is read-only; choose another output")


def check_table_output(path: PathLike, inputs: Iterable[PathLike] = (), endings: str = ".csv or .csv.gz") -> None:
    """As `check_output` for a CSV file, whose name must not promise another format. `endings` are those to suggest."""
    if ending := _OTHER_FORMATS.search(Path(path).name):
        raise HebbfuseError(f"this output cannot be written as {ending[0]}; end its name in {endings}")
    check_output(path, inputs)


def check_recording_output(path: PathLike, overwrite: bool) -> None:
    """As `check_table_output`, for a log that no input could give again."""
    check_table_output(path)
    if Path(path).is_file() and Path(path).stat().st_size and not overwrite:
        raise HebbfuseError(f"{path} exists, and a recording cannot be made again; rename it or add --overwrite")


def is_named_as_log(path: PathLike) -> bool:
    """Whether this is a file with the ending of a log."""
    return bool(_LOGS.search(Path(path).name)) and Path(path).is_file()


@contextmanager
def naming_when_full(path: PathLike) -> Iterator[None]:
    """Put an output's name into the error of a full disk, which has none, or only that of a scratch file."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` once the block succeeds."""
    check_output(path)
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device cannot be replaced
        with naming_when_full(path):
            yield Path(path)
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".{os.urandom(4).hex()}.{target.name}")
    try:
        with naming_when_full(path):
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
