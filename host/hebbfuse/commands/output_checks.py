"""Keeping a model or a report off the user's other files. `learn -o *.csv` would write over the first log."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.files import PathLike, check_output, is_named_as_log


def check_model_output(path: PathLike, inputs: Sequence[PathLike]) -> None:
    from hebbfuse.model.file import is_model

    check_output(path, inputs)
    target = Path(path)
    like_an_input = target.is_file() and target.stat().st_size and target.suffix in {Path(log).suffix for log in inputs}
    if (is_named_as_log(path) or like_an_input) and not is_model(path):
        raise HebbfuseError(f"{path} looks like a log and would be lost; name the output, as in -o model.hfm")


def check_report_output(path: PathLike, inputs: Iterable[PathLike]) -> None:
    from hebbfuse.model.file import is_model

    check_output(path, inputs)
    if kind := "model" if is_model(path) else "log" if is_named_as_log(path) else "":
        raise HebbfuseError(f"{path} looks like a {kind} and would be lost; name the page, as in --report report.html")
