"""An attitude estimator that calibrates itself. docs/reference.md describes these names.

Each is imported when first used, so that commands which need few of them start quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hebbfuse.board import Board
    from hebbfuse.checking import check
    from hebbfuse.core.attitude import Attitude
    from hebbfuse.core.errors import HebbfuseError
    from hebbfuse.core.frames import status_names
    from hebbfuse.core.log import SI, Log, Units
    from hebbfuse.cuf import CausalUpdateFilter, Evidence
    from hebbfuse.learning import learn
    from hebbfuse.logs import from_arrays, read_log, stream_log, write_log
    from hebbfuse.logs.attitude_file import write_attitude
    from hebbfuse.model import Model
    from hebbfuse.network import Network
    from hebbfuse.offline import smooth_attitude
    from hebbfuse.relations import Relation
    from hebbfuse.reports.model import write_report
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
    "check",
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
    "board": "Board",
    "core.attitude": "Attitude",
    "core.errors": "HebbfuseError",
    "core.frames": "status_names",
    "core.log": "SI Log Units",
    "cuf": "CausalUpdateFilter Evidence",
    "checking": "check",
    "learning": "learn",
    "logs": "from_arrays read_log stream_log write_attitude write_log",
    "model": "Model",
    "network": "Network",
    "offline": "smooth_attitude",
    "relations": "Relation",
    "reports.model": "write_report",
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
