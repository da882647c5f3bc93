"""One known motion, written in each log format, so that every reader can be checked against the same numbers."""

import io
import struct
import zipfile
from dataclasses import dataclass

import numpy as np

from support.blackbox_encoder import END, Encoder, Field

G = 9.80665


@dataclass(frozen=True)
class Motion:
    """Rows at 100 Hz in rad/s, m/s² and µT. The compass changes in every fifth row."""

    t_s: np.ndarray
    gyro: np.ndarray
    accel: np.ndarray
    mag: np.ndarray
    current: np.ndarray

    @property
    def t_us(self):
        return np.rint(self.t_s * 1e6).astype(int).tolist()


def motion(rows=400):
    t_s = 10 + np.arange(rows) / 100
    waves = np.sin(t_s[:, None] * [1.1, 1.7, 2.3] + [0, 1, 2])
    mag = (np.array([20, -5, 40]) + 10 * waves).round(1)[np.arange(rows) // 5 * 5]
    return Motion(t_s, waves.round(3), (waves[:, ::-1] + [0, 0, -G]).round(3), mag, (10 + 5 * waves[:, 0]).round(2))


def speed_samples(truth):
    """{row: (speed, airspeed, valid)} at 10 Hz. The source is at fault after 1 s, and silent from 2.5 to 5.5 s."""
    rows = [row for row in range(10, len(truth.t_s), 10) if not 250 <= row < 550]
    return {row: (5 + row / 100, 20 - row / 100, not 100 <= row < 150) for row in rows}


def assert_speed(log, name, *, late_rows=0):
    """The log of `motion(600)` holds `speed_samples`. Row 440 is exactly two seconds old, so it may go either way."""
    rows = np.arange(600) - late_rows
    sampled = np.where((rows >= 250) & (rows < 550), 240, rows // 10 * 10)
    expected = 5 + sampled / 100 if name == "speed" else 20 - sampled / 100
    expected[(rows < 10) | ((rows >= 100) & (rows < 150)) | ((rows > 440) & (rows < 550))] = np.nan
    sure = abs(np.arange(600) - 440) > late_rows
    np.testing.assert_allclose(log.extras[name][sure], expected[sure], atol=1e-5)


def assert_reads_as(log, truth, *, tolerance=1e-4, mag_ut=None):
    """The log holds the motion, in its own units."""
    np.testing.assert_allclose(log.t_s - log.t_s[0], truth.t_s - truth.t_s[0], atol=1e-6)
    np.testing.assert_allclose(log.gyro * log.units.gyro_rad_s, truth.gyro, atol=tolerance)
    np.testing.assert_allclose(log.accel * log.units.accel_m_s2, truth.accel, atol=tolerance)
    fresh = ~np.isnan(log.mag[:, 0])
    assert np.array_equal(np.flatnonzero(fresh), np.arange(0, len(log), 5))
    np.testing.assert_allclose(log.mag[fresh] * (mag_ut or log.units.mag_ut), truth.mag[::5], atol=tolerance)


def assert_sound(log):
    """The log keeps the promises of its type."""
    assert log.gyro.shape == log.accel.shape == (len(log), 3)
    assert np.isfinite(log.t_s).all()
    assert (np.diff(log.t_s) >= 0).all()
    assert np.isfinite(log.gyro).all()
    for values in (log.accel, *log.extras.values(), *([] if log.mag is None else [log.mag])):
        assert len(values) == len(log)
        assert values.dtype == float
        assert not np.isinf(values).any()


def damaged(content, seed):
    """The content cut short, or with stretches overwritten, lost or repeated, most often near its start."""
    rng = np.random.default_rng(seed)
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 3, 20])):
        at, size = int(len(data) * rng.random() ** rng.choice([1, 4])), rng.choice([1, 1, 4, 100])
        fillings = [rng.bytes(size), bytes(size), b"\xff" * size, b"", data[at : at + size] * 2]
        data[at : at + size] = fillings[rng.integers(len(fillings))]
    return bytes(data[: rng.integers(len(data) + 1)] if rng.random() < 0.3 else data)


TITLES = "t (s),gx (rad/s),gy (rad/s),gz (rad/s),ax (m/s^2),ay (m/s^2),az (m/s^2),mx (uT),my (uT),mz (uT)"


def table(titles, *columns):
    rows = np.column_stack(columns).tolist()
    return "".join(f"{line}\n" for line in [titles, *(",".join(f"{cell:.15g}" for cell in row) for row in rows)])


def csv_text(truth, titles=TITLES):
    return table(titles, truth.t_s, truth.gyro, truth.accel, truth.mag)


def ulog(topics, parameters=None):
    """A PX4 ULog of {(name, instance): {field: values}}. Fields are float32, or uint64 if their values are whole."""

    def message(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    formats, subscriptions, data = {}, [], []
    for number, ((name, instance), fields) in enumerate(topics.items()):
        arrays = {key: np.asarray(values) for key, values in fields.items()}
        types = {
            key: ("uint64_t", "<u8") if values.dtype.kind == "i" else ("float", "<f4") for key, values in arrays.items()
        }
        sizes = {key: f"[{values.shape[1]}]" if values.ndim > 1 else "" for key, values in arrays.items()}
        text = f"{name}:" + "".join(f"{types[key][0]}{sizes[key]} {key};" for key in arrays)
        formats[name] = message("F", text.encode())
        subscriptions.append(message("A", struct.pack("<BH", instance, number) + name.encode()))
        for row, time in enumerate(arrays["timestamp"]):
            body = b"".join(np.array(values[row], types[key][1]).tobytes() for key, values in arrays.items())
            data.append((time, message("D", struct.pack("<H", number) + body)))
    records = [record for _, record in sorted(data, key=lambda each: each[0])]
    settings = []
    for name, value in (parameters or {}).items():
        kind, code = ("int32_t", "<i") if isinstance(value, int) else ("float", "<f")
        key = f"{kind} {name}".encode()
        settings.append(message("P", bytes([len(key)]) + key + struct.pack(code, value)))
    return b"".join([b"ULog\x01\x12\x35\x01", bytes(8), *formats.values(), *settings, *subscriptions, *records])


def px4_topics(truth):
    t_us = np.array(truth.t_us)
    return {
        ("sensor_combined", 0): {"timestamp": t_us, "gyro_rad": truth.gyro, "accelerometer_m_s2": truth.accel},
        ("vehicle_magnetometer", 0): {"timestamp": t_us[::5], "magnetometer_ga": truth.mag[::5] / 100},
        ("battery_status", 0): {"timestamp": t_us, "current_a": truth.current},
    }


def px4_speed_fields(truth):
    """The fields of a GPS topic and of airspeed_validated."""
    samples = speed_samples(truth)
    speed, air, valid = np.array(list(samples.values())).T
    t_us = np.array(truth.t_us)[list(samples)]
    gps = {"timestamp": t_us, "timestamp_sample": t_us - 100_000, "vel_m_s": speed, "fix_type": 1 + 2 * valid}
    pitot = {"timestamp": t_us, "indicated_airspeed_m_s": 0.9 * air, "true_airspeed_m_s": air}
    return gps, pitot | {"airspeed_source": valid}


def px4_speed_topics(truth):
    gps, pitot = px4_speed_fields(truth)
    return px4_topics(truth) | {("vehicle_gps_position", 0): gps, ("airspeed_validated", 0): pitot}


def ardupilot_speed_records(truth, *, old=False):
    """As `ardupilot_records`, with a GPS and a pitot tube. In the new layout, each has an unused twin before it."""
    formats, records = ardupilot_records(truth, old=old)
    if old:
        formats |= {"GPS": ("BIfI", "Status,TimeMS,Spd,T"), "ARSP": ("IfB", "TimeMS,Airspeed,U")}
    else:
        formats |= {"GPS": ("QBBfB", "TimeUS,I,Status,Spd,U"), "ARSP": ("QBfBB", "TimeUS,I,Airspeed,U,H")}
    for row, (speed, air, valid) in speed_samples(truth).items():
        t_us, status = truth.t_us[row], 3 if valid else 1
        if old:
            t_ms = t_us // 1000
            records += [("GPS", [status, 604_000_000 + t_ms, speed, t_ms]), ("ARSP", [t_ms, air, int(valid)])]
        else:
            records += [("GPS", [t_us, 0, 3, 99, 0]), ("GPS", [t_us, 1, status, speed, 1])]
            records += [("ARSP", [t_us, 0, 99, 0, 1]), ("ARSP", [t_us, 1, air, 1, int(valid)])]
    return formats, records


def ardupilot_records(truth, *, old=False):
    """({name: (codes, columns)}, [(name, values)]). The second IMU reads double, and the first compass zeros."""
    clock, time_code = ("TimeMS", "I") if old else ("TimeUS", "Q")
    imu, mag = "GyrX,GyrY,GyrZ,AccX,AccY,AccZ", "MagX,MagY,MagZ"
    if old:
        formats = {name: ("I" + "f" * 6, f"{clock},{imu}") for name in ("IMU", "IMU2")}
        formats |= {name: ("Ihhh", f"{clock},{mag}") for name in ("MAG", "MAG2")}
        formats["CURR"] = ("IhH", f"{clock},Curr,Vcc")
    else:
        formats = {
            "IMU": (time_code + "B" + "f" * 6, f"{clock},I,{imu}"),
            "MAG": (time_code + "Bhhh", f"{clock},I,{mag}"),
            "BAT": (time_code + "Bf", f"{clock},Inst,Curr"),
        }
    records = []
    for row, t_us in enumerate(truth.t_us):
        time = t_us // 1000 if old else t_us
        for number in (0, 1):
            sensors = {"IMU": (np.append(truth.gyro[row], truth.accel[row]) * (1 + number)).tolist()}
            if row % 5 == 0:
                sensors["MAG"] = np.rint(truth.mag[row] * 10 * number).astype(int).tolist()
            for name, values in sensors.items():
                records.append(
                    (f"{name}2" if number else name, [time, *values]) if old else (name, [time, number, *values])
                )
        current = float(truth.current[row])
        records.append(("CURR", [time, round(current * 100), 5000]) if old else ("BAT", [time, 0, current]))
    return formats, records


def dataflash(formats, records):
    kinds = {name: number for number, name in enumerate(formats, 1)}
    packings = {name: struct.Struct("<" + codes.replace("N", "16s")) for name, (codes, _) in formats.items()}
    parts = []
    for name, (codes, columns) in formats.items():
        body = kinds[name], 3 + packings[name].size, name.encode(), codes.encode(), columns.encode()
        parts.append(b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", *body))
    parts += [bytes([0xA3, 0x95, kinds[name]]) + packings[name].pack(*row) for name, row in records]
    return b"".join(parts)


def dataflash_text(formats, records):
    lines = ["FMT, 128, 89, FMT, BBnNZ, Type,Length,Name,Format,Columns"]
    lines += [
        f"FMT, {kind}, 0, {name}, {codes}, {columns}" for kind, (name, (codes, columns)) in enumerate(formats.items())
    ]
    lines += [", ".join(map(str, [name, *row])) for name, row in records]
    return "".join(f"{line}\r\n" for line in lines).encode()


def tlog(truth, *, version=2, highres=False, speeds=()):
    """`speeds` names the messages, of VFR_HUD and GPS_RAW_INT, that carry `speed_samples`."""
    from pymavlink.dialects.v20 import common

    link = common.MAVLink(None, srcSystem=1, srcComponent=1)
    messages = [link.heartbeat_encode(2, 12 if highres else 3, 0, 0, 0)]
    samples, valid = speed_samples(truth), True
    for row, t_us in enumerate(truth.t_us):
        accel, gyro, mag = truth.accel[row], truth.gyro[row], truth.mag[row]
        if highres:
            messages.append(link.highres_imu_encode(t_us, *accel, *gyro, *mag / 100, 0, 0, 0, 25, 0))
        else:
            counts = np.rint(np.concatenate([accel * 1000 / G, gyro * 1000, mag * 10])).astype(int)
            messages.append(link.raw_imu_encode(t_us, *counts))
        speed, air, valid = samples.get(row, (None, None, valid))
        sensors = 0b110111, 0b110111, 0b110111 if valid else 0b111
        messages.append(link.sys_status_encode(*sensors, 0, 0, round(truth.current[row] * 100), *[0] * 7))
        if speed and "VFR_HUD" in speeds:
            messages.append(link.vfr_hud_encode(air, speed + ("GPS_RAW_INT" in speeds), 0, 50, 0, 0))
        if speed and "GPS_RAW_INT" in speeds:
            fix, cm_s = (3, round(speed * 100)) if valid else (1, 7) if row < 130 else (3, 0xFFFF)
            messages.append(link.gps_raw_int_encode(t_us, fix, 0, 0, 0, 0, 0, cm_s, 0, 9))
    stamp = struct.pack(">Q", 1_700_000_000_000_000)
    return b"".join(stamp + message.pack(link, force_mavlink1=version == 1) for message in messages)


def blackbox(truth, *, firmware="Betaflight 4.5.0 (0) STM32F405", current="amperageLatest", speeds=False, more=None):
    """One flight, in tenths of a degree a second, with every eighth frame a key frame. `more` gives further fields.

    `speeds` adds GPS frames and, for INAV, their type of fix, a temperature, and `truth.current` as the airspeed.
    """
    is_inav = firmware.startswith("INAV")
    columns = {"loopIteration": np.arange(len(truth.t_s)), "time": truth.t_us, current: truth.current * 100}
    vectors = {"magADC": truth.mag * 10, "gyroADC": np.degrees(truth.gyro) * 10, "accSmooth": truth.accel / G * 4096}
    columns |= {f"{name}[{axis}]": values[:, axis] for name, values in vectors.items() for axis in range(3)}
    columns |= ({"AirSpeed": truth.current * 100} if speeds and is_inav else {}) | (more or {})
    codes = [(6, 9), (2, 0), *[(1, 6)] * 4, *[(3, 0)] * (len(columns) - 6)]
    fields = {
        "I": [Field(name) for name in columns],
        "P": [Field(name, *code) for name, code in zip(columns, codes, strict=True)],
        "S": [Field("IMUTemperature")],
        "H": [Field("GPS_home[0]"), Field("GPS_home[1]")],
        "G": [Field("GPS_coord[0]", 7), Field("GPS_coord[1]", 7), Field("GPS_numSat"), Field("GPS_speed")],
    }
    fields["G"] += [Field("GPS_fixType")] if is_inav else []
    headers = {
        "I interval": 8,
        "P interval": "1/1",
        "Firmware revision": firmware,
        "Log start datetime": "2024-05-06T07:08:09.000+00:00",
        "gyro_scale": "0x3f800000",
        "blackbox_high_resolution": 1,
        "acc_1G": 4096,
        "currentSensor": "0,400",
    }
    encoder, samples = Encoder(fields, headers), speed_samples(truth) if speeds else {}
    for index, frame in enumerate(np.rint(np.broadcast_arrays(*columns.values())).astype(int).T.tolist()):
        encoder.write("P" if index % 8 else "I", frame)
        if index in samples:
            speed, _, valid = samples[index]
            gps = [9, round(speed * 100), 2 * valid] if is_inav else [9 * valid, round(speed * 100)]
            encoder.write("G", [*encoder.write("H", [-336_000_000, 1_512_000_000]), *gps])
            if is_inav:
                encoder.write("S", [200 + index if valid else -1250])
    return bytes(encoder.content + END)


def ros_bag(path, truth, storage, *, split=False, mag_clock_s=0.0, mag_scale=1e-6, speeds=None, wrapped=False):
    """Write a bag: `storage` is "ros1", "sqlite3" or "mcap". `split` puts gyro and accelerometer on separate topics.

    `speeds` gives {topic: (type, function)}. From one of `speed_samples`, the function makes a twist's linear
    velocity, a vector, a HUD's two speeds or a fix's status. `wrapped` puts the sensors, unstamped, in a driver's own
    message.
    """
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    is_ros1 = storage == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.LATEST)
    hud = "std_msgs/Header header\nfloat32 airspeed\nfloat32 groundspeed\nint16 heading\n"
    hud += "float32 throttle\nfloat32 altitude\nfloat32 climb"
    store.register(get_types_from_msg(hud, "mavros_msgs/msg/VfrHud"))
    reading = "std_msgs/Header header\nstring chip\nsensor_msgs/Imu imu\nsensor_msgs/MagneticField field"
    store.register(get_types_from_msg(reading, "driver/msg/Reading"))
    serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr

    def make(name, *values):
        return store.types[name.replace("/", "/msg/")](*values)

    def header(t_ns):
        sequence = [0] if is_ros1 else []
        return make("std_msgs/Header", *sequence, make("builtin_interfaces/Time", *divmod(t_ns, 10**9)), "imu")

    def vector(values):
        return make("geometry_msgs/Vector3", *values)

    def imu(t_ns, gyro, accel):
        turn = make("geometry_msgs/Quaternion", 0.5, 0.5, 0.5, 0.5)
        return make("sensor_msgs/Imu", header(t_ns), turn, spread, vector(gyro), spread, vector(accel), spread)

    def of_speed(kind, t_ns, values):
        if kind == "VfrHud":
            return make("mavros_msgs/VfrHud", header(t_ns), *values, 90, 0.5, 100.0, 1.0)
        if kind == "Vector3Stamped":
            return make("geometry_msgs/Vector3Stamped", header(t_ns), vector(values))
        if kind == "NavSatFix":
            status = make("sensor_msgs/NavSatStatus", values, 1)
            return make("sensor_msgs/NavSatFix", header(t_ns), status, 1.0, 2.0, 3.0, spread, 0)
        twist = make("geometry_msgs/Twist", vector(values), vector([1, 2, 3]))
        if kind != "TwistStamped":
            twist = make("geometry_msgs/TwistWithCovariance", twist, np.ones(36))
        if kind != "Odometry":
            return make(f"geometry_msgs/{kind}", header(t_ns), twist)
        place, turn = make("geometry_msgs/Point", 1, 2, 3), make("geometry_msgs/Quaternion", 0, 0, 0, 1)
        pose = make("geometry_msgs/PoseWithCovariance", make("geometry_msgs/Pose", place, turn), np.ones(36))
        return make("nav_msgs/Odometry", header(t_ns), "base_link", pose, twist)

    samples = speed_samples(truth)
    spread, none = np.ones(9), np.zeros(0, np.float32)
    plugin = None if is_ros1 else rosbag2.StoragePlugin[storage.upper()]
    connections = {}
    with rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9, storage_plugin=plugin) as writer:
        for row, t_us in enumerate(truth.t_us):
            t_ns, gyro, accel = 1_700_000_000 * 10**9 + t_us * 1000, truth.gyro[row], truth.accel[row]
            if split:
                messages = {"/gyro": imu(t_ns, gyro, [0, 0, 0]), "/accel": imu(t_ns, [0, 0, 0], accel)}
            else:
                messages = {"/imu/data": imu(t_ns, 2 * gyro, accel), "/imu/data_raw": imu(t_ns, gyro, accel)}
            if row % 5 == 0:
                stamp, field = header(t_ns + round(mag_clock_s * 1e9)), vector(truth.mag[row] * mag_scale)
                messages["/imu/mag"] = make("sensor_msgs/MagneticField", stamp, field, spread)
                messages["/imu/temperature"] = make("sensor_msgs/Temperature", header(t_ns), 20 + row / 100, 0.0)
                state = 12.0, 30.0, -truth.current[row], 0.0, 0.0, 0.0, 0.0, 0, 0, 0, True, none, none, "", ""
                messages["/battery"] = make("sensor_msgs/BatteryState", header(t_ns), *state)
            if wrapped:
                field = make("sensor_msgs/MagneticField", header(0), vector(truth.mag[row] * mag_scale), spread)
                messages = {"/imu": make("driver/Reading", header(t_ns), "abc", imu(0, gyro, accel), field)}
            if speeds and row in samples:
                messages |= {name: of_speed(kind, t_ns, of(*samples[row])) for name, (kind, of) in speeds.items()}
            for topic, message in messages.items():
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=store)
                writer.write(connections[topic], t_ns + 3_000_000, serialize(message, kind))
    return path


def sensor_logger(truth, *, sign=1.0):
    """Sensor Logger's tables by file name, with gravity kept apart."""
    gravity = np.tile([0, 0, -G], (len(truth.t_s), 1))
    sensors = {
        "Gyroscope": truth.gyro,
        "Accelerometer": sign * (truth.accel - gravity),
        "Gravity": sign * gravity,
        "Magnetometer": truth.mag,
    }
    times = 1.7e18 + truth.t_s * 1e9, truth.t_s
    return {
        f"{name}.csv": table("time,seconds_elapsed,z,y,x", *times, values[:, ::-1]) for name, values in sensors.items()
    }


def phyphox(truth):
    def one(title, unit, values, step=1):
        titles = ",".join(['"Time (s)"', *(f'"{title} {axis} ({unit})"' for axis in "xyz"), f'"Absolute ({unit})"'])
        return table(titles, truth.t_s[::step], values[::step], np.linalg.norm(values[::step], axis=1))

    return {
        "Accelerometer.csv": one("Acceleration", "m/s^2", truth.accel),
        "Linear Acceleration.csv": one("Linear Acceleration", "m/s^2", truth.accel + np.array([0, 0, G])),
        "Gyroscope.csv": one("Gyroscope", "rad/s", truth.gyro),
        "Magnetometer.csv": one("Magnetic field", "µT", truth.mag, 5),
        "meta/device.csv": '"property","value"\n"version","1.1.16"\n',
        "meta/time.csv": '"event","experiment time","system time"\n"START",0.0,1.7E9\n"PAUSE",4.0,1.7E9\n',
    }


def phyphox_location(truth):
    rows = [(truth.t_s[row], 48, speed if valid else np.nan) for row, (speed, _, valid) in speed_samples(truth).items()]
    return {"Location.csv": table('"Time (s)","Latitude (°)","Velocity (m/s)"', rows).replace("nan", "NaN")}


def write_folder(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return content.getvalue()
