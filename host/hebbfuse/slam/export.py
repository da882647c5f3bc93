"""A map as files: its path, its pose graph and its picture."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hebbfuse.errors import HebbfuseError
from hebbfuse.files import PathLike, atomic_path
from hebbfuse.slam import poses
from hebbfuse.slam.mapping import Map
from hebbfuse.tabular import write_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


def write_path(result: Map, path: PathLike) -> None:
    """Write CSV with the columns t_s, x_m, y_m and yaw_rad."""
    columns = dict(zip(("t_s", "x_m", "y_m", "yaw_rad"), (result.t_s, *result.poses.T), strict=True))
    write_table(path, columns, decimals=6)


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


def check_picture(path: PathLike) -> None:
    """Refuse a name that says no known format."""
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise HebbfuseError(f"{path}: end the picture's name in {', '.join(PICTURE_SUFFIXES)}")


def write_picture(result: Map, path: PathLike) -> None:
    """Draw the map with its closures, over the odometry."""
    from matplotlib.figure import Figure  # slow to import, and often not wanted

    check_picture(path)
    figure = Figure(figsize=(9, 9))
    figure.subplots_adjust(0.1, 0.07, 0.97, 0.94)
    draw_map(figure.add_subplot(), result)
    save_figure(figure, path)


def save_figure(figure: "Figure", path: PathLike) -> None:
    """Write a figure atomically."""
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=110)


def draw_map(axes: "Axes", result: Map) -> None:
    """Draw on matplotlib axes."""
    ends = poses.interpolate(result.closures_s.ravel(), result.t_s, result.poses[:, :2]).reshape(-1, 2, 2)
    strokes = np.concatenate([ends, np.full((len(ends), 1, 2), np.nan)], axis=1).reshape(-1, 2)
    axes.plot(*result.odometry.poses[:, :2].T, color="0.8", linewidth=0.7, label="odometry")
    axes.plot(*strokes.T, ".-", color="tab:orange", markersize=7, linewidth=0.8, label=f"{len(ends)} closures")
    axes.plot(*result.poses[:, :2].T, color="tab:blue", linewidth=1, label="map")
    axes.plot(*result.poses[0, :2], "k^", label="start")
    unit = "m" if result.odometry.metric else "nominal m; scale unknown"
    axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
