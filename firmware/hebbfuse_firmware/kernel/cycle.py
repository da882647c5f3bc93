"""The correction cycle, cut into jobs so that no sample carries much of it.

Tilt is corrected in every cycle. Heading takes two: a reading is taken in one, and weighed in the next, once the
tables have been read against its cues.
"""

from hebbfuse_firmware.kernel import compass, condition, heading, hypotheses, tables, tilt
from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.kernel.fixed import arctan, wrap
from hebbfuse_firmware.viper import Fields, inline, ptr32
from hebbfuse_protocol import layout, output

HYPOTHESIS_JOBS = 4  # each is predicted, then weighs the reading's three axes

JOBS = Fields()  # in the order in which they run
CLOSE = JOBS.take()
DECODE = JOBS.take()
PREDICT_TILT = JOBS.take(2)  # velocity, then the angles
FUSE_TILT = JOBS.take(2)  # x, then y
FUSE_REST = JOBS.take()
CORRECT_TILT = JOBS.take()
HYPOTHESES = JOBS.take(2 * HYPOTHESIS_JOBS)  # home, then the rival
READ = JOBS.take()
VOTE = JOBS.take()
TIE = JOBS.take()
PUBLISH = JOBS.take()


@inline
def run_jobs(s: ptr32, t: ptr32, r: ptr32, o: ptr32, count: int) -> None:
    """Do so many jobs, or what is left of the cycle. One with nothing to do does not count."""
    job = s[at.JOB]
    while count:
        count -= _run(s, t, r, o, job)
        job += 1
        if job > PUBLISH:
            job = CLOSE
            count = 0
    s[at.JOB] = job


@inline
def _run(s: ptr32, t: ptr32, r: ptr32, o: ptr32, job: int) -> int:
    if job == CLOSE:
        condition.close_cycle(s, r)
        return 1
    if job == DECODE:
        tables.decode_all(s, t)
        condition.detect_flight(s)
        condition.detect_rest(s)
        tilt.follow_gravity(s)
        return 1
    if job < HYPOTHESES:
        return _run_tilt(s, t, job)
    if job < READ:
        return _run_hypothesis(s, t, job - HYPOTHESES)
    if job == READ:
        if tilt.levelling(s):
            s[at.SETTLED] = 0
        if _weighing(s):
            return 0
        compass.take_reading(s, t)
        return s[at.HAS_READING] != 0
    if job == VOTE:
        return _run_vote(s, t)
    if job == TIE:
        if not (_weighing(s) and s[at.HAS_READING] and s[s[at.WINNER] + at.AGREED]):
            return 0
        heading.tie_to_north(s, t)
        return 1
    if s[at.SETTLED] and not _weighing(s):  # nothing has changed
        return 0
    heading.publish(s, t, o)
    return 1


@inline
def _weighing(s: ptr32) -> int:
    return s[at.CYCLE] & s[at.SETTLED]


@inline
def _run_tilt(s: ptr32, t: ptr32, job: int) -> int:
    if job == CORRECT_TILT:
        if tilt.levelling(s):
            tilt.level(s)
            _steer_by_compass(s)
        tilt.correct(s)
        return 1
    if tilt.levelling(s):
        return 0
    if job == PREDICT_TILT:
        tilt.predict_velocity(s, t)
    elif job < FUSE_TILT:
        tilt.predict_angles(s, t)
    elif job < FUSE_REST and not s[at.STATE_FLAGS] & output.ACCEL_DEAD:
        tilt.fuse_velocity(s, t, job - FUSE_TILT)
    elif job == FUSE_REST and s[at.STATE_FLAGS] & output.AT_REST:
        tilt.fuse_rest(s)
    else:
        return 0
    return 1


@inline
def _steer_by_compass(s: ptr32) -> None:
    """With a dead gyro, the body has turned about the vertical by whatever moves the heading cue."""
    if s[at.STATE_FLAGS] & output.GYRO_DEAD and s[at.HAS_READING]:
        level_yaw = arctan(s[at.READING_TURN + 3], s[at.READING_TURN])
        s[at.TILT + at.ANGLE + 2] = wrap(s[at.CHANNEL + layout.HEADING_CUE] - level_yaw - s[at.HEADING_NOW]) << 6


@inline
def _run_hypothesis(s: ptr32, t: ptr32, part: int) -> int:
    block = at.HOME if part < HYPOTHESIS_JOBS else at.RIVAL
    stage = part & (HYPOTHESIS_JOBS - 1)
    if tilt.levelling(s) or not (_weighing(s) and s[block + at.AGE]):
        return 0
    if not part:
        compass.remove_deviation(s)
    if not stage:
        hypotheses.predict(s, t, block)
        return 1
    if s[at.HAS_READING]:
        hypotheses.weigh_axis(s, t, block, stage - 1)
    return s[at.HAS_READING] != 0


@inline
def _run_vote(s: ptr32, t: ptr32) -> int:
    if not s[at.HAS_READING] or s[at.STATE_FLAGS] & output.GYRO_DEAD:
        return 0
    if not s[at.SETTLED]:
        hypotheses.start(s, t)
        s[at.SETTLED] = not tilt.levelling(s)
    elif _weighing(s):
        hypotheses.vote(s, t)
    else:
        return 0
    return 1
