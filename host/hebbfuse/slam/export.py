"""A map as text files: its path, its closures and its pose graph."""

import gzip
import re
import zlib
from contextlib import suppress

import numpy as np

from hebbfuse.io.files import PathLike, atomic_path
from hebbfuse.io.tabular import write_text_table
from hebbfuse.slam import poses
from hebbfuse.slam.mapping import Map

CLOSURE_TITLES = "t_now_s,t_earlier_s,accepted"
_FIRST_LINES = {
    "closures": CLOSURE_TITLES,
    "tum": r"(-?\d+\.\d{6} ){3}0 0 0 \S+ \S+",
    "g2o": r"VERTEX_SE2 0( \S+){3}",
}


def is_export(path: PathLike, kind: str) -> bool:
    """Whether a file starts as this module's "closures", "tum" or "g2o" do."""
    with open(path, "rb") as file, suppress(OSError, EOFError, zlib.error):
        source = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        return bool(re.fullmatch(_FIRST_LINES[kind].encode(), source.readline(200).strip()))
    return False


def write_path(result: Map, path: PathLike) -> None:
    """Write CSV with the columns t_s, x_m, y_m and yaw_rad."""
    columns = dict(zip(("t_s", "x_m", "y_m", "yaw_rad"), (result.t_s, *result.poses.T), strict=True))
    write_text_table(path, columns, decimals=6)


def write_closures(result: Map, path: PathLike) -> None:
    """Write CSV with the columns t_now_s, t_earlier_s and accepted, which is 0 for a closure that was rejected."""
    times_s = np.vstack([result.closures_s, result.rejected_s])
    rows = np.column_stack([times_s, np.arange(len(times_s)) < len(result.closures_s)])
    with atomic_path(path) as scratch:
        np.savetxt(scratch, rows[np.argsort(times_s[:, 0])], "%.6f,%.6f,%d", header=CLOSURE_TITLES, comments="")


def write_tum(result: Map, path: PathLike) -> None:
    """Write lines of "t x y z qx qy qz qw", which evo reads."""
    x, y, yaw = result.poses.T
    with atomic_path(path) as scratch:
        rows = np.column_stack([result.t_s, x, y, np.sin(yaw / 2), np.cos(yaw / 2)])
        np.savetxt(scratch, rows, "%.6f %.6f %.6f 0 0 0 %.9f %.9f")


def write_g2o(result: Map, path: PathLike) -> None:
    """Write the solved pose graph: a vertex a place, then the edges of the odometry, then those of the closures."""
    graph = result.graph
    vertices = np.column_stack([np.arange(len(graph.poses)), graph.poses[:, :2], poses.wrap(graph.poses[:, 2])])
    edges = np.column_stack([graph.edges, graph.steps[:, :2], poses.wrap(graph.steps[:, 2]), graph.sd**-2])
    with atomic_path(path) as scratch, scratch.open("w", newline="\n") as file:
        np.savetxt(file, vertices, "VERTEX_SE2 %d %.6f %.6f %.9f")
        np.savetxt(file, edges, "EDGE_SE2 %d %d %.6f %.6f %.9f %.6g 0 0 %.6g 0 %.6g")
