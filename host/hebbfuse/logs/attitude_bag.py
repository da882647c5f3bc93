"""Writing attitudes as a ROS 2 bag: sensor_msgs/Imu in one MCAP file, by REP 103 and REP 145."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hebbfuse.core import rotations
from hebbfuse.core.alignment import in_enu
from hebbfuse.core.arrays import Floats
from hebbfuse.core.attitude import Attitude
from hebbfuse.core.errors import HebbfuseError, require
from hebbfuse.core.frames import GRAVITY_M_S2
from hebbfuse.io.files import PathLike, atomic_path
from hebbfuse_protocol.output import ACCEL_DEAD, GYRO_DEAD

TOPIC, MESSAGE_TYPE = "/imu/data", "sensor_msgs/msg/Imu"
SENSOR_FRAME, VEHICLE_FRAME = "imu_link", "base_link"
BAG_VERSION = 8  # Humble cannot parse the QoS profiles of version 9
NS_PER_S = 10**9
STAMP_END_S = 2**31  # a stamp's seconds are an int32, and a bag's times are unsigned
LATEST_START_S = STAMP_END_S - 30 * 86_400
NO_ESTIMATE = -1.0  # as a covariance's first element; one of all zeros is unknown


def write_bag(path: PathLike, attitudes: Iterable[Attitude], remark: Callable[[str], None]) -> int:
    """Write the consecutive pieces of an attitude, and return the count of messages."""
    parts = filter(len, attitudes)
    if (first := next(parts, None)) is None:
        raise HebbfuseError("the attitude has no rows to write")
    start_s = first.t_s[0]
    shift_s = 0 if 0 <= start_s < LATEST_START_S or not math.isfinite(start_s) else -math.floor(start_s)
    count = 0
    with _open(path) as (writer, connection):
        if shift_s:
            writer.set_custom_data("stamp_minus_log_time_s", str(shift_s))
            remark(f"a ROS stamp cannot hold the log's first time, so each stamp is the log's time {shift_s:+,} s")
        for attitude in chain([first], parts):
            stamps_ns = _stamps_ns(attitude.t_s, shift_s)
            messages = _serialised(in_enu(attitude), stamps_ns)
            for stamp_ns, message in zip(stamps_ns.tolist(), messages, strict=True):
                writer.write(connection, stamp_ns, message)
            count += len(attitude)
    return count


@contextmanager
def _open(path: PathLike) -> Iterator[tuple[Any, Any]]:
    """A writer and its one topic. rosbags writes a folder, whose MCAP file is a whole bag by itself."""
    rosbag2, typesys = (require(f"rosbags.{name}", "ros") for name in ("rosbag2", "typesys"))
    with atomic_path(path) as scratch, TemporaryDirectory(prefix=".", dir=scratch.parent) as folder:
        bag = Path(folder, "attitude")
        writer = rosbag2.Writer(bag, version=BAG_VERSION, storage_plugin=rosbag2.StoragePlugin.MCAP)
        writer.set_compression(rosbag2.CompressionMode.STORAGE, rosbag2.CompressionFormat.ZSTD)
        with writer:
            types = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
            yield writer, writer.add_connection(TOPIC, MESSAGE_TYPE, typestore=types)
        (bag / f"{bag.name}.mcap").replace(scratch)


def _stamps_ns(t_s: Floats, shift_s: int) -> NDArray[np.int64]:
    moved_s = t_s + shift_s
    if not np.all((moved_s >= 0) & (moved_s < STAMP_END_S - 1)):
        raise HebbfuseError("the times run outside what a ROS stamp holds, 0 to 2^31 s; check their unit, or write CSV")
    fraction_s, whole_s = np.modf(moved_s)
    stamps_ns = whole_s.astype(np.int64) * NS_PER_S + np.rint(fraction_s * NS_PER_S).astype(np.int64)
    return stamps_ns.clip(min=1)  # to ROS, a time of zero means that there is none


def _serialised(attitude: Attitude, stamps_ns: NDArray[np.int64]) -> list[bytes]:
    """In little-endian CDR. All messages have one layout, so an array makes them far sooner than a serialiser."""
    frame_id = (VEHICLE_FRAME if attitude.aligned else SENSOR_FRAME).encode() + b"\0"
    padded = len(frame_id) + -(12 + len(frame_id)) % 8  # the floats are aligned, counting from the stamp
    header = [("encoding", "u1", 4), ("sec", "<i4"), ("nanosec", "<u4"), ("length", "<u4"), ("frame_id", f"S{padded}")]
    fields = [
        (name, [("value", "<f8", size), ("covariance", "<f8", 9)])
        for name, size in (("orientation", 4), ("angular_velocity", 3), ("linear_acceleration", 3))
    ]
    messages = np.zeros(len(attitude), [*header, *fields])
    messages["encoding"], messages["length"], messages["frame_id"] = (0, 1, 0, 0), len(frame_id), frame_id
    messages["sec"], messages["nanosec"] = np.divmod(stamps_ns, NS_PER_S)

    orientation = messages["orientation"]
    orientation["value"] = np.roll(attitude.quaternion, -1, axis=1)  # x, y, z, w
    # About the earth's fixed axes. The two level ones share the tilt's error.
    orientation["covariance"][:, 0] = orientation["covariance"][:, 4] = np.radians(attitude.tilt_sd_deg) ** 2 / 2
    orientation["covariance"][:, 8] = np.radians(attitude.heading_sd_deg) ** 2

    force = attitude.linear_m_s2
    if force is not None:
        force = force + rotations.unrotate(attitude.quaternion, [0.0, 0.0, GRAVITY_M_S2])
    for name, values, noise, dead in (
        ("angular_velocity", attitude.rate_rad_s, attitude.noise[0], GYRO_DEAD),
        ("linear_acceleration", force, attitude.noise[1], ACCEL_DEAD),
    ):
        field = messages[name]
        if values is not None:
            field["value"], field["covariance"][:, ::4] = values, np.nan_to_num(noise**2)
        field["covariance"][(attitude.status & dead != 0) | (values is None), 0] = NO_ESTIMATE
    return messages.view(f"V{messages.itemsize}").tolist()
