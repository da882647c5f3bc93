"""The experiments of the two papers, run on the product's own code."""

import importlib
from pathlib import Path
from typing import NamedTuple

from hebbfuse.core.errors import HebbfuseError
from hebbfuse.io.files import PathLike


class Experiment(NamedTuple):
    """`function(folder, data)` in `module` draws its figures into the folder and returns its numbers as lines."""

    title: str
    module: str
    function: str
    needs_data: bool = False


EXPERIMENTS = {
    "power-law": Experiment("first paper, figure 2", "hebbfuse.reproduce.synthetic", "power_law"),
    "ring": Experiment("first paper, figure 7", "hebbfuse.reproduce.synthetic", "ring"),
    "flight": Experiment(
        "first paper, figures 5 and 8 to 10", "hebbfuse.reproduce.quadrotor", "flight", needs_data=True
    ),
    "updates": Experiment("second paper, figures 2a and 2b", "hebbfuse.reproduce.one_dimension", "updates"),
    "kidnap": Experiment("second paper, figure 4", "hebbfuse.reproduce.one_dimension", "kidnap"),
    "slam": Experiment("second paper, map and timing", "hebbfuse.reproduce.slam.experiments", "reproduce"),
}


def reproduce(name: str, folder: PathLike, data: PathLike | None = None) -> list[str]:
    """Run one experiment: draw its figures into `folder`, and return its numbers as lines of text."""
    if name not in EXPERIMENTS:
        raise HebbfuseError(f'there is no experiment "{name}"; choose from {", ".join(EXPERIMENTS)}')
    experiment = EXPERIMENTS[name]
    if experiment.needs_data and data is None:
        raise HebbfuseError(f"{name} needs real recordings; give their folder with --data (see docs/papers.md)")
    check_folders(folder, data)
    Path(folder).mkdir(parents=True, exist_ok=True)
    run = getattr(importlib.import_module(experiment.module), experiment.function)
    return run(Path(folder), None if data is None else Path(data))


def check_folders(folder: PathLike, data: PathLike | None) -> None:
    """Refuse an output or data folder that cannot be one."""
    if Path(folder).exists() and not Path(folder).is_dir():
        raise HebbfuseError(f"{folder} is a file; give a folder for the figures")
    if data is not None and not Path(data).is_dir():
        raise HebbfuseError(f"{data} is not a folder; --data takes the folder that holds the recordings")
