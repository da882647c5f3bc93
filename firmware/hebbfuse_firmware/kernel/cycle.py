"""The correction cycle, cut into jobs so that no sample carries much of it."""

from hebbfuse_firmware.kernel import compass, condition, heading, hypotheses, tables, tilt
from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.fixed import arctan, wrap
from hebbfuse_firmware.viper import inline, ptr32, viper
from hebbfuse_protocol import layout, output

CLOSE = 0
DECODE = 1
PREDICT_TILT = 2
FUSE_TILT = 3
CORRECT_TILT = 4
PREDICT_HOME = 5  # each hypothesis is predicted, then weighs the reading
VOTE = 9
PUBLISH = 10


@viper
def run_jobs(s: ptr32, t: ptr32, r: ptr32, o: ptr32) -> None:
    """Do this sample's share of the jobs. One with nothing to do does not count."""
    left = s[at.PACE]
    job = s[at.JOB]
    while left:
        left -= _run(s, t, r, o, job)
        job += 1
        if job > PUBLISH:
            job = CLOSE
            left = 0
    s[at.JOB] = job


@inline
def _run(s: ptr32, t: ptr32, r: ptr32, o: ptr32, job: int) -> int:
    if job == CLOSE:
        condition.close_cycle(s, r)
        compass.take_reading(s, t)
        return 1
    if job == DECODE:
        tables.decode_all(s, t)
        compass.correct_reading(s)
        condition.detect_rest(s)
        tilt.follow_gravity(s)
        return 1
    if job <= CORRECT_TILT:
        return _run_tilt(s, t, job)
    if job < VOTE:
        return _run_hypothesis(s, t, job - PREDICT_HOME)
    if job == VOTE:
        return _run_vote(s, t)
    if s[at.HAS_READING] and s[s[at.WINNER] + at.AGREED]:
        heading.tie_to_north(s, t)
    heading.publish(s, t, o)
    return 1


@inline
def _run_tilt(s: ptr32, t: ptr32, job: int) -> int:
    if job == CORRECT_TILT:
        if tilt.levelling(s):
            tilt.level(s)
            _steer_by_compass(s)
        elif s[at.STATE_FLAGS] & output.AT_REST:
            tilt.fuse_rest(s)
        s[at.BIAS_SETTLED] = s[at.VERTICAL_BIAS] < 8 * t[layout.DRIFT_VARIANCE]
        tilt.correct(s)
        return 1
    if tilt.levelling(s):
        return 0
    if job == PREDICT_TILT:
        tilt.predict(s, t)
    elif not s[at.STATE_FLAGS] & output.ACCEL_DEAD:
        tilt.fuse_velocity(s, t)
    return 1


@inline
def _steer_by_compass(s: ptr32) -> None:
    """With a dead gyro the body has turned about the vertical by whatever moves the heading cue."""
    if s[at.STATE_FLAGS] & output.GYRO_DEAD and s[at.HAS_READING]:
        level_yaw = arctan(s[at.READING_TURN + 3], s[at.READING_TURN])
        s[at.TILT + at.ANGLE + 2] = wrap(s[at.CHANNEL + layout.HEADING_CUE] - level_yaw - s[at.HEADING_NOW]) << 7


@inline
def _run_hypothesis(s: ptr32, t: ptr32, part: int) -> int:
    block = at.HOME + (part >> 1) * at.BLOCK_WORDS
    if tilt.levelling(s) or not s[block + at.AGE]:
        return 0
    if not part & 1:
        hypotheses.predict(s, t, block)
    elif s[at.HAS_READING]:
        hypotheses.weigh_reading(s, t, block)
    return 1


@inline
def _run_vote(s: ptr32, t: ptr32) -> int:
    if tilt.levelling(s):
        s[at.RESTART] = 1
    if s[at.STATE_FLAGS] & output.GYRO_DEAD:
        s[at.HAS_READING] = 0
    if s[at.HAS_READING]:
        if s[at.RESTART]:
            s[at.RESTART] = 0
            hypotheses.start(s, t)
        else:
            hypotheses.vote(s, t)
    s[at.WINNER] = at.RIVAL if s[at.SHARE] > output.WEIGHT_ONE >> 1 else at.HOME
    return 0
