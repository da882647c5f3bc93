"""The autopilot's own estimate, read straight from its log by the format's library. hebbfuse's readers never see it."""

import numpy as np
from scipy.spatial.transform import Rotation

FLIGHTS = [
    "px4/hand_moved_v1.12.ulg",
    "px4/hover_v1.16.ulg",
    "px4/old_layout.ulg",
    "ardupilot/copter3.3.bin",
    "ardupilot/copter4.5_112A.BIN",
    "ardupilot/copter4.5_compensated.BIN",
]


def attitude(path):
    """Times in seconds, and the rotations from forward-right-down to north-east-down."""
    if path.suffix == ".ulg":
        from pyulog import ULog

        fields = ULog(str(path), ["vehicle_attitude"]).get_dataset("vehicle_attitude").data
        quaternions = np.column_stack([fields[f"q[{index}]"] for index in range(4)])
        return fields["timestamp"] / 1e6, Rotation.from_quat(quaternions, scalar_first=True)
    records = dataflash_records(path, "ATT")
    t_s = [record["TimeUS"] / 1e6 if "TimeUS" in record else record["TimeMS"] / 1e3 for record in records]
    angles = [[record[name] for name in ("Yaw", "Pitch", "Roll")] for record in records]
    return np.array(t_s), Rotation.from_euler("ZYX", angles, degrees=True)


def dataflash_records(path, name):
    from pymavlink.DFReader import DFReader_binary

    with DFReader_binary(str(path)) as reader:
        return [record.to_dict() for record in iter(lambda: reader.recv_match(type=name), None)]


def tilt_differences_deg(path, t_s, quaternions):
    """At each of the autopilot's estimates, the angle between its down and that of the NED quaternions."""
    own_t_s, own = attitude(path)
    rows = np.searchsorted(t_s, own_t_s).clip(0, len(t_s) - 1)
    ours = Rotation.from_quat(quaternions[rows], scalar_first=True)
    cosines = np.sum(own.inv().apply([0, 0, 1]) * ours.inv().apply([0, 0, 1]), axis=1)
    return np.degrees(np.arccos(cosines.clip(-1, 1)))
