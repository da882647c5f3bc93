"""Writing attitudes in the format that a file's name asks for."""

from collections.abc import Callable, Iterable
from pathlib import Path

from hebbfuse.core.arrays import pieces
from hebbfuse.core.attitude import Attitude
from hebbfuse.core.errors import HebbfuseError, require
from hebbfuse.io.files import PathLike, check_output, check_table_output
from hebbfuse.logs.attitude_csv import write_csv

ROWS_A_WRITE = 1 << 15


def is_bag(path: PathLike) -> bool:
    return Path(path).name.lower().endswith(".mcap")


def check_attitude_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any long work, an output that `write_attitude` could not write."""
    if not is_bag(path):
        return check_table_output(path, inputs, ".csv, .csv.gz or .mcap")
    check_output(path, inputs)
    if Path(path).exists() and not Path(path).is_file():
        raise HebbfuseError(f"{path} is a pipe or a device, and a bag needs a file; choose another output")
    require("rosbags.rosbag2", "ros")


def write_attitude(
    path: PathLike, attitude: Attitude | Iterable[Attitude], *, remark: Callable[[str], None] = lambda text: None
) -> int:
    """Write an attitude, or consecutive pieces of one, atomically. Returns the count of rows.

    A name that ends in .mcap gives a ROS 2 bag of sensor_msgs/Imu, which holds rates and accelerations if the attitude
    was made with `motion=True`. Any other gives CSV. `remark` is told if a bag's times had to be moved.
    """
    check_attitude_output(path)
    given = [attitude] if isinstance(attitude, Attitude) else attitude
    parts = (each.rows(rows) for each in given for rows in pieces(len(each) or 1, ROWS_A_WRITE))
    if not is_bag(path):
        return write_csv(path, parts)
    from hebbfuse.logs.attitude_bag import write_bag

    return write_bag(path, parts, remark)
