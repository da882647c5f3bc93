"""ROS 1 bags, and ROS 2 bags in SQLite or MCAP, through rosbags."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from hebbfuse.errors import HebbfuseError, require
from hebbfuse.log import Floats, Log
from hebbfuse.logs.formats.libraries import parsing
from hebbfuse.logs.merge import Imu, Recording, Series, merge
from hebbfuse.logs.options import Options
from hebbfuse.tabular.reader import MAX_ROWS
from hebbfuse.tabular.table import listed

_IMU, _FIELD, _HEAT = (f"sensor_msgs/msg/{name}" for name in ("Imu", "MagneticField", "Temperature"))
_VECTOR = "geometry_msgs/msg/Vector3Stamped"  # what older drivers publish a compass as
_BATTERY = "sensor_msgs/msg/BatteryState"
# In ROS 1 and CDR alike, these messages have their stamp in bytes 4 to 12 and end in float64s. Slicing them out is
# several times quicker than building an object a message. Each entry counts back from the end, in float64s, to a
# vector.
_VECTORS = {_IMU: (24, 12), _FIELD: (12,), _VECTOR: (3,), _HEAT: (2,)}
_TESLA_UT = 1e6
_OTHER_CLOCK_S = 0.5
_REPAIR = 'if its recording was interrupted, repair it with "rosbag reindex", "ros2 bag reindex" or "mcap recover"'


@dataclass
class _Topic:
    kind: str
    arrived_ns: "array[int]" = field(default_factory=lambda: array("q"))
    stamps: bytearray = field(default_factory=bytearray)
    numbers: bytearray = field(default_factory=bytearray)

    def times(self) -> tuple[Floats, float]:
        """The stamps, or the times of arrival if they stand still; and how far behind the recorder's clock they are."""
        arrived_s = np.array(self.arrived_ns) / 1e9
        seconds, nanoseconds = np.frombuffer(self.stamps, "<u4").reshape(-1, 2).T
        t_s = seconds + nanoseconds / 1e9
        if np.count_nonzero(np.diff(t_s)) < len(t_s) / 20:
            return arrived_s, 0.0
        return t_s, float(np.median(arrived_s - t_s))

    def values(self) -> Floats:
        return np.frombuffer(self.numbers, "<f8").reshape(len(self.arrived_ns), -1)


def read(path: Path, options: Options) -> Log:
    is_ros1 = path.is_file() and _starts_with(path, b"#ROSBAG")
    storage = require("rosbags.rosbag1" if is_ros1 else "rosbags.rosbag2", "ros")
    with parsing("ROS bag", _REPAIR), storage.Reader(path) as reader:
        if not any(each.msgtype == _IMU and each.msgcount for each in reader.connections):
            names = listed(dict.fromkeys(each.topic for each in reader.connections))
            raise HebbfuseError(f"it has no sensor_msgs/Imu messages; its topics are {names or 'none'}")
        topics = _collect(reader, is_ros1)
        recording = _interpret(topics)
    return merge(recording, options)


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def _collect(reader: Any, is_ros1: bool) -> dict[str, _Topic]:
    wanted = [
        each
        for each in reader.connections
        if each.msgtype in (_IMU, _FIELD, _HEAT, _BATTERY) or (each.msgtype == _VECTOR and "mag" in each.topic.lower())
    ]
    counts: dict[str, int] = defaultdict(int)
    for each in wanted:
        counts[each.topic] += each.msgcount
    if max(counts.values()) > MAX_ROWS:
        raise HebbfuseError(f"it is over the limit of {MAX_ROWS:,} messages on a topic; use a shorter bag")
    topics = {each.topic: _Topic(each.msgtype) for each in wanted}
    stores = {each.topic: _type_store(each) for each in wanted if each.msgtype == _BATTERY}
    for connection, arrived_ns, raw in reader.messages(wanted):
        topic = topics[connection.topic]
        if not is_ros1 and raw[1] != 1:
            raise HebbfuseError(f"{connection.topic} is not in little-endian CDR, the only ROS 2 encoding supported")
        if store := stores.get(connection.topic):
            battery = (store.deserialize_ros1 if is_ros1 else store.deserialize_cdr)(raw, _BATTERY)
            topic.numbers += np.array(-battery.current, "<f8").tobytes()  # ROS counts discharge as negative
        else:
            for back in _VECTORS[topic.kind]:
                topic.numbers += raw[-8 * back :][:24]
        topic.arrived_ns.append(arrived_ns)
        topic.stamps += raw[4:12]
    return {name: topic for name, topic in sorted(topics.items()) if topic.arrived_ns}


def _type_store(connection: Any) -> Any:
    """The bag's own definition of a message, where it has one, since BatteryState has gained fields."""
    types = require("rosbags.typesys", "ros")
    if connection.msgdef.format.name != "MSG":
        return types.get_typestore(types.Stores.LATEST)
    store = types.get_typestore(types.Stores.EMPTY)
    store.register(types.get_types_from_msg(connection.msgdef.data, connection.msgtype))
    return store


def _interpret(topics: Mapping[str, _Topic]) -> Recording:
    recording = Recording()
    imu_names = sorted((name for name in topics if topics[name].kind == _IMU), key=lambda name: "raw" not in name)
    _, imu_lag_s = topics[imu_names[0]].times()
    series = {}
    for name, topic in topics.items():
        t_s, lag_s = topic.times()
        note = ""
        if abs(lag_s - imu_lag_s) > _OTHER_CLOCK_S:
            t_s, note = t_s + lag_s - imu_lag_s, f"{name} has a clock of its own; aligned it by the times of arrival"
        series[name] = Series(t_s, topic.values(), note=note)

    def column(kind: str, pattern: str = "") -> Iterator[Series]:
        chosen = (each for name, each in series.items() if topics[name].kind == kind and pattern in name.lower())
        return (replace(each, values=each.values[:, 0]) for each in chosen)

    gyros, accels = ({name: vector for name in imu_names if (vector := _vector(series[name], at))} for at in (0, 3))
    for name, gyro in gyros.items():  # some cameras publish the two on separate topics
        if partner := name if name in accels else next((other for other in accels if other not in gyros), None):
            recording.imus[name if partner == name else f"{name} with {partner}"] = Imu(gyro, accels[partner])
    if not recording.imus:
        raise HebbfuseError(f"{listed(imu_names)} lacks angular_velocity or linear_acceleration; record the raw IMU")
    for kind, worth in ((_FIELD, _TESLA_UT), (_VECTOR, None)):
        for name in (name for name in topics if topics[name].kind == kind):
            recording.compasses[name] = replace(series[name], values=series[name].values[:, :3], worth=worth)
    recording.mag_sign_known = False  # the message leaves the axes to the driver
    recording.offer("temperature", [*column(_HEAT, "imu"), *column(_HEAT)])
    recording.offer("current", column(_BATTERY))
    return recording


def _vector(imu: Series, at: int) -> Series | None:
    """One of an Imu's vectors; None if the driver leaves it empty."""
    values = imu.values[:, at : at + 3]
    return replace(imu, values=values, worth=1.0) if np.nan_to_num(values).any() else None
