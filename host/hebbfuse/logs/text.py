"""A log that is one table of delimited text."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hebbfuse.core.log import Log, Units
from hebbfuse.io.tabular import TableStream
from hebbfuse.logs import own_csv, plan, titles
from hebbfuse.logs.options import Options
from hebbfuse.logs.rows import Rows, sound
from hebbfuse.logs.times import LogClock


def stream_table(table: TableStream, options: Options, limited: bool) -> Iterator[Log]:
    """The table's rows as consecutive Logs, each with the notes so far."""
    notes: list[str] = []
    gyro, accel, mag = plan.find_sensors(table, options, notes)
    time = plan.find_time(table, options.rate_hz, notes)
    needed = [*time.columns, *gyro.titles, *accel.titles, *(mag.titles if mag else ())]
    others = [title for title in table.numeric if title not in needed and title not in table.dates]
    extras = titles.find_extras(others)
    own = own_csv.read_preamble(table.layout.preamble)
    stated = own.units if own else Units()
    units = Units(
        gyro.worth or stated.gyro_rad_s, accel.worth or stated.accel_m_s2, (mag.worth or stated.mag_ut) if mag else None
    )
    clock, rows = LogClock(time.unit_s), Rows(repeats_are_fresh=own is not None)
    count = untimed = 0
    for every_row in table.blocks([*needed, *(extra.title for extra in extras.values())], limited=limited):
        table.require_numbers(needed)
        block = time.timed(every_row)
        untimed += len(every_row[needed[0]]) - len(block[needed[0]])
        rates = plan.stack(block, gyro)
        written = time.written(block) if time.columns else count + np.cumsum(sound(rates)) - 1.0
        channels = {name: extra.values(block) for name, extra in extras.items()}
        log = rows.take(written, rates, plan.stack(block, accel), plan.stack(block, mag) if mag else None, channels)
        count += len(log)
        t_s = clock.seconds(log.t_s)
        dropped = [f"left out {untimed} row(s) with no time"] if untimed else []
        yield replace(
            log,
            t_s=t_s,
            units=units,
            sensors=own.sensors if own else "",
            mag_sign_known=bool(own and own.mag_sign_known),
            notes=(*notes, *table.notes(), *dropped, *clock.notes(), *rows.notes()),
        )
