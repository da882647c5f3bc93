// The UARTs with their FIFOs, interrupts and time on the wire, which rp2040js leaves out. Both share one line.

const [DATA, FLAGS, LEVELS, RAW_INTERRUPTS, INTERRUPTS, CLEAR] = [0x00, 0x18, 0x34, 0x3c, 0x40, 0x44];
const [BUSY, RX_EMPTY, TX_FULL, RX_FULL, TX_EMPTY] = [0x08, 0x10, 0x20, 0x40, 0x80];
const [RX, TX, RX_TIMEOUT] = [0x10, 0x20, 0x40];
const DEPTH = 32;
const THRESHOLDS = [4, 8, 16, 24, 28];
const [BYTE_BITS, TIMEOUT_BITS] = [10, 32];

class Uart {
  sending = []; // the first is in the shift register, and the others in the FIFO
  received = [];
  levels = 0x12;
  raised = 0;

  constructor(mcu, uart, line) {
    Object.assign(this, { mcu, uart, line });
    this.byteSent = mcu.clock.createAlarm(() => this.finishByte());
    this.byteArrived = mcu.clock.createAlarm(() => this.takeByte());
    this.timedOut = mcu.clock.createAlarm(() => this.received.length && this.raise(RX_TIMEOUT));
    const [read, write] = [uart.readUint32.bind(uart), uart.writeUint32.bind(uart)];
    uart.checkInterrupts = () => mcu.setInterrupt(uart.irq, !!(this.raised & uart.interruptMask));
    uart.readUint32 = (offset) => this.read(offset) ?? read(offset);
    uart.writeUint32 = (offset, value) => {
      if (offset === DATA) this.queue(value & 0xff);
      else if (offset === LEVELS) this.levels = value;
      else if (offset === CLEAR) this.lower(uart.rawWriteValue);
      else write(offset, value);
    };
  }

  get bitNs() {
    return 1e9 / this.uart.baudRate;
  }

  raise(bits) {
    this.raised |= bits;
    this.uart.checkInterrupts();
  }

  lower(bits) {
    this.raised &= ~bits;
    this.uart.checkInterrupts();
  }

  read(offset) {
    const { sending, received } = this;
    if (offset === LEVELS) return this.levels;
    if (offset === RAW_INTERRUPTS) return this.raised;
    if (offset === INTERRUPTS) return this.raised & this.uart.interruptMask;
    if (offset === FLAGS) {
      const transmitter = (sending.length ? BUSY : 0) | (sending.length > DEPTH ? TX_FULL : 0);
      const receiver = (received.length ? 0 : RX_EMPTY) | (received.length === DEPTH ? RX_FULL : 0);
      return transmitter | (sending.length <= 1 ? TX_EMPTY : 0) | receiver;
    }
    if (offset !== DATA) return undefined;
    const byte = received.shift() ?? 0;
    if (received.length < THRESHOLDS[this.levels >> 3]) this.lower(received.length ? RX : RX | RX_TIMEOUT);
    return byte;
  }

  queue(byte) {
    if (this.sending.length > DEPTH) return;
    if (this.sending.push(byte) === 1) this.byteSent.schedule(BYTE_BITS * this.bitNs);
    if (this.sending.length - 1 > THRESHOLDS[this.levels & 7]) this.lower(TX);
  }

  // The interrupt comes when the FIFO falls to its threshold, and not while it is below.
  finishByte() {
    this.line.incoming.push(this.sending.shift());
    if (this.sending.length - 1 === THRESHOLDS[this.levels & 7]) this.raise(TX);
    if (this.sending.length) this.byteSent.schedule(BYTE_BITS * this.bitNs);
  }

  takeByte() {
    const byte = this.line.outgoing.shift();
    if (this.received.length < DEPTH && this.received.push(byte) >= THRESHOLDS[this.levels >> 3]) this.raise(RX);
    this.timedOut.schedule(TIMEOUT_BITS * this.bitNs);
    if (this.line.outgoing.length) this.byteArrived.schedule(BYTE_BITS * this.bitNs);
  }
}

// The computer's side.
export class UartLine {
  incoming = [];
  outgoing = [];

  constructor(mcu) {
    this.uarts = mcu.uart.map((uart) => new Uart(mcu, uart, this));
  }

  // Bytes are lost while no UART is open.
  send(bytes) {
    const open = this.uarts.find(({ uart }) => uart.enabled);
    if (!open || !bytes.length) return;
    if (!this.outgoing.length) open.byteArrived.schedule(BYTE_BITS * open.bitNs);
    this.outgoing.push(...bytes);
  }
}
