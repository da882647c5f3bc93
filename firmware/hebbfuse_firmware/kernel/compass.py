"""From the compass's samples to one reading a cycle, paired with the attitudes at which they were measured."""

from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.fixed import TURN_BITS, arctan, fold, limit, root, scale, size
from hebbfuse_firmware.kernel.quaternion import read, write_turn
from hebbfuse_firmware.kernel.tables import WAY_BITS, WAY_ONE, between
from hebbfuse_firmware.kernel.vectors import cross, dot, triple, weigh
from hebbfuse_firmware.viper import inline, outlined_on_m0, ptr32, unrolled_to, viper
from hebbfuse_protocol import layout, record

SAMPLE_TICKS = round(0.018 * at.TICKS_PER_S)  # faster samples add cost and nothing else
MOST_SAMPLES = 64
# A mean over a turn shrinks. Samples stop once their count times the rate of rotation passes these.
MOST_SMEAR = 160 * layout.ROTATION_UNIT
MOST_SMEAR_AT_START = 10 * layout.ROTATION_UNIT
PAST_MASK = at.PAST_PLACES - 1


@inline
def _age(s: ptr32, when: int) -> int:
    return (s[at.NOW] - s[when]) & at.CLOCK_MASK


@inline
def _past(place: int) -> int:
    return at.PAST + at.PAST_WORDS * place


@outlined_on_m0
@inline
def collect(s: ptr32, t: ptr32, r: ptr32, first: int) -> None:
    """Remember this attitude, and add a fresh sample to the sums."""
    delay = t[layout.MAG_TRIAD + layout.DELAY] & (layout.LONGEST_MAG_DELAY - 1)
    x, y, z = triple(r, record.MAG)
    wanted = 0
    if r[record.FRESH] and (first or _age(s, at.MAG_TAKEN_AT) >= SAMPLE_TICKS):
        wanted = x | y | z
        count = s[at.MAG_COUNT]
        smeared = count * s[at.MEAN + at.SPIN] > (MOST_SMEAR if s[at.SETTLED] else MOST_SMEAR_AT_START)
        if (size(x) | size(y) | size(z)) >= 32768 or count >= MOST_SAMPLES or smeared:
            wanted = 0
    newest = _past(s[at.NEWEST])
    if wanted or _age(s, newest + at.PAST_TIME) > (delay >> 2) + (SAMPLE_TICKS >> 1):
        s[at.NEWEST] = (s[at.NEWEST] + 1) & PAST_MASK
        newest = _past(s[at.NEWEST])
        s[newest + at.PAST_TIME] = s[at.NOW]
        for i in unrolled_to(4):
            s[newest + at.PAST_ATTITUDE + i] = s[at.COARSE + i]
    if wanted:
        folded = fold(x, y, z)
        if folded != s[at.MAG_HEALTH + at.PRINT]:
            s[at.MAG_HEALTH + at.PRINT] = folded
            s[at.MAG_HEALTH + at.CHANGES] = 1
            s[at.MAG_TAKEN_AT] = s[at.NOW]
            s[at.MAG_COUNT] += 1
            s[at.MAG_SUM] += x + 32768
            s[at.MAG_SUM + 1] += y + 32768
            s[at.MAG_SUM + 2] += z + 32768
            _add_turn(s, delay)


@outlined_on_m0
@inline
def _add_turn(s: ptr32, delay: int) -> None:
    """Add the turn of `delay` ticks ago to its sum."""
    turn = at.LAST_TURN
    if delay:
        _recall(s, delay)
        turn = at.MAG_TURN
        write_turn(s, at.MAG_ATTITUDE, turn)
    for i in unrolled_to(9):
        s[at.MAG_TURN_SUM + i] += s[turn + i]


@inline
def _recall(s: ptr32, delay: int) -> None:
    """MAG_ATTITUDE becomes the attitude of `delay` ticks ago."""
    later = earlier = _past(s[at.NEWEST])
    back = 1
    while _age(s, earlier + at.PAST_TIME) < delay and back < at.PAST_PLACES:
        place = _past((s[at.NEWEST] - back) & PAST_MASK)
        w, x, y, z = read(s, place + at.PAST_ATTITUDE)
        if not (w | x | y | z):  # from before the first sample
            break
        later, earlier = earlier, place
        back += 1
    beyond = min(max(_age(s, earlier + at.PAST_TIME) - delay, 0), 8191)
    span = (s[later + at.PAST_TIME] - s[earlier + at.PAST_TIME]) & at.CLOCK_MASK
    way = min((beyond << WAY_BITS) // (span | 1), WAY_ONE)
    for i in range(4):
        s[at.MAG_ATTITUDE + i] = between(s[earlier + at.PAST_ATTITUDE + i], s[later + at.PAST_ATTITUDE + i], way)


@viper
def take_reading(s: ptr32, t: ptr32) -> None:
    """Average and calibrate the samples, and derive the heading cue and the field's strength."""
    count = s[at.MAG_COUNT]
    s[at.HAS_READING] = count
    if count:
        s[at.MAG_COUNT] = 0
        inverse = 32768 // count
        for i in range(9):
            s[at.READING_TURN + i] = scale(s[at.MAG_TURN_SUM + i], inverse)
            s[at.MAG_TURN_SUM + i] = 0
        for i in range(3):
            s[at.MAG_MEAN + i] = (s[at.MAG_SUM + i] << 8) // count - (32768 << 8)
            s[at.MAG_SUM + i] = 0
        for i in range(3):
            total = 0
            for j in range(3):
                total += scale(s[at.MAG_MEAN + j], t[layout.MAG_TRIAD + layout.MATRIX + 3 * i + j])
            total = (total << 5) >> (t[layout.MAG_TRIAD + layout.SHIFT] & 31)
            total -= t[layout.MAG_TRIAD + layout.OFFSET + i]
            motors = s[at.DECODED + layout.COMPASS_OFFSET + i] << 6
            s[at.READING + i] = limit(total - motors, 24)
        _derive_cues(s)


@inline
def _derive_cues(s: ptr32) -> None:
    for i in range(3):
        s[at.SURROUNDINGS + i] = limit((s[at.READING + i] - s[at.HOME + at.IRON + i]) >> at.FIELD_SHIFT, 14)
    up = at.READING_TURN + at.UP
    s[at.CHANNEL + layout.STRENGTH] = root(dot(s, at.SURROUNDINGS, at.SURROUNDINGS))
    for i in range(3):
        s[at.EAST + i] = cross(s, at.SURROUNDINGS, up, i)
    north = s[at.SURROUNDINGS] - (((dot(s, at.SURROUNDINGS, up) >> TURN_BITS) * s[up]) >> TURN_BITS)
    s[at.CHANNEL + layout.HEADING_CUE] = arctan(north, s[at.EAST])  # the levelled compass's yaw for the x axis


@inline
def remove_deviation(s: ptr32) -> None:
    """Apply the heading table, which belongs to level attitudes and fades. Note how unsure the motors' field is."""
    upright = s[at.READING_TURN + at.UP + 2]
    deviation = scale(s[at.DECODED + layout.HEADING], (upright * upright) >> 13)
    for i in range(3):
        if s[at.HAS_READING]:
            s[at.READING + i] += (deviation * s[at.EAST + i]) >> 7
    spread = s[at.SPREAD + layout.COMPASS_OFFSET] + s[at.SPREAD + layout.COMPASS_OFFSET + 1]
    spread += s[at.SPREAD + layout.COMPASS_OFFSET + 2]
    step = min(abs(spread - s[at.OFFSET_SPREAD]) + (spread >> 5), 8191)
    s[at.OFFSET_SPREAD] = spread
    s[at.IRON_STEP] = step * step


@inline
def inferred_reading(s: ptr32, axis: int) -> int:
    """What the compass should read along one axis, by the winning hypothesis and the motors' table."""
    block = s[at.WINNER]
    iron = s[block + at.IRON + axis] + (s[at.DECODED + layout.COMPASS_OFFSET + axis] << 6)
    return weigh(s, block + at.LOCAL_FIELD, at.LAST_TURN + axis, 3) + iron
