// An RP2040 in step with process.py. It writes one question a line as JSON, and stands still until the answer comes.

import fs from 'node:fs';
import { createRequire } from 'node:module';

import { duties, installAdc, installI2c, installSpi } from './buses.mjs';
import { installRom } from './rom.mjs';
import { UartLine } from './uart.mjs';
import { UsbHost } from './usb.mjs';

const [folder, flashFile] = process.argv.slice(2);
const { RP2040, USBCDC } = createRequire(`${folder}/`)('rp2040js');

const FLASH_BYTES = 2 << 20;
const [FLASH, STACK] = [0x10000000, 0x20042000];
const SLICE_NS = 2e6;
const MISS_CYCLES = 56; // to fetch a line of 8 bytes into the flash cache, which has 1024 sets of two
const MOTOR_PINS = 2;

const answers = Buffer.alloc(1 << 16);

function exchange(question) {
  fs.writeFileSync(1, `${JSON.stringify(question)}\n`);
  let text = '';
  while (!text.endsWith('\n')) {
    const count = fs.readSync(0, answers);
    if (!count) process.exit();
    text += answers.latin1Slice(0, count);
  }
  return JSON.parse(text);
}

const COUNTS = 'idle_us longest_busy_us allocations collections unaligned lost_usb_events deepest_usb_queue'.split(' ');
const noCounts = () => Object.fromEntries(COUNTS.map((name) => [name, 0]));

// One run of the chip, from a reset to the next.
class Board {
  cycleNs = 8;
  ending = null; // why it is about to restart
  writesLeft = 0; // to flash, until the power is cut
  sleep = null;
  sleepEndNs = 0;
  wokeNs = 0; // at the last `sleep_us`, which may be for no time
  misses = 0;
  hooks = new Map();
  mayBeHooked = new Uint8Array(1 << 16);
  lines = new Int32Array(2048).fill(-1);

  constructor(flash, symbols, startNs, counts) {
    Object.assign(this, { symbols, startNs, counts, mcu: new RP2040() });
    const { mcu } = this;
    mcu.flash.set(flash);
    mcu.logger = { debug() {}, info() {}, warn() {}, error() {} };
    mcu.onBreak = () => this.fail(`MicroPython crashed at 0x${mcu.core.PC.toString(16)}`);
    mcu.addClockListener((hz) => (this.cycleNs = 1e9 / hz));
    mcu.peripherals[0x40058].onWatchdogTrigger = () => (this.ending = 'reset');
    for (const install of [installRom, installI2c, installSpi, installAdc]) install(this);
    this.usb = new UsbHost(this, USBCDC);
    this.line = new UartLine(mcu);
    this.watchMemory();
    this.watchSleep();
    this.hook('gc_alloc', () => this.counts.allocations++);
    this.hook('gc_collect', () => this.counts.collections++);
    mcu.core.PC = FLASH;
    mcu.core.SP = STACK;
  }

  get nowNs() {
    return this.startNs + this.mcu.clock.nanos;
  }

  ask(kind, ...values) {
    return exchange([kind, Math.round(this.nowNs / 1e3), ...values]);
  }

  fail(reason) {
    console.error(reason);
    process.exit(1);
  }

  // Call `action` with the registers whenever the core reaches an address or a function.
  hook(place, action) {
    const address = this.symbols[place] ?? place;
    this.hooks.set(address, action);
    this.mayBeHooked[address & 0xffff] = 1;
  }

  spend(cycles) {
    this.mcu.clock.tick(cycles * this.cycleNs);
  }

  // Pass most of a busy wait at once, but no alarm. The core runs its last microsecond.
  skipTo(nanos) {
    const { clock } = this.mcu;
    const span = Math.min(nanos - clock.nanos - 1e3, clock.nanosToNextAlarm);
    if (span > 0) clock.tick(span);
  }

  // How much of an erase or a write comes about.
  survivingBytes(bytes) {
    if (!this.writesLeft || --this.writesLeft) return bytes;
    this.ending = 'power';
    return bytes >> 1;
  }

  flushCache() {
    this.lines.fill(-1);
  }

  fetch(address) {
    const { lines } = this;
    const line = (address & 0xffffff) >> 3;
    const set = 2 * (line & 1023);
    if (lines[set] === line) return;
    if (lines[set + 1] !== line) this.misses++;
    lines[set + 1] = lines[set];
    lines[set] = line;
  }

  // A real core faults on an unaligned access.
  watchMemory() {
    const { mcu } = this;
    const check = (address, mask) => {
      if (address & mask) this.counts.unaligned++;
      if (address >>> 24 === FLASH >>> 24) this.fetch(address);
      return address;
    };
    mcu.core.readUint32 = (address) => mcu.readUint32(check(address, 3));
    mcu.core.readUint16 = (address) => mcu.readUint16(check(address, 1));
    mcu.core.readUint8 = (address) => mcu.readUint8(check(address, 0));
    mcu.core.writeUint32 = (address, value) => mcu.writeUint32(check(address, 3), value);
    mcu.core.writeUint16 = (address, value) => mcu.writeUint16(check(address, 1), value);
  }

  // `sleep_us` spins on the timer. Only what is skipped of that counts as idle, so interrupts do not.
  watchSleep() {
    const { clock, core } = this.mcu;
    this.hook('mp_hal_delay_us', (r) => {
      this.sleep = { stack: r[13], reads: 0 };
      this.sleepEndNs = clock.nanos + 1e3 * r[0];
    });
    this.hook('time_sleep_us', () => {
      const busyUs = (clock.nanos - Math.max(this.wokeNs, this.sleepEndNs)) / 1e3;
      if (this.wokeNs) this.counts.longest_busy_us = Math.max(this.counts.longest_busy_us, busyUs);
      this.wokeNs = clock.nanos;
    });
    this.hook('time_us_64', (r) => {
      const { sleep } = this;
      if (!sleep || core.IPSR || sleep.stack - r[13] > 32) return;
      const before = clock.nanos;
      if (before >= this.sleepEndNs) this.sleep = null;
      else if (sleep.reads++) this.skipTo(this.sleepEndNs);
      this.counts.idle_us += (clock.nanos - before) / 1e3;
    });
  }

  runFor(nanos) {
    const { clock, core } = this.mcu;
    const { registers } = core;
    const end = clock.nanos + nanos;
    while (clock.nanos < end && !this.ending) {
      if (core.waiting) {
        const span = Math.min(clock.nanosToNextAlarm, end - clock.nanos);
        this.counts.idle_us += span / 1e3;
        clock.tick(span);
        continue;
      }
      if (this.mayBeHooked[registers[15] & 0xffff]) this.hooks.get(registers[15])?.(registers);
      const cycles = core.executeInstruction();
      clock.tick((cycles + this.misses * MISS_CYCLES) * this.cycleNs);
      this.misses = 0;
    }
  }

  // Trade a slice's bytes with the computer, and take its orders.
  meet() {
    const { usb, line } = this;
    const sent = [usb.incoming.splice(0), line.incoming.splice(0)];
    const orders = this.ask('slice', usb.present, ...sent, duties(this.mcu, MOTOR_PINS), this.counts);
    line.send(orders.uart_bytes);
    this.counts = noCounts();
    if (usb.present) usb.setOpen(orders.open);
    usb.taking = orders.taking;
    usb.outgoing.push(...orders.bytes);
    if (orders.cut_at_write === 0) this.ending = 'power';
    this.writesLeft = orders.cut_at_write ?? this.writesLeft;
    if (orders.stop) {
      fs.writeFileSync(flashFile, this.mcu.flash.subarray(0, FLASH_BYTES));
      process.exit();
    }
  }
}

let board = new Board(fs.readFileSync(flashFile), exchange(['symbols', 0]), 0, noCounts());
for (;;) {
  board.runFor(SLICE_NS);
  board.meet();
  if (board.ending) {
    board.ask('restart', board.ending === 'power');
    board = new Board(board.mcu.flash, board.symbols, board.nowNs, board.counts);
  }
}
