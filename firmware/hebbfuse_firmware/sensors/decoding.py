"""The drivers' arithmetic, in the kernel's dialect: from the bytes that a bus gave to a timed record.

A bus puts `LEAD` bytes of no meaning before the first register. `held` is a record that keeps the temperature, and the
compass's sample until the IMU's sample of the same moment comes out of the FIFO. Its time step is that moment.
"""

from hebbfuse_firmware.viper import Fields, inline, ptr8, ptr32, viper
from hebbfuse_protocol.record import ACCEL, DT_US, FRESH, GYRO, MAG, TEMPERATURE

__all__ = ["take_frame", "tally", "unpack"]

TICKS_MASK = 0x3FFFFFFF
EARLIEST_US = 1 << 23  # no FIFO holds a sample for longer
SILENCE_US = 50_000  # no chip here is slower than 75 Hz
STALE_US = 20_000  # a compass's sample that is this much older than the IMU's is left out
EARLY_US = 2000
STRIKES = 3  # failures in a row before a chip is set up again
GAIN_BITS = 12
PERIOD_BITS = 8
FIRST_WEIGHT = 16  # the nominal period counts as so many samples,
LAST_WEIGHT = 8192  # and the measured one follows about so many
SECOND_MARK = 7  # the byte of a frame that tags its second half

# A chip's words: its state, then its facts.
CHIP = Fields()
SINCE_US = CHIP.take()
WAIT_US = CHIP.take()  # leave the chip alone for this long
UNWRITTEN = CHIP.take()  # bytes of the script
FAILURES = CHIP.take()  # in a row; 1 until the first good sample
SAMPLES = CHIP.take()  # so far, modulo 4
STATUS = CHIP.take()
READY = CHIP.take()
DATA = CHIP.take()
CHECK = CHIP.take()
SETTING = CHIP.take()
WATCHED = CHIP.take()
REPEATED = CHIP.take()  # bytes at the end of the script
TRIGGERED = CHIP.take()
REST_US = CHIP.take()
OVERFLOW = CHIP.take()
LAST = CHIP.take()
LAST_OVERFLOW = CHIP.take()
VOID = CHIP.take()
SIGN = CHIP.take()  # 0x8000, or 0 for a chip whose zero is there
VALUES = CHIP.take()  # then these for each value, and a zero
WORD, HIGH_BYTE, LOW_BYTE, GAIN, OFFSET, PREVIOUS, VALUE_WORDS = range(7)

# A FIFO's words: its facts, then its state.
FIFO = Fields()
COUNT_REGISTER = FIFO.take()
COUNT_MASK = FIFO.take()
UNITS = FIFO.take()  # of the count, in a frame
FULL = FIFO.take()  # from this count on, samples may have been lost
KEEPS = FIFO.take()  # frames that are sound even then
SMALLEST = FIFO.take()  # the size that the FIFO may really have; -1 once it has held more
NEWEST_REGISTER = FIFO.take()  # where the one sound frame is, if an overflow spoils all those in the FIFO
COUNT_READS = FIFO.take()
FRAME_REGISTER = FIFO.take()
GYRO_BYTE = FIFO.take()
ACCEL_BYTE = FIFO.take()
MARK_MASK = FIFO.take()
MARKS = FIFO.take()
LEAD = FIFO.take()
HIGH = FIFO.take()  # which of a value's bytes is the high one
PERIOD = FIFO.take()  # µs, with PERIOD_BITS of fraction
WEIGHT = FIFO.take()
BROKEN = FIFO.take()  # the next byte in the FIFO may not start a frame
RESIDUE = FIFO.take()  # time that PERIOD does not account for yet
CARRY = FIFO.take()
HEARD_US = FIFO.take()  # when the FIFO last held a frame, or was emptied
STAMP_US = FIFO.take()  # when the frame being read was measured
GIVEN_US = FIFO.take()  # the same, of the last one given
WAITING = FIFO.take()
TOLD = FIFO.take()  # twice what `Sensors.waiting` holds, plus its `lost`
KEPT = FIFO.take()  # after an overflow: one more than the sound frames left
RAGGED = FIFO.take()  # counts in a row that were not of whole frames
FLUSHES = FIFO.take()  # for broken frames, since the last sound one
UNBROKEN = FIFO.take()  # no sample has been lost since the last one given
STARTED = FIFO.take()
FIFO_WORDS = FIFO.size

NOTHING, FLUSH, FAULT = range(3)  # what `tally` finds to do, unless it gives the register of a frame to read


@inline
def overdue_us(w: ptr32, now_us: int) -> int:
    """Negative while a chip is to be left alone."""
    return ((now_us - w[SINCE_US]) & TICKS_MASK) - w[WAIT_US]


@inline
def _between(earlier_us: int, later_us: int) -> int:
    return ((later_us - earlier_us + EARLIEST_US) & TICKS_MASK) - EARLIEST_US


@inline
def _clamp(value: int) -> int:
    return max(-32767, min(value, 32767))


@viper
def unpack(w: ptr32, data: ptr8, held: ptr32, status: int, now_us: int) -> None:
    """Put a compass's or a thermometer's registers into `held`. Only a sound field that has changed is fresh."""
    measured_us = now_us
    if w[TRIGGERED]:
        measured_us = (w[SINCE_US] + (w[WAIT_US] >> 1)) & TICKS_MASK
    w[FAILURES], w[SINCE_US], w[WAIT_US] = 0, now_us, w[REST_US]
    w[SAMPLES] = (w[SAMPLES] + 1) & 3
    if not w[SAMPLES]:  # a look that comes too early costs a transfer, but without any a fast chip would run ahead
        w[WAIT_US] -= EARLY_US
    if (status & w[OVERFLOW]) | (data[w[LAST]] & w[LAST_OVERFLOW]):
        return
    changed = 0
    at = VALUES
    while w[at + WORD]:
        value = (((data[w[at + HIGH_BYTE]] << 8) | data[w[at + LOW_BYTE]]) ^ w[SIGN]) - 0x8000
        if value == w[VOID]:
            return
        changed |= value ^ w[at + PREVIOUS]
        w[at + PREVIOUS] = value
        held[w[at + WORD]] = _clamp(((value * w[at + GAIN] + (1 << (GAIN_BITS - 1))) >> GAIN_BITS) + w[at + OFFSET])
        at += VALUE_WORDS
    if changed and w[VALUES + WORD] != TEMPERATURE:
        held[FRESH], held[DT_US] = 1, measured_us


@inline
def _unsigned(f: ptr32, data: ptr8, at: int) -> int:
    first = f[LEAD] + at
    return (data[first + f[HIGH]] << 8) | data[first + 1 - f[HIGH]]


@viper
def tally(f: ptr32, data: ptr8, now_us: int) -> int:
    """From the FIFO's count, what to do next."""
    count = _unsigned(f, data, 0)
    if count == 0xFFFF or f[FLUSHES] > STRIKES:  # the first is a floating line
        f[FLUSHES] = 0
        return FAULT
    count &= f[COUNT_MASK]
    frames = count // f[UNITS]
    if (count >= f[FULL] or count == f[SMALLEST]) and not f[KEPT]:
        f[KEPT] = f[KEEPS] + 1
    if f[BROKEN] or f[KEPT] == 1 or (f[KEPT] and not frames):
        f[FLUSHES] += f[BROKEN]
        f[BROKEN], f[KEPT], f[RAGGED], f[UNBROKEN] = 0, 0, 0, 0
        f[HEARD_US], f[STAMP_US] = now_us, now_us
        return FLUSH
    register = f[FRAME_REGISTER]
    if f[KEPT]:
        f[KEPT] -= 1
        f[WAITING] = f[KEPT]  # the last of them is the read that empties the FIFO
        f[STAMP_US] = (f[STAMP_US] + (f[PERIOD] >> PERIOD_BITS)) & TICKS_MASK
        if f[NEWEST_REGISTER]:
            register, f[STAMP_US], f[UNBROKEN] = f[NEWEST_REGISTER], now_us, 0
    else:
        elapsed_us = (now_us - f[HEARD_US]) & TICKS_MASK
        if not frames:
            return FAULT if elapsed_us > SILENCE_US else NOTHING
        if count != frames * f[UNITS] and not f[MARK_MASK]:  # the chip is in mid-write, or else bytes were lost
            f[RAGGED] += 1
            if f[RAGGED] >= STRIKES:
                f[BROKEN] = 1
            return NOTHING
        if count > f[SMALLEST]:
            f[SMALLEST] = -1
        elif count + 2 * f[UNITS] > f[SMALLEST]:
            return NOTHING  # it might overflow before the frame is read; the next counts will tell
        if f[UNBROKEN]:
            _measure_period(f, elapsed_us, frames - f[WAITING])
        f[RAGGED], f[HEARD_US], f[WAITING] = 0, now_us, frames - 1
        f[STAMP_US] = (now_us - (((frames - 1) * f[PERIOD]) >> PERIOD_BITS)) & TICKS_MASK
    f[BROKEN] = 1  # until the frame has been read whole
    return register


@inline
def _measure_period(f: ptr32, elapsed_us: int, arrived: int) -> None:
    """A running mean of time over samples. The lateness of each look cancels that of the one before."""
    expected = arrived * f[PERIOD]
    slack_us = (f[PERIOD] >> (PERIOD_BITS - 1)) + (expected >> (PERIOD_BITS + 3))
    if arrived >= 0 and abs(elapsed_us - (expected >> PERIOD_BITS)) <= slack_us:  # else the board's clock stalled
        residue = f[RESIDUE] + ((elapsed_us << PERIOD_BITS) - expected)
        f[WEIGHT] = min(f[WEIGHT] + arrived, LAST_WEIGHT)
        change = abs(residue) // f[WEIGHT]
        if residue < 0:
            change = 0 - change
        f[PERIOD] += change
        f[RESIDUE] = residue - change * f[WEIGHT]


@viper
def take_frame(f: ptr32, data: ptr8, held: ptr32, record: ptr32) -> int:
    """Fill the record from a frame and `held`. Gives the samples still waiting, or -1 if the frame is no sample."""
    gyro, accel = f[GYRO_BYTE], f[ACCEL_BYTE]
    first, second = data[f[LEAD]], data[f[LEAD] + SECOND_MARK]
    if (((first << 8) | second) & f[MARK_MASK]) != f[MARKS]:
        if not f[MARK_MASK] & 0xFF or (((second << 8) | first) & f[MARK_MASK]) != f[MARKS]:
            return -1
        gyro, accel = accel, gyro  # tagged halves come in either order
    for axis in range(3):
        record[GYRO + axis] = _clamp((_unsigned(f, data, gyro + 2 * axis) ^ 0x8000) - 0x8000)
        record[ACCEL + axis] = _clamp((_unsigned(f, data, accel + 2 * axis) ^ 0x8000) - 0x8000)
    step = f[CARRY] + f[PERIOD]
    f[CARRY] = step & ((1 << PERIOD_BITS) - 1)
    period_us = step >> PERIOD_BITS
    record[DT_US] = period_us
    if f[STARTED] and not f[UNBROKEN]:
        record[DT_US] = max(period_us, _between(f[GIVEN_US], f[STAMP_US]))
    f[GIVEN_US] = f[STAMP_US]
    f[BROKEN], f[FLUSHES], f[UNBROKEN], f[STARTED] = 0, 0, 1, 1
    record[TEMPERATURE], record[FRESH] = held[TEMPERATURE], 0
    age_us = _between(held[DT_US], f[STAMP_US])
    if held[FRESH] and age_us + (period_us >> 1) >= 0:
        held[FRESH] = 0
        if age_us < STALE_US:
            record[FRESH] = 1
            for axis in range(3):
                record[MAG + axis] = held[MAG + axis]
    return f[WAITING]
