"""The correction cycle, cut into jobs so that no sample carries much of it."""

from hebbfuse_firmware.kernel import (
    anchor,
    bias,
    claims,
    compass,
    condition,
    heading,
    hypotheses,
    learned,
    motion,
    near,
    rest,
    tables,
    tilt,
    travel,
)
from hebbfuse_firmware.kernel import state as at
from hebbfuse_firmware.viper import Fields, inline, ptr32, viper
from hebbfuse_protocol import layout, output

STAGES = Fields()  # of one claim about the motion
PREDICT_VELOCITY = STAGES.take()
PREDICT_ANGLES = STAGES.take()
MEASURE = STAGES.take(4)
CONCLUDE = STAGES.take()
MEASURE_BIAS = STAGES.take(3)
CLAIM_JOBS = STAGES.size
HYPOTHESIS_JOBS = 4  # each heading hypothesis is predicted, then weighs the reading's three axes

JOBS = Fields()  # in the order in which they run
CLOSE = JOBS.take()
READ = JOBS.take()
DETECT = JOBS.take()
CLAIMS = JOBS.take(output.CLAIMS * CLAIM_JOBS)
CORRECT = JOBS.take()
HYPOTHESES = JOBS.take(2 * HYPOTHESIS_JOBS)  # home, then the rival
VOTE = JOBS.take()
TIE = JOBS.take()
PUBLISH = JOBS.take()
JOB_COUNT = JOBS.size
BUSY_JOBS = 40  # the most that have work in one cycle
LATEST_TICKS = 5 * at.CYCLE_TICKS // 4  # a cycle this long is finished at once, which bounds its sums
SETTLED_SD = round(0.06 * output.ANGLE_ONE)  # with tilt in more doubt than this, the heading follows the compass
SETTLING_CYCLES = 10 * layout.CYCLES_PER_S  # for no longer than this


@inline
def start_heading(s: ptr32, t: ptr32, o: ptr32) -> None:
    compass.take_reading(s, t)
    if s[at.HAS_READING]:
        hypotheses.start(s, t)
    heading.publish(s, t, o)


@inline
def run_jobs(s: ptr32, t: ptr32, r: ptr32, o: ptr32) -> None:
    """Do a sample's share of the jobs: one from 160 Hz up. A job with nothing to do does not count."""
    share = s[at.USUAL_TICKS] * BUSY_JOBS
    if s[at.EARLIER]:  # a short cycle is over a quarter of the usual one
        share <<= 2
    job, count = s[at.JOB], 1 + share // (at.CYCLE_TICKS << at.USUAL_SHIFT)
    while count > 0 or s[at.ELAPSED] >= LATEST_TICKS:
        count -= _run(s, t, r, o, job)
        job += 1
        if job == JOB_COUNT:
            job = CLOSE
            if s[at.ELAPSED] + s[at.EARLIER] < at.CYCLE_TICKS:
                break
    s[at.JOB] = job


@inline
def _run(s: ptr32, t: ptr32, r: ptr32, o: ptr32, job: int) -> int:
    """Gives 0 for a job with nothing to do."""
    if CLAIMS <= job < CORRECT and not tilt.levelling(s):
        return _run_claim(s, t, job - CLAIMS)
    return _run_other(s, t, r, o, job)


@viper
def _run_other(s: ptr32, t: ptr32, r: ptr32, o: ptr32, job: int) -> int:
    if job == CLOSE:
        condition.close_cycle(s, t, r)
        tables.decode(s, t, 0, layout.HEADING)
        return 1
    if job == READ:
        if not t[layout.HAS_COMPASS]:
            return 0
        compass.take_reading(s, t)
        tables.decode(s, t, layout.HEADING, layout.CYCLE_SOCKETS)
        compass.remove_deviation(s)
        anchor.doubt_strength(s, t)
        return 1
    if job == DETECT:
        tilt.read_force(s)
        rest.detect(s, t)
        bias.follow_warm_up(s, t)
        tilt.follow_gravity(s)
        return 1
    if job < CORRECT:
        return motion.start(s, t, job - CLAIMS)
    if job == CORRECT:
        if tilt.levelling(s):
            tilt.level(s)
            s[at.SETTLED] = 0
        else:
            motion.blend(s, t)
        tilt.correct(s)
        return 1
    if job < VOTE:
        return _run_hypothesis(s, t, job - HYPOTHESES)
    if job == VOTE:
        return _run_vote(s, t)
    if job == TIE:
        return _run_tie(s, t)
    heading.publish(s, t, o)
    return 1


@viper
def _run_claim(s: ptr32, t: ptr32, stage: int) -> int:
    block = at.LEARNED
    if stage >= 2 * CLAIM_JOBS:
        block, stage = at.NEAR, stage - 2 * CLAIM_JOBS
    elif stage >= CLAIM_JOBS:
        block, stage = at.TRAVEL, stage - CLAIM_JOBS
    elif not t[layout.HAS_VELOCITY] or s[at.STATE_FLAGS] & output.AT_REST:
        return 0
    if stage == PREDICT_VELOCITY:
        claims.predict_velocity(s, t, block)
    elif stage == PREDICT_ANGLES:
        claims.predict_angles(s, t, block)
        if block == at.NEAR:
            near.predict(s, t)
        elif block == at.TRAVEL:
            travel.predict(s, t)
        else:
            learned.predict(s, t)
    elif stage >= MEASURE_BIAS:
        return bias.measure_axis(s, block, stage - MEASURE_BIAS)
    elif s[at.STATE_FLAGS] & output.ACCEL_DEAD:
        return 0
    elif stage == CONCLUDE:
        claims.conclude(s, block)
        if block == at.LEARNED:
            motion.correct_early(s, t)
            tilt.correct(s)
    elif block == at.NEAR:
        return near.measure_part(s, t, stage - MEASURE)
    elif stage == MEASURE + 3:
        return claims.bound(s, t, block)
    elif block == at.TRAVEL:
        travel.measure_axis(s, t, stage - MEASURE)
    else:
        learned.measure_axis(s, t, stage - MEASURE)
    return 1


@viper
def _run_hypothesis(s: ptr32, t: ptr32, part: int) -> int:
    block = at.HOME if part < HYPOTHESIS_JOBS else at.RIVAL
    stage = part & (HYPOTHESIS_JOBS - 1)
    if not (s[at.SETTLED] and s[block + at.AGE]):
        return 0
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
    if s[at.SETTLED]:
        hypotheses.vote(s, t)
    else:
        hypotheses.start(s, t)
        s[at.SETTLED] = s[at.TILT_SD] < SETTLED_SD or s[at.LEVELLING] > SETTLING_CYCLES
    return 1


@viper
def _run_tie(s: ptr32, t: ptr32) -> int:
    if not (s[at.SETTLED] and s[at.HAS_READING] and s[s[at.WINNER] + at.AGREED]):
        return 0
    heading.tie_to_north(s, t)
    hypotheses.correct_bias(s, t)
    return 1
