"""ROS 1 bags, and ROS 2 bags in SQLite or MCAP, through rosbags."""

import re
import struct
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError, require
from hebbfuse.core.log import Log
from hebbfuse.io.tabular.reader import MAX_ROWS
from hebbfuse.io.tabular.table import listed
from hebbfuse.logs.formats import ros_definitions, ros_speeds
from hebbfuse.logs.formats.libraries import parsing
from hebbfuse.logs.formats.places import first_place
from hebbfuse.logs.formats.ros_salvage import MCAP_MAGIC, ROS1_MAGIC, Message, TopicHeader, salvage
from hebbfuse.logs.merge import ImuSeries, Recording, Series, merge
from hebbfuse.logs.options import Options

_IMU, _FIELD, _HEAT = (f"sensor_msgs/msg/{name}" for name in ("Imu", "MagneticField", "Temperature"))
_VECTOR = "geometry_msgs/msg/Vector3Stamped"  # what older drivers publish a compass as
_COMPASS_TOPIC = re.compile(r"(?i)mag(?!e|ing|nitude)")  # and not "image"
_BATTERY = "sensor_msgs/msg/BatteryState"
# In ROS 1 and CDR alike, these messages have their stamp in bytes 4 to 12 and end in float64s. Slicing them out is
# several times quicker than building an object a message. Each entry counts back from the end, in float64s, to a
# vector.
_VECTORS = {_IMU: (24, 12), _FIELD: (12,), _VECTOR: (3,), _HEAT: (2,)}
_SENSORS = (_IMU, _FIELD, _HEAT)  # what a driver may put inside a message of its own
_TESLA_UT = 1e6
_OTHER_CLOCK_S = 0.5
_TOO_LONG = f"it is over the limit of {MAX_ROWS:,} messages on a topic; use a shorter bag"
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
    start = b""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(len(ROS1_MAGIC))
    library = require("rosbags.rosbag1" if start == ROS1_MAGIC else "rosbags.rosbag2", "ros")
    topics: dict[str, _Topic] = {}
    notes = []
    with parsing("ROS bag", _REPAIR):
        try:
            _collect(_indexed(library.Reader(path), is_ros1=start == ROS1_MAGIC), topics)
        except (HebbfuseError, PermissionError):
            raise
        except Exception:
            topics = _salvaged(path) if start.startswith((ROS1_MAGIC, MCAP_MAGIC)) else {}
            if not any(topic.kind == _IMU for topic in topics.values()):
                raise
            notes.append("the bag's index is missing or unreadable; used its messages as far as they are whole")
        recording = _interpret(dict(sorted(topics.items())))
    recording.notes += notes
    return merge(recording, options)


@lru_cache(maxsize=1000)  # a cut bag asks for every message
def _is_wanted(channel: TopicHeader) -> bool:
    kind = channel.msgtype
    is_compass = kind == _VECTOR and bool(_COMPASS_TOPIC.search(channel.topic))
    return kind in (*_SENSORS, _BATTERY) or is_compass or bool(ros_speeds.role(channel.topic, kind))


def _indexed(reader: Any, is_ros1: bool) -> Iterator[Message]:
    with reader:
        channels = {
            each.id: TopicHeader(
                each.topic, each.msgtype, each.msgdef.data if each.msgdef.format.name == "MSG" else "", is_ros1
            )
            for each in reader.connections
        }
        wanted = [each for each in reader.connections if _is_wanted(channels[each.id])]
        if not any(each.msgtype == _IMU and each.msgcount for each in wanted):
            inside = [(each, ros_definitions.parts(channels[each.id], _SENSORS)) for each in reader.connections]
            if not any(each.msgcount and _IMU in parts.values() for each, parts in inside):
                names = listed(dict.fromkeys(f"{each.topic} ({each.msgtype})" for each in reader.connections))
                raise HebbfuseError(
                    f"it has no sensor_msgs/Imu messages; its topics are {names or 'none'}. Record the IMU in that "
                    "type, or export its topic as CSV"
                )
            wanted += [each for each, parts in inside if parts]
        if max(each.msgcount for each in wanted) > MAX_ROWS:
            raise HebbfuseError(_TOO_LONG)
        for connection, arrived_ns, raw in reader.messages(wanted):
            yield from _unwrapped((channels[connection.id], arrived_ns, raw))


def _unwrapped(message: Message) -> Iterable[Message]:
    """The wanted messages that it is or holds."""
    if _is_wanted(message[0]):
        return [message]
    return ros_definitions.unwrap(message, _SENSORS) if ros_definitions.parts(message[0], _SENSORS) else []


def _salvaged(path: Path) -> dict[str, _Topic]:
    topics: dict[str, _Topic] = {}
    try:
        _collect((part for message in salvage(path) for part in _unwrapped(message)), topics)
    except HebbfuseError:
        raise
    except Exception:  # the cut itself, in whatever way it shows
        pass
    return topics


def _collect(messages: Iterable[Message], topics: dict[str, _Topic]) -> None:
    for channel, arrived_ns, raw in messages:
        if not channel.is_ros1 and raw[1] != 1:
            raise HebbfuseError(f"{channel.topic} is not in little-endian CDR, the only ROS 2 encoding supported")
        if channel.msgtype == _BATTERY:
            battery = ros_definitions.deserialize(channel, raw)
            numbers = struct.pack("<d", -battery.current)  # ROS counts discharge as negative
        elif channel.msgtype in _VECTORS:
            numbers = b"".join([raw[-8 * back :][:24] for back in _VECTORS[channel.msgtype]])
        else:
            numbers = ros_speeds.numbers(channel, raw)
        topic = topics.get(channel.topic) or topics.setdefault(channel.topic, _Topic(channel.msgtype))
        topic.arrived_ns.append(arrived_ns)
        topic.stamps += raw[4:12]
        topic.numbers += numbers
        if len(topic.arrived_ns) > MAX_ROWS:
            raise HebbfuseError(_TOO_LONG)


def _interpret(topics: Mapping[str, _Topic]) -> Recording:
    recording = Recording()
    # A name with a dot is that of a field inside another message.
    imu_names = sorted(
        (name for name in topics if topics[name].kind == _IMU), key=lambda name: ("." in name, "raw" not in name)
    )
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
            recording.imus[name if partner == name else f"{name} with {partner}"] = ImuSeries(gyro, accels[partner])
    if not recording.imus:
        raise HebbfuseError(f"{listed(imu_names)} lacks angular_velocity or linear_acceleration; record the raw IMU")
    for kind, worth in ((_FIELD, _TESLA_UT), (_VECTOR, None)):
        for name in (name for name in topics if topics[name].kind == kind):
            recording.compasses[name] = replace(series[name], values=series[name].values[:, :3], worth=worth)
    recording.mag_sign_known = False  # the message leaves the axes to the driver
    recording.offer("temperature", [*column(_HEAT, "imu"), *column(_HEAT)])
    recording.offer("current", column(_BATTERY))
    recording.speeds = ros_speeds.interpret(series, {name: topic.kind for name, topic in topics.items()})
    for name, topic in topics.items():
        if ros_speeds.role(name, topic.kind) == "fix" and not recording.place:
            status, latitude, longitude = topic.values().T
            recording.place = first_place(latitude, longitude, status >= 0, np.array(topic.arrived_ns) / 1e9)
    return recording


def _vector(imu: Series, at: int) -> Series | None:
    """One of an Imu's vectors; None if the driver leaves it empty."""
    values = imu.values[:, at : at + 3]
    return replace(imu, values=values, worth=1.0) if np.nan_to_num(values).any() else None
