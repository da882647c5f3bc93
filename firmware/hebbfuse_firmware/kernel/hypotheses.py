"""The Causal Update Filter over heading, surrounding field and hard iron (Sünderhauf and Protzel, Algorithm 3.1).

The home hypothesis holds the field that the vehicle knows. A reading that dissents from every hypothesis becomes a
rival, which keeps the gyro's heading and blames the field or a magnet. Consent is a vote, and the heavier one wins.
"""

from hebbfuse_firmware.kernel import anchor
from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.claims import take_vertical
from hebbfuse_firmware.kernel.fixed import limit, scale
from hebbfuse_firmware.kernel.gaussian import advance, copy, fade, forget, measure, reset, term, variance_at, widen
from hebbfuse_firmware.kernel.vectors import weigh
from hebbfuse_firmware.viper import inline, ptr32, viper
from hebbfuse_protocol import layout, output
from hebbfuse_protocol.layout import CYCLES_PER_S, ONE, VARIANCE_CAP
from hebbfuse_protocol.output import WEIGHT_ONE

EVIDENCE_WEIGHT = WEIGHT_ONE // 8
PRUNED_WEIGHT = WEIGHT_ONE // 48
PROBATION = 3  # consents in a row before an outvoted home hypothesis takes evidence again
LEAVING_CYCLES = 15 * CYCLES_PER_S
PROVEN_CYCLES = 10 * CYCLES_PER_S  # of consent, before the compass may correct the bias
HARDLY_TURNING = round(0.2 * layout.ROTATION_UNIT)
DRIFT_FADE = ONE // 64  # each second
START_FIELD = (8 * layout.FIELD_SPREAD) ** 2
DOUBTED_FIELD = round(0.045 * output.ANGLE_ONE)


@viper
def start(s: ptr32, t: ptr32) -> None:
    """Take the reading at its word. Hard iron that was already found is kept."""
    forget(s, at.HOME)
    for i in range(3):
        s[at.READING + i] -= s[at.HOME + at.IRON + i]
    for i in range(3):
        s[at.HOME + at.LOCAL_FIELD + i] = limit(weigh(s, at.READING, at.READING_TURN + 3 * i, 1), 26)
    strange = anchor.strangeness(s, t)  # another place, or other iron: only turning will tell
    for i in range(3):
        s[variance_at(at.HOME, at.LOCAL_FIELD + i)] = START_FIELD + 2 * strange * strange
        s[variance_at(at.HOME, at.IRON + i)] = t[layout.IRON_START + i] + strange * strange
    s[at.HOME + at.YAW] = anchor.bearing(s, at.HOME + at.LOCAL_FIELD) << at.YAW_SHIFT
    s[variance_at(at.HOME, at.YAW)] = VARIANCE_CAP
    s[variance_at(at.HOME, at.DRIFT)] = min(s[at.VERTICAL_BIAS] + t[layout.DRIFT_VARIANCE], VARIANCE_CAP)
    s[variance_at(at.HOME, at.SLIP)] = t[layout.SLIP_VARIANCE]
    anchor.drop(s, t, strange)
    s[at.HAS_READING] = 0
    s[at.HOME + at.AGE] = 1
    s[at.HOME + at.AGREED] = 0
    _prune(s)


@inline
def _prune(s: ptr32) -> None:
    s[at.RIVAL + at.AGE] = 0
    s[at.SHARE] = 0
    s[at.WINNER] = at.HOME


@inline
def predict(s: ptr32, t: ptr32, block: int) -> None:
    """The level frame slips about the vertical, which turns both the heading and the field as seen from it."""
    field = scale(s[block + at.ENERGY], t[layout.FIELD_FOLLOW])
    iron = scale(s[block + at.ENERGY], t[layout.IRON_FOLLOW]) + s[at.IRON_STEP]
    share = DRIFT_FADE
    if s[at.CALM] and max(s[variance_at(block, at.DRIFT)], s[at.VERTICAL_BIAS]) > 4 * t[layout.DRIFT_VARIANCE]:
        share = ONE  # the drift so far was mostly the bias that this rest removes
    _slip(s, t, block)
    if not s[at.STATE_FLAGS] & output.AT_REST:
        tilted = min((max(s[at.TILT_SD] - t[layout.USUAL_TILT], 0) * t[layout.FIELD_TILT]) >> 14, 8191)
        field += tilted * tilted
        field += t[layout.FIELD_LEAVING] if s[at.SINCE_REST] < LEAVING_CYCLES else t[layout.FIELD_WALK]
        iron += t[layout.IRON_WALK]
    widen(s, block, at.LOCAL_FIELD, 3, field + 1)
    widen(s, block, at.IRON, 3, iron)
    if share == ONE or (s[at.CYCLE] & (CYCLES_PER_S - 1)) == 1:
        _fade(s, block, at.DRIFT, share, (s[at.VERTICAL_BIAS] >> 3) + t[layout.DRIFT_VARIANCE])
        _fade(s, block, at.SLIP, share, t[layout.SLIP_VARIANCE])


@viper
def _fade(s: ptr32, block: int, state: int, share: int, steady: int) -> None:
    """Forget all of a state, or DRIFT_FADE of it, and add the noise that holds its variance at `steady`."""
    fade(s, block, state, share)
    widen(s, block, state, 1, steady if share == ONE else steady >> 5)


@inline
def _slip(s: ptr32, t: ptr32, block: int) -> None:
    reset(s, block, at.SLIPPED, 1, 0)
    if not s[at.CALM]:
        term(s, 0, at.DRIFT, s[at.PERIOD])
        term(s, 1, at.SLIP, (min(s[at.MEAN + at.SPIN], 8191) * s[at.PERIOD]) >> 11)
        advance(s, block, at.SLIPPED)
    spread = min(scale(s[at.SPREAD + layout.GYRO_TRUST] << 2, t[layout.TURN_SHARE]) + (s[at.LOST] << 4), 16383)
    widen(s, block, at.SLIPPED, 1, spread * spread)
    term(s, 0, at.SLIPPED, ONE >> 3)
    advance(s, block, at.YAW)
    for i in range(2):
        term(s, 0, at.SLIPPED, (1 - 2 * i) * limit(s[block + at.LOCAL_FIELD + 1 - i] >> at.FIELD_SHIFT, 15))
        advance(s, block, at.LOCAL_FIELD + i)


@inline
def weigh_axis(s: ptr32, t: ptr32, block: int, axis: int) -> None:
    """Lines 3 and 4: reading = turnᵀ · field + iron, an axis at a time, multiplied in for as long as it consents."""
    if not axis:
        s[at.GATE_LEFT] = t[layout.CONSENT]
        s[at.SQUARES] = 0
    for j in range(3):  # both sides are halved, to keep h small
        term(s, j, at.LOCAL_FIELD + j, s[at.READING_TURN + 3 * j + axis])
    term(s, 3, at.IRON + axis, ONE >> 1)
    spread = s[at.SPREAD + layout.MAG_TRUST] >> 1
    listens = block == s[at.WINNER] or block == at.RIVAL or s[at.STREAK] >= PROBATION
    gate = s[at.GATE_LEFT] if listens else 0
    innovation, distance = measure(s, block, s[at.READING + axis] >> 1, spread * spread, gate)
    s[at.GATE_LEFT] -= distance
    error = limit(innovation >> 6, 14)
    s[at.SQUARES] += error * error
    if axis == 2:
        _note_consent(s, block, s[at.GATE_LEFT] > 0, listens, min(s[at.SQUARES], (1 << 24) - 1) << 5)


@inline
def _note_consent(s: ptr32, block: int, consents: int, listens: int, misfit: int) -> None:
    if block == at.HOME:
        s[at.STREAK] = min(s[at.STREAK] + 1, PROBATION) if consents else 0
    if block == s[at.WINNER]:
        s[at.MISFIT] = misfit
    s[block + at.AGREED] = consents & listens
    if s[block + at.AGREED]:
        s[block + at.ENERGY] += (misfit - s[block + at.ENERGY]) >> 2


@inline
def vote(s: ptr32, t: ptr32) -> None:
    """Lines 5 to 21: incorporate unused evidence, rescale, prune and find the peak."""
    home = s[at.HOME + at.AGREED]
    if home:
        s[at.HOME + at.AGE] = min(s[at.HOME + at.AGE] + 1, t[layout.MEMORY] + 1)
        s[at.SHARE] -= s[at.SHARE] >> 2  # where both consent they are one hypothesis, and the elder stays
        if s[at.SHARE] < PRUNED_WEIGHT:
            _prune(s)
    else:
        if s[at.RIVAL + at.AGE] and s[at.RIVAL + at.AGREED]:
            s[at.RIVAL + at.AGE] += 1
        else:
            _found_rival(s, t)
        s[at.SHARE] += ((WEIGHT_ONE - s[at.SHARE]) * EVIDENCE_WEIGHT) >> 14
        if s[at.RIVAL + at.AGE] >= s[at.HOME + at.AGE]:  # it has held for longer than home ever did
            copy(s, at.RIVAL, at.HOME)
            _prune(s)
    s[at.WINNER] = at.RIVAL if s[at.SHARE] > (WEIGHT_ONE >> 1) else at.HOME


@inline
def correct_bias(s: ptr32, t: ptr32) -> None:
    """Move some of the heading's drift into the gyro's bias about the vertical, where nothing else has shown it."""
    if s[at.VERTICAL_BIAS] > 4 * t[layout.DRIFT_VARIANCE] and s[at.HOME + at.AGE] > PROVEN_CYCLES and not s[at.SHARE]:
        drift = s[at.HOME + at.DRIFT] >> 4
        s[at.HOME + at.DRIFT] -= drift
        s[at.RIVAL + at.DRIFT] = limit(s[at.RIVAL + at.DRIFT] - drift, 26)
        take_vertical(s, at.LEARNED_BIAS, drift)


@inline
def _found_rival(s: ptr32, t: ptr32) -> None:
    """One reading cannot tell a magnet on the vehicle from one nearby, so both stay open until the vehicle turns."""
    if s[at.WINNER] == at.HOME:
        copy(s, at.HOME, at.RIVAL)
    if not s[at.MENDABLE] & anchor.TURNED or (s[at.MEAN + at.SPIN] < HARDLY_TURNING and not s[at.RIVAL + at.AGE]):
        s[at.MENDABLE] = 0  # iron that was there from the start would show only in a turn
    s[at.RIVAL + at.AGE] = 1
    widen(s, at.RIVAL, at.LOCAL_FIELD, 3, scale(s[at.MISFIT], t[layout.FIELD_BLAME]))
    # A magnet seldom leaves the strength right.
    unlikely = 0 if s[at.SPREAD + layout.FIELD_TRUST] > DOUBTED_FIELD else 3
    widen(s, at.RIVAL, at.IRON, 3, scale(s[at.MISFIT], t[layout.IRON_BLAME]) >> unlikely)
