"""An attitude estimator that calibrates itself. docs/python.md describes these names.

Each is imported when first used, so that commands which need few of them start quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hebbfuse.attitude import Attitude, write_attitude
    from hebbfuse.board import Board
    from hebbfuse.cuf import CausalUpdateFilter, Evidence
    from hebbfuse.errors import HebbfuseError
    from hebbfuse.frames import status_names
    from hebbfuse.learning import learn
    from hebbfuse.log import SI, Log, Units
    from hebbfuse.logs import from_arrays, read_log, stream_log, write_log
    from hebbfuse.model import Model
    from hebbfuse.network import Network
    from hebbfuse.offline import smooth_attitude
    from hebbfuse.relations import Relation
    from hebbfuse.report import write_report
    from hebbfuse.scoring import evaluate
    from hebbfuse.sim.flight import simulate
    from hebbfuse.sim.virtual import VirtualBoard
    from hebbfuse.toolchain.cost import measure_cost
    from hebbfuse.tracking import Tracker, replay

__all__ = [
    "SI",
    "Attitude",
    "Board",
    "CausalUpdateFilter",
    "Evidence",
    "HebbfuseError",
    "Log",
    "Model",
    "Network",
    "Relation",
    "Tracker",
    "Units",
    "VirtualBoard",
    "evaluate",
    "from_arrays",
    "learn",
    "measure_cost",
    "read_log",
    "replay",
    "simulate",
    "smooth_attitude",
    "status_names",
    "stream_log",
    "write_attitude",
    "write_log",
    "write_report",
]

_MODULES = {
    "attitude": "Attitude write_attitude",
    "board": "Board",
    "cuf": "CausalUpdateFilter Evidence",
    "errors": "HebbfuseError",
    "frames": "status_names",
    "learning": "learn",
    "log": "SI Log Units",
    "logs": "from_arrays read_log stream_log write_log",
    "model": "Model",
    "network": "Network",
    "offline": "smooth_attitude",
    "relations": "Relation",
    "report": "write_report",
    "scoring": "evaluate",
    "sim.flight": "simulate",
    "sim.virtual": "VirtualBoard",
    "toolchain.cost": "measure_cost",
    "tracking": "Tracker replay",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hebbfuse' has no attribute {name!r}")
    return getattr(importlib.import_module(f"hebbfuse.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
