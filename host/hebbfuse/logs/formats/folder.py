"""A folder or zip with one table a sensor, as phone apps and ulog2csv write."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from hebbfuse.core.arrays import Floats
from hebbfuse.core.errors import HebbfuseError
from hebbfuse.core.frames import GRAVITY_M_S2
from hebbfuse.core.log import Log
from hebbfuse.io.tabular import TableStream
from hebbfuse.io.tabular.table import listed
from hebbfuse.logs import titles
from hebbfuse.logs.formats import px4
from hebbfuse.logs.formats.libraries import parsing
from hebbfuse.logs.merge import ImuSeries, Recording, Series, merge
from hebbfuse.logs.options import Options
from hebbfuse.logs.position_columns import find_place, find_positions
from hebbfuse.logs.rows import join
from hebbfuse.logs.sensor_columns import stack
from hebbfuse.logs.speed_titles import Speed, find_speeds
from hebbfuse.logs.text import stream_table
from hebbfuse.logs.time_columns import Time, find_time
from hebbfuse.logs.titles import SENSORS, Title, Triple

MAX_TABLES = 500
_ENDING = r"\.(?i:(csv|tsv|txt|log|dat)(\.gz)?)$"
_TABLE = re.compile(rf"(?!(.*/)?(\.|__MACOSX)).*{_ENDING}")
_ULOG2CSV = re.compile(rf"(.*?)_?({'|'.join(px4.TOPICS)})_(\d)\.csv(\.gz)?")
_HOW_TO_NAME = "name the files by sensor, and their columns as in --columns t,x,y,z"
_SENSOR_LOGGER_TIME = "seconds_elapsed"
# By a word of a file's name, what is added to its sensors' rank: raw values first, those without gravity last.
_PREFERENCE = {"uncal|raw": -100, "total": -50, "linear|user|without": 100, "watch|wrist|headphone|high g": 200}

TimeUnits = dict[tuple[str, ...], float | None]  # by a time's titles, its unit in the first table read


@dataclass(frozen=True)
class _File:
    path: PurePosixPath
    size: int
    open: Callable[[], IO[bytes]]

    @contextmanager
    def table(self, options: Options) -> Iterator[TableStream]:
        with self.open() as source:
            yield TableStream(source, self.path.name, self.size, options.titles)


@dataclass(frozen=True)
class _Sensor:
    file: _File
    triple: Triple
    rank: int
    is_sensor_logger: bool


@dataclass(frozen=True)
class _Speed:
    file: _File
    name: str
    columns: Speed
    notes: list[str]


def tables_in(folder: Path) -> Iterator[Path]:
    """The files that may hold a sensor."""
    found = chain(folder.glob("*"), folder.glob("*/*"), folder.glob("*/*/data.csv"))
    return (each for each in found if _TABLE.fullmatch(each.relative_to(folder).as_posix()) and each.is_file())


def read(path: Path, options: Options) -> Log:
    if path.is_dir():
        named = ((PurePosixPath(each.relative_to(path).as_posix()), each) for each in tables_in(path))
        files = (_File(name, each.stat().st_size, partial(io.FileIO, each)) for name, each in named)
        return _read_files(files, options)
    with parsing("zip file"), zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
        if any(each.flag_bits & 1 for each in entries):
            raise HebbfuseError("it is encrypted; unpack it first")
        if any(each.filename == "[Content_Types].xml" for each in entries):
            raise HebbfuseError("it is a spreadsheet; save it as CSV")
        files = (_File(PurePosixPath(each.filename), each.file_size, partial(archive.open, each)) for each in entries)
        return _read_files(files, options)


def _read_files(entries: Iterator[_File], options: Options) -> Log:
    files = sorted(
        islice((each for each in entries if _TABLE.fullmatch(str(each.path))), MAX_TABLES + 1),
        key=lambda each: each.path,
    )
    if not files:
        raise HebbfuseError("it holds no tables of text; if there is a log of another format inside, give that file")
    if len(files) > MAX_TABLES:
        raise HebbfuseError(f"it holds over {MAX_TABLES} tables; give the folder of one recording")
    if topics := _ulog2csv_tables(files):
        return _read_ulog2csv(topics, options)
    sensors, with_extras, speeds, with_position, faults = _survey(files, options)
    for sensor in ("gyro", "accel"):
        if not sensors[sensor]:
            hint = faults[0] if faults else _HOW_TO_NAME
            raise HebbfuseError(f"found no {SENSORS[sensor]} in {listed(each.path.name for each in files)}; {hint}")
    places = {each.file.path.parent for each in sensors["gyro"]}
    whole = {each.file for each in sensors["gyro"]} & {each.file for each in sensors["accel"] if each.rank < 200}
    if len(places) > 1 or len(whole) > 1:
        logs = sorted(map(str, places if len(places) > 1 else (file.path for file in whole)))
        raise HebbfuseError(f"it holds several logs ({listed(logs)}); give one of them")
    sensors = {
        name: [each for each in found if each.file.path.parent in places] or found for name, found in sensors.items()
    }
    used = {each.file for each in chain(*sensors.values())} | {each.file for each in speeds} | set(with_extras)
    if whole and used == whole:
        with whole.pop().table(options) as table:
            return _with_place(join(stream_table(table, options, limited=True)), with_position, options)
    time_units: TimeUnits = {}
    recording = _read_sensors(sensors, files, options, time_units)
    recording.notes += [f"left out {fault}" for fault in faults]
    for file, extras in with_extras.items():
        wanted = [extra.title for extra in extras.values()]
        t_s, columns = _read_table(file, wanted, options, recording.notes, time_units)
        for name in extras.keys() - recording.extras.keys():
            recording.offer(name, [Series(t_s, extras[name].values(columns))])
    recording.extras = dict(sorted(recording.extras.items()))
    for speed in sorted(speeds, key=lambda each: each.columns.rank):
        _add_speed(recording, speed, options, time_units)
    return _with_place(merge(recording, options), with_position, options)


def _with_place(log: Log, files: list[_File], options: Options) -> Log:
    """The log with the first valid fix of any table. One that cannot be read costs only the place."""
    for file in files:
        with suppress(HebbfuseError), file.table(options) as table:
            if not log.place and (positions := find_positions(table.numeric)):
                columns = table.read(list({title for position in positions for title in position.titles}))
                log = replace(log, place=find_place(positions, columns, log.t_s))
    return log


def _add_speed(recording: Recording, speed: _Speed, options: Options, time_units: TimeUnits) -> None:
    """A table of speeds that cannot be read costs only the speed."""
    label = speed.file.path.name
    try:
        t_s, columns = _read_table(speed.file, speed.columns.titles, options, recording.notes, time_units)
        if options.rate_hz and all(len(t_s) != len(imu.gyro.t_s) for imu in recording.imus.values()):
            raise HebbfuseError("its rows are not the gyro's, so --rate cannot time them")
    except HebbfuseError as error:
        recording.notes.append(f"left out the {speed.name} of {label}: {error}")
        return
    values = speed.columns.values(columns)
    note = "; ".join([*speed.notes, *speed.columns.unit_notes()])
    recording.speeds[speed.name].setdefault(label, Series(t_s, values, note=note).where(~np.isnan(values)))


def _ulog2csv_tables(files: list[_File]) -> dict[_File, re.Match[str]]:
    """Other names end as a topic's does, such as estimator_aid_src_airspeed, so the gyro's tables give the start."""
    topics = {file: found for file in files if (found := _ULOG2CSV.fullmatch(file.path.name))}
    logs = {file.path.parent / found[1] for file, found in topics.items() if found[2] in px4.GYRO_TOPICS}
    return {file: found for file, found in topics.items() if file.path.parent / found[1] in logs}


def _read_ulog2csv(files: Mapping[_File, re.Match[str]], options: Options) -> Log:
    if len(logs := {str(file.path.parent / found[1]) for file, found in files.items()}) > 1:
        raise HebbfuseError(f"it holds the tables of several logs ({listed(sorted(logs))}); keep one log's in a folder")
    topics, notes = {}, []
    for file, found in files.items():
        with file.table(options) as table:
            columns = table.read(table.numeric)
            table.require_numbers(columns)
            notes += [f"{table.name}: {note}" for note in table.notes()]
        columns = {title.casefold(): values for title, values in columns.items()}
        if "timestamp" in columns:
            topics[found[2], int(found[3])] = Time(("timestamp",), None).timed(columns)
    with parsing("set of ulog2csv tables", "give the .ulg file itself"):
        recording = px4.interpret(topics)
    recording.notes += notes
    return merge(recording, options)


def _survey(
    files: list[_File], options: Options
) -> tuple[dict[str, list[_Sensor]], dict[_File, dict[str, titles.Extra]], list[_Speed], list[_File], list[str]]:
    """From the titles alone: each sensor's tables, best first; those with extras, speeds or a position; the faults."""
    sensors: dict[str, list[_Sensor]] = {sensor: [] for sensor in SENSORS}
    with_extras, speeds, with_position, faults = {}, [], [], []
    for file in files:
        name = re.sub(_ENDING, "", file.path.name)
        if titles.is_derived(f"{file.path.parent.name} {name}"):
            continue
        try:
            with file.table(options) as table:
                if not table.layout.titled:
                    raise HebbfuseError(f"its columns have no titles; {_HOW_TO_NAME}")
                find_time(table, options, [])
                triples = titles.find_triples(table.layout.titles, titles.sensor_named(name))
        except HebbfuseError as error:
            if titles.sensor_named(name) or len(files) == 1:
                faults.append(str(error) if str(error).startswith(file.path.name) else f"{file.path.name}: {error}")
            continue
        is_sensor_logger = _SENSOR_LOGGER_TIME in map(str.casefold, table.numeric)
        bonus = sum(value for words, value in _PREFERENCE.items() if Title.parse(name).says(words))
        for triple in triples:
            sensors[triple.sensor].append(_Sensor(file, triple, triple.rank + bonus, is_sensor_logger))
        if find_positions(table.numeric):
            with_position.append(file)
        notes: list[str] = []
        found, others = find_speeds(table.numeric, notes, name)
        speeds += [_Speed(file, each, columns, notes) for each, columns in found.items()]
        extras = titles.find_extras(others, known_only=True)
        if extras and (triples or not is_sensor_logger):  # its other tables are about the phone's battery
            with_extras[file] = extras
    ranked = {name: sorted(found, key=lambda each: each.rank) for name, found in sensors.items()}
    return ranked, with_extras, speeds, with_position, faults


def _read_table(
    file: _File, wanted: list[str], options: Options, notes: list[str], time_units: TimeUnits, is_slow: bool = True
) -> tuple[Floats, Mapping[str, Floats]]:
    """On a clock of `time_units` if it has one. A slow table's steps do not show the unit, so it takes that too."""
    with file.table(options) as table:
        time = find_time(table, options, [], wanted, time_units)
        needed = [*time.columns, *wanted]
        columns = time.timed(table.read(needed))
        table.require_numbers(needed)
    clock = time.clock(time_units.get(time.columns) if is_slow else None)
    t_s = clock.seconds(time.written(columns) if time.columns else np.arange(float(len(columns[wanted[0]]))))
    time_units.setdefault(time.columns, clock.unit_s)
    notes += [f"{table.name}: {note}" for note in table.notes() + clock.notes()]
    return t_s, columns


def _read_sensors(
    sensors: Mapping[str, list[_Sensor]], files: list[_File], options: Options, time_units: TimeUnits
) -> Recording:
    recording = Recording(mag_sign_known=sensors["gyro"][0].is_sensor_logger)

    def series(sensor: _Sensor) -> Series:
        wanted = list(sensor.triple.titles)
        t_s, columns = _read_table(sensor.file, wanted, options, recording.notes, time_units, is_slow=False)
        found = Series(t_s, stack(columns, sensor.triple), sensor.triple.worth)
        if not sensor.is_sensor_logger:
            return found
        found = replace(found, worth=1.0)
        return _specific_force(found, sensor, files, options) if sensor.triple.sensor == "accel" else found

    accels = sensors["accel"]
    for index, gyro in enumerate(sensors["gyro"]):
        accel = accels[index if index < len(accels) and accels[index].rank < 100 else 0]
        name = " with ".join(dict.fromkeys(each.file.path.name for each in (gyro, accel)))
        recording.imus.setdefault(name, ImuSeries(series(gyro), series(accel)))
    for mag in sensors["mag"]:
        recording.compasses.setdefault(mag.file.path.name, series(mag))
    return recording


def _specific_force(accel: Series, sensor: _Sensor, files: list[_File], options: Options) -> Series:
    """Sensor Logger keeps gravity apart from "Accelerometer". On iOS, unless told to standardise, it gives the
    negative of specific force, and "AccelerometerUncalibrated" in g.
    """
    beside = {file.path.name.casefold(): file for file in files if file.path.parent == sensor.file.path.parent}
    notes = []
    if sensor.file.path.name.casefold() == "accelerometer.csv" and "gravity.csv" in beside:
        t_s, columns = _read_table(beside["gravity.csv"], list(sensor.triple.titles), options, [], {})
        gravity = Series(t_s, stack(columns, sensor.triple))
        accel = replace(accel, values=accel.values + gravity.held_at(accel.t_s))
        notes.append("added Gravity.csv back to Accelerometer.csv")
    sizes = np.linalg.norm(accel.values[:100], axis=1)
    in_g = "uncal" in sensor.file.path.name.casefold() and np.count_nonzero(sizes < 3) > len(sizes) / 2
    about = b""
    if "metadata.csv" in beside:
        with beside["metadata.csv"].open() as source:
            about = source.read(10_000).lower()
    if in_g or (re.search(rb"[,;]ios[,;]", about) and not re.search(rb"[,;]true\b", about)):
        accel = replace(accel, values=-accel.values, worth=GRAVITY_M_S2 if in_g else 1.0)
        notes.append("reversed the accelerometer's sign, since iOS gives the negative of specific force")
    return replace(accel, note="; ".join(notes))
