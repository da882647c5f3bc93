"""The built kernel and link, on a core of each architecture, against the host. The drivers are in sensors/."""

import json
import re
import subprocess
from array import array
from binascii import crc_hqx
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hebbfuse import Model, learn, read_log, simulate
from hebbfuse.board.messages import encode
from hebbfuse.board.selftest import vectors
from hebbfuse.model.image import blank_image
from hebbfuse.sim.virtual import write_files
from hebbfuse.toolchain.build import ARCHITECTURES, build_firmware
from hebbfuse.toolchain.native import kernel_sizes
from hebbfuse.toolchain.renaming import new_attributes
from hebbfuse.toolchain.sources import KERNEL, Sources
from hebbfuse_firmware import framing
from hebbfuse_firmware.estimator import Estimator
from hebbfuse_firmware.recording import packing
from hebbfuse_protocol import pages, wire
from hebbfuse_protocol.fields import FIELDS
from hebbfuse_protocol.output import OUTPUT_WORDS
from hebbfuse_protocol.record import DT_US, FRESH, RECORD_WORDS
from support.cores.firmware import Firmware, files_with_machine_code, is_within
from support.cores.unicorn_cores import ARM_MODELS
from support.hostile import extreme_image, hostile_records
from support.kernel_runs import Subject
from support.vehicles import speed_model

FRAMING, PACKING, SENSORS = (f"hebbfuse_firmware.{name}" for name in ("framing", "recording.packing", "sensors"))

WORD = st.integers(-(2**31), 2**31 - 1) | st.sampled_from([-(2**31), 2**31 - 1, -64, -63, 63, 64, 3, -7])
SMALL = st.integers(-(2**30) + 1, 2**30 - 1)
MESSAGE = st.lists(WORD, min_size=wire.STAMP_WORDS, max_size=wire.STAMP_WORDS + OUTPUT_WORDS)
CHUNK = st.binary(max_size=wire.CHUNK_BYTES)

ECHO = """
import json, micropython
from array import array
from hebbfuse_firmware.framing import advance, copy, pack
from hebbfuse_firmware.link import Port

kind, schedule, record = json.load(open("words.json"))
port, schedule, record = Port(), array("i", schedule), array("i", record)
while not (request := port.receive()):
    pass
port.send(copy(port.body, pack(port.body, request, port.words, port.words[1:3], 2), port.inbox, port.tail, port.end))
micropython.heap_lock()
advance(schedule, record)
port.send(pack(port.body, kind, schedule, record, len(record)))
port.send(pack(port.body, kind + 2, schedule, record, 0))
"""

every_architecture = pytest.mark.parametrize("arch", ARCHITECTURES)


@every_architecture
def test_no_module_has_machine_code_without_a_test(arch):
    """Each of these has a test on every architecture that ends by asking what it `never_called`."""
    tested = (KERNEL, FRAMING, PACKING, SENSORS, "hebbfuse_firmware.mavlink_packets")
    assert [name for name in files_with_machine_code(arch) if not any(is_within(name, one) for one in tested)] == []


def assert_kernel_agrees(kernel, image, records, aligned=False):
    subject = Subject(KERNEL, kernel_sizes())
    there, here = subject.fresh_state(), subject.fresh_state()
    if aligned:
        estimator = Estimator(array("i", image))
        estimator.align("y", "-x", (10, 20, 30))
        there[:] = here[:] = estimator.state
    outputs = subject.stepped(kernel, image, records, there)
    np.testing.assert_array_equal(outputs, subject.on_host(image, records, here))
    np.testing.assert_array_equal(there, here)


@every_architecture
def test_the_kernel_agrees_on_the_self_test_and_on_hostile_input(arch):
    firmware, rng = Firmware(arch), np.random.default_rng(0)
    kernel = firmware.load(KERNEL)
    for image in (blank_image(), speed_model().image):
        assert_kernel_agrees(kernel, image, np.array(list(vectors()), np.int32))
    tumble = simulate("tumble", seconds=12, rate_hz=25).log  # long enough for the heading to settle
    assert_kernel_agrees(kernel, blank_image(), Model.blank().quantiser.records(tumble), aligned=True)
    for image in (blank_image(), extreme_image(rng), extreme_image(rng)):
        stretches = [hostile_records(rng, 1)[:20] for _ in range(12)]
        assert_kernel_agrees(kernel, image, np.concatenate(stretches))
    assert firmware.never_called(KERNEL) == []


@pytest.mark.full
def test_the_kernel_agrees_on_a_real_flight(shared):
    folder = shared / "data/scored/quadrotor/px4"
    model = learn(read_log(folder / "learn_flight1.csv.gz"))
    records = model.quantiser.records(read_log(folder / "flight2.csv.gz"))
    for arch in ("rv32imc", "xtensawin"):
        assert_kernel_agrees(Firmware(arch, watched=False).load(KERNEL), model.image, records)


def agreed(source, built, name, *arguments):
    """Call the source on copies and the machine code on the originals, and compare all that they leave."""
    copies = [value if isinstance(value, int) else value[:] for value in arguments]
    result = built[name](*arguments)
    assert (result, *arguments) == (getattr(source, name)(*copies), *copies)
    return result


@every_architecture
def test_a_recordings_pages_agree_with_their_source(arch):
    firmware, rng = Firmware(arch), np.random.default_rng(0)
    both = partial(agreed, packing, firmware.load(PACKING))
    page, sealed, spans_us = bytearray(pages.USED), bytearray(pages.PAGE_BYTES), []
    for averaged in (1, 5):
        words = array("i", [0] * packing.PACKER_WORDS)
        words[packing.AVERAGED], words[packing.LEFT_S] = averaged, 100
        for _ in range(60):
            record = array("i", rng.integers(-40_000, 40_000, RECORD_WORDS) >> rng.integers(0, 17, RECORD_WORDS))
            record[DT_US], record[FRESH] = rng.choice([1000, 5000, 1_200_000], p=[0.5, 0.4, 0.1]), rng.integers(2)
            if both("add", words, page, record):
                spans_us.append(both("seal", words, page, sealed, pages.STOPPED))
    assert len(spans_us) > 4 and firmware.never_called(PACKING) == []


@every_architecture
def test_framing_agrees_with_its_source(arch):
    firmware = Firmware(arch)
    both = partial(agreed, framing, firmware.load(FRAMING))

    @settings(max_examples=15)
    @given(MESSAGE, CHUNK)
    def writing(words, tail):
        head, rest = array("i", words[: wire.STAMP_WORDS]), array("i", words[wire.STAMP_WORDS :])
        body = bytearray(wire.BODY_BYTES + len(tail))
        end = both("pack", body, wire.ATTITUDE, head, rest, len(rest))
        end = both("copy", body, end, tail, len(tail) // 3, len(tail))
        both("wrap", bytearray(2 * end + 2 * wire.BLOCK_BYTES), len(words), body, end)

    @settings(max_examples=15)
    @given(st.lists(SMALL, min_size=1, max_size=wire.REQUEST_WORDS), st.integers(0, 2**16))
    def reading(words, bit):
        body, count = bytearray(wire.BODY_BYTES), len(words)
        end = framing.pack(body, wire.STEP, array("i", words), array("i", words[1:]), count - 1)
        body[end:] = crc_hqx(body[:end], wire.CRC_START).to_bytes(2)
        assert both("unpack", body, end, array("i", [0] * count), count) == end
        assert not both("unpack", body, end, array("i", [0] * count), count + 1)
        body[bit // 8 % len(body)] ^= 1 << bit % 8
        assert not both("unpack", body, end, array("i", [0] * count), count)

    writing()
    reading()
    both("wrap", bytearray(600), 0, bytearray(range(256)), 256)
    rng = np.random.default_rng(0)
    schedule, record = array("i", [0] * framing.SCHEDULE_WORDS), array("i", [0] * RECORD_WORDS)
    schedule[wire.INDEX] = schedule[wire.SEQUENCE] = wire.COUNT_MASK - 5
    schedule[framing.PERIOD_US] = 20_000
    schedule[framing.SEEN], now_us = -2, framing.TICKS_MASK - 100_000
    for _ in range(100):
        now_us = (now_us + int(rng.choice([300, 1000, 40_000]))) & framing.TICKS_MASK
        both("pause", schedule, now_us, int(rng.choice([0, 1000])))
        both("fill", record, 0, *rng.integers(-1, 1, 9).tolist())
        schedule[framing.STREAMS] = rng.integers((wire.SAMPLES | wire.ATTITUDES) + 1)
        record[DT_US] = rng.choice([0, 1000, 5000, 12_000, 999_999, 2**29])
        if rng.random() < 0.5:
            both("advance", schedule, record)
    assert firmware.never_called(FRAMING) == []


def stamped(kind, words):
    """The host's frame for a streamed message."""
    *stamp, rest = FIELDS[kind]
    return encode(kind, **dict(zip(stamp, words, strict=False)), **{rest: words[len(stamp) :]})


@pytest.mark.parametrize("arch", ARM_MODELS)
def test_the_link_works_on_micropython(arch, micropython, tmp_path):
    write_files(tmp_path, build_firmware(arch))
    request = encode(wire.WRITE, bytes(range(wire.CHUNK_BYTES)), tag=-70_000, total_bytes=2**30 - 1, offset=63)
    schedule, record = array("i", [999_999] * framing.SCHEDULE_WORDS), array("i", [-(2**31)] * RECORD_WORDS)
    record[DT_US] = 2_500_000
    new = new_attributes(Sources())
    (tmp_path / "echo.py").write_text(re.sub(r"(?<=port\.)\w+", lambda name: new.get(name[0], name[0]), ECHO))
    (tmp_path / "words.json").write_text(json.dumps([wire.SAMPLE, list(schedule), list(record)]))
    command = [*micropython, "echo.py"]
    done = subprocess.run(command, input=request, cwd=tmp_path, capture_output=True, timeout=60)
    framing.advance(schedule, record)
    stamp = list(schedule[: wire.STAMP_WORDS])
    frames = (
        request
        + stamped(wire.SAMPLE, [*stamp, *record])
        + encode(wire.END, **dict(zip(FIELDS[wire.END], stamp, strict=True)))
    )
    assert re.sub(b"~+", b"~", done.stdout) == re.sub(b"~+", b"~", frames), done.stderr
    assert len(done.stdout) % wire.BLOCK_BYTES == 0
