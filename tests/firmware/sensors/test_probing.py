"""Finding chips, naming them, and opening their buses."""

import itertools
import sys

import pytest

from hebbfuse.board.wiring import PRESETS, choose
from hebbfuse.sim.chips import bench
from hebbfuse.sim.chips.device import Device
from hebbfuse_protocol.record import ACCEL, FRESH, MAG, STANDARD_MAG_PT
from support.sensor_rig import Rig, turning


def stranger(address, *defaults):
    return type("Stranger", (Device,), {"address": address, "defaults": defaults})(turning)


@pytest.mark.parametrize("imu, compass", list(itertools.product(bench.IMUS, bench.COMPASSES)))
def test_every_pair_is_named_and_a_separate_compass_is_preferred(imu, compass):
    rig = Rig(imu, compass)
    found_imu, found_compass = rig.open().description.split(" + ")
    assert imu.removeprefix("MPU-") in found_imu and found_compass.startswith(compass)
    assert rig.machine.broken_rules() == []


@pytest.mark.parametrize(
    "imu, compass, addresses",
    [
        ("ICM-42688-P", "IST8310", (0x69, 0x0D)),
        ("MPU-6050", "LIS3MDL", (0x69, 0x1E)),
        ("ICM-20948", "IST8310", (0x68, 0x0F)),
        ("LSM6DSO", "IST8310", (0x6B, 0x0C)),
    ],
)
def test_the_description_does_not_depend_on_bus_or_address(imu, compass, addresses):
    usual = Rig(imu, compass, spi=True).open().description
    rig = Rig(imu, compass)
    rig.machine.imu.address, rig.machine.compass.address = addresses
    assert rig.open().description == usual and rig.machine.broken_rules() == []


def test_data_that_looks_like_another_chips_identity_does_not_mislead():
    rig = Rig("MPU-6500")
    rig.machine.imu.registers[0x00], rig.machine.imu.registers[0x0F] = 0xEA, 0x6C
    rig.machine.compass.registers[0x00] = 0x10
    assert rig.open().description == "MPU-6500 (2000 deg/s, 16 g) + QMC5883L (800 uT)"


def test_chips_that_are_not_identified_get_no_write_but_an_ist8310s_reset():
    rig = Rig("LSM6DSO", None)
    others = [stranger(address) for address in (0x0C, 0x0D, 0x0E, 0x1C, 0x1E, 0x2C, 0x68, 0x69)]
    rig.machine.i2c.devices += others
    assert "I2C answers at 0x0C, 0x0D, 0x0E, 0x1C, 0x1E, 0x2C, 0x68, 0x69, 0x6A" in rig.open().notes
    assert [other.writes for other in others] == [1, 1, 1, 0, 0, 0, 0, 0]
    assert {rule for other in others for rule in other.broken} == {": register 0x0B cannot be written"}


def test_a_compass_behind_an_mpu_6050_is_found():
    rig = Rig("MPU-6050", "HMC5883L")
    rig.machine.imu.auxiliary.append(rig.machine.i2c.devices.pop())
    assert "HMC5883L" in rig.open().description


@pytest.mark.parametrize("identity, name", [(0x70, "MPU-6500"), (0x75, "MPU-6500 clone")])
def test_a_false_mpu_9250_is_named_and_gives_six_axes(identity, name):
    rig = Rig("MPU-6500", None)
    rig.machine.imu.registers[0x75] = identity
    sensors = rig.open()
    assert sensors.notes[0] == f"{name} at I2C 0x68: often sold as an MPU-9250, but it holds no compass"
    assert "six axes" in sensors.notes[-1] and sensors.scales[2] == STANDARD_MAG_PT
    rig.record[FRESH] = 1
    assert [row[FRESH] for row in rig.run(50)] == [0] * 10


@pytest.mark.parametrize("spi", [False, True])
def test_a_dead_compass_inside_an_imu_is_reported(spi):
    rig = Rig("MPU-9250", None, spi)
    rig.machine.imu.auxiliary[0].connected = False
    assert "the AK8963 that an MPU-9250 should hold does not work" in rig.open().notes
    assert len(rig.run(50)) == 10


def test_a_weak_identity_is_confirmed_by_the_chips_behaviour():
    rig = Rig(compass=None)
    rig.machine.i2c.devices.append(stranger(0x0D, *[(register, 0xFF) for register in range(9)], (0x0D, 0xFF)))
    sensors = rig.open()
    assert "QMC" not in sensors.description
    assert "QMC5883L at I2C 0x0D does not work (settings lost)" in sensors.notes


def test_without_an_imu_the_error_says_what_is_there():
    rig = Rig(None)
    rig.machine.i2c.devices.append(stranger(0x69, (0x00, 0xD1)))
    with pytest.raises(OSError, match=r"no supported IMU found; BMI160 at I2C 0x69 is not supported; .* 0x0D, 0x69"):
        rig.open()
    with pytest.raises(OSError, match=r"0xFF in register 0x75 on SPI is unknown; .* I2C answers at no address"):
        Rig(None, None, spi=True).open()


@pytest.mark.parametrize("imu", bench.IMUS)
def test_probing_at_the_moment_of_power_on(imu):
    rig = Rig(imu, "IST8310")
    for device in rig.machine.devices():
        device.brown_out(0)
    assert "IST8310" in rig.open().description


@pytest.mark.parametrize("spi", [False, True])
@pytest.mark.parametrize("imu", bench.IMUS)
def test_probing_again_finds_the_same_chips_while_they_still_run(imu, spi):
    rig = Rig(imu, None if imu in ("MPU-9250", "ICM-20948") else "QMC5883P", spi)
    notes = rig.open().notes
    rig.run(20)
    assert rig.open().notes == notes and any(row[FRESH] for row in rig.run(30))
    assert rig.machine.broken_rules() == []


def test_an_icm_20948_left_in_another_bank_is_found():
    rig = Rig("ICM-20948", None)
    rig.machine.imu.registers[0x7F] = 0x20
    assert rig.open().description.startswith("ICM-20948")


def test_a_users_own_bus_can_be_probed():
    rig = Rig()
    rig.sensors = rig.load().probe(rig.machine.I2C(0))
    rig.run(5)
    rig.machine.i2c.glitches = 1
    assert len(rig.run(50)) >= 10 and rig.sensors.errors == 1


def test_a_users_own_spi_bus_is_sped_up_only_if_a_rate_is_asked_for():
    rig = Rig(spi=True)
    machine = rig.machine
    buses = {"spi": machine.SPI(0, baudrate=500_000), "cs": machine.Pin(17, machine.Pin.OUT, value=1)}
    assert rig.load().probe(**buses).rate_hz == 200 and machine.spi.hz == 500_000
    assert rig.load().probe(**buses, rate_hz=1000).rate_hz == 1000 and machine.spi.hz == 24_000_000


def test_no_chip_is_selected_while_the_clock_line_may_be_low():
    """On an ESP32 or RP2040 it first goes to its idle level with a transfer."""
    rig = Rig(spi=True, rate_hz=1000)
    spi, events = rig.machine.spi, ["init"]
    init, exchange = spi.init, spi.exchange
    spi.init = lambda baudrate: events.append("init") or init(baudrate=baudrate)
    spi.exchange = lambda sent: events.append("chip" if spi.selected else "idle") or exchange(sent)
    rig.open()
    assert rig.run_faults() and events.count("init") > 10
    assert ("init", "chip") not in itertools.pairwise(events)


@pytest.mark.parametrize("imu, hz", [("ICM-42688-P", 20_000_000), ("ICM-20948", 6_666_666), ("LSM6DSO", 10_000_000)])
def test_an_esp32_is_asked_for_a_speed_that_it_has_and_the_chip_takes(imu, hz, monkeypatch):
    monkeypatch.setattr("sys.platform", "esp32")
    rig = Rig(imu, spi=True)
    rig.open()
    assert rig.machine.spi.hz == hz


def test_an_lsm6dsv32x_is_told_from_an_lsm6dsv_at_every_start():
    rig, plain = Rig("LSM6DSV32X", None), Rig("LSM6DSV", None)
    for _ in range(2):
        assert rig.open().description.startswith("LSM6DSV32X") and plain.open().description.startswith("LSM6DSV ")
        assert rig.run(20)[-1][ACCEL:MAG] == plain.run(20)[-1][ACCEL:MAG] and rig.machine.broken_rules() == []


@pytest.mark.parametrize("identity, name", [(0x72, "MPU-6050 clone"), (0x98, "ICM-20689"), (0x74, "MPU-6500 clone")])
def test_an_mpu_6050_board_with_another_identity_is_driven(identity, name):
    rig = Rig("MPU-6050 clone", None)
    rig.machine.imu.registers[0x75] = identity
    assert rig.open().description.startswith(name) and len(rig.run(50)) == 10


@pytest.mark.parametrize("imu, register, where", [("MPU-6050", 0x75, "I2C 0x68"), ("LSM6DSO", 0x0F, "I2C 0x6A")])
def test_an_unknown_identity_is_named(imu, register, where):
    rig = Rig(imu)
    rig.machine.imu.registers[register] = 0x3C
    with pytest.raises(OSError, match=f"the identity 0x3C in register 0x{register:02X} at {where} is unknown"):
        rig.open()


@pytest.mark.parametrize("imu, address", [("MPU-9250", 0x0E), ("LSM6DSO", 0x0C), ("LSM6DSO", 0x0D), ("BMI270", 0x0F)])
def test_an_ist8310_whose_identity_was_overwritten_is_found(imu, address):
    rig = Rig(imu, "IST8310")
    rig.machine.compass.address, rig.machine.compass.registers[0x00] = address, 0x5A
    assert rig.open().description.endswith("IST8310 (1600 uT)") and rig.machine.broken_rules() == []


@pytest.mark.parametrize("imu", ["MPU-9250", "ICM-20948"])
def test_an_imus_own_master_is_stopped_before_a_reset(imu):
    rig = Rig(imu, None, spi=True)
    description = rig.open().description
    assert "AK" in description and rig.open().description == description
    for _ in range(3):
        rig.sensors.imu.fail()
    assert any(row[FRESH] for row in rig.run(1500, 2500)[-10:]) and rig.machine.broken_rules() == []


@pytest.mark.parametrize("spi", [False, True])
def test_a_bmi270_is_given_its_image_whole_or_the_error_says_how_to_get_one(spi, bmi270_image):
    bmi270_image.write_bytes(bytes(index % 251 for index in range(8192)))
    rig = Rig("BMI270", spi=spi)
    rig.open()
    assert rig.machine.imu.image == bmi270_image.read_bytes()
    bmi270_image.unlink()
    with pytest.raises(OSError, match=r"BMI270 .* hebbfuse install --bmi270 FILE"):
        rig.open()


def test_only_the_running_drivers_stay_in_memory():
    Rig().open()
    loaded = {name.rpartition(".")[2] for name in sys.modules if name.startswith("hebbfuse_firmware.sensors.")}
    assert loaded == {"bus", "chip", "decoding"}


def test_a_pin_named_as_the_processors_is_not_the_boards_pin_of_that_name():
    rig = Rig()
    for typed, opened in (("PA4", "cpu.A4"), ("A4", "A4")):
        rig.machine.wiring = choose("Adafruit Feather STM32F405 with STM32F405RG", adc=typed)
        rig.open()
        assert rig.machine.adc.pin == opened
    rig.machine.wiring["adc"] = "PK4"
    with pytest.raises(OSError, match="refuses the pins"):
        rig.open()


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_opens(preset):
    rig = Rig(spi=bool(PRESETS[preset].spi))
    rig.machine.wiring = choose("", preset, spi="preset" if PRESETS[preset].spi else None)
    assert "QMC5883L" in rig.open().description


def test_an_stm32_is_not_told_its_bus_pins(monkeypatch):
    rig = Rig()
    open_bus = rig.machine.I2C

    def fixed_pins(number, freq, **pins):
        if pins:
            raise ValueError("explicit choice of scl/sda is not implemented")
        return open_bus(number, freq=freq)

    rig.machine.I2C = fixed_pins
    with pytest.raises(OSError, match=r"refuses the pins .* explicit choice"):
        rig.open()
    monkeypatch.setattr(sys, "platform", "pyboard")
    assert "QMC5883L" in rig.open().description
