// Where rows come from. A feed names the row that it wants next, takes the server's replies, and says what to show.

const KEPT_ROWS = 1500; // fill the traces
const HEARTBEAT_MS = 300;

class LiveFeed {
  rows = [];
  next = 0;
  heardMs = -Infinity;
  trouble = "";

  constructor(about) {
    this.patienceMs = 1000 * about.patience_s;
  }

  wanted() {
    return this.next;
  }

  take(reply, _first, askedMs) {
    this.rows = this.rows.concat(reply.rows).slice(-KEPT_ROWS);
    this.next = reply.next;
    this.trouble = reply.trouble;
    this.heardMs = askedMs - 1000 * reply.age_s;
  }

  at(nowMs) {
    const late = nowMs - this.heardMs > this.patienceMs;
    const trouble = this.trouble || (late && this.rows.length ? "No attitude is arriving from the board." : "");
    return { rows: this.rows, trouble, status: this.rows.length ? "Live" : "Waiting for the board" };
  }
}

function clockText(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/** Holds only the blocks of rows around the present one. */
class LogFeed {
  blocks = new Map();
  index = 0;
  aheadS = 0; // of the present row
  playing = true;
  rows = [];
  askedMs = -Infinity;
  drawnMs = performance.now();

  constructor(about) {
    this.log = about.log;
    this.longestStepS = about.patience_s;
    const seek = update(byId("seek"), { max: this.log.rows - 1 });
    seek.oninput = () => this.seek(seek.valueAsNumber);
    seek.onpointerdown = () => (this.held = true);
    window.onpointerup = window.onpointercancel = () => (this.held = false);
    byId("play").onclick = () => {
      if (this.ended) this.seek(0);
      this.playing = !this.playing;
    };
  }

  get ended() {
    return this.index === this.log.rows - 1;
  }

  seek(index) {
    [this.index, this.aheadS] = [index, 0];
  }

  blockOf = (index) => index - (index % this.log.block_rows);
  row = (index) => this.blocks.get(this.blockOf(index))?.[index % this.log.block_rows];

  /** The first rows of the blocks to hold, the most urgent first. */
  needed() {
    const firsts = [0, 1, -1, -2, 2].map((step) => this.blockOf(this.index) + step * this.log.block_rows);
    return firsts.filter((first) => first >= 0 && first < this.log.rows);
  }

  /** With nothing lacking, it asks past the end now and then, to learn whether the server is still there. */
  wanted() {
    const idle = performance.now() - this.askedMs > HEARTBEAT_MS ? this.log.rows : undefined;
    return this.needed().find((first) => !this.blocks.has(first)) ?? idle;
  }

  take(reply, first, askedMs) {
    this.askedMs = askedMs;
    if (reply.rows.length) this.blocks.set(first, reply.rows);
    for (const held of this.blocks.keys()) if (!this.needed().includes(held)) this.blocks.delete(held);
  }

  /** Long gaps are cut short, and it waits where a block has not yet come. */
  advance(seconds) {
    this.aheadS += seconds;
    while (this.row(this.index) && this.row(this.index + 1)) {
      const stepS = Math.min(this.row(this.index + 1).t_s - this.row(this.index).t_s, this.longestStepS);
      if (this.aheadS < stepS) return;
      this.aheadS -= stepS;
      this.index++;
    }
    this.aheadS = 0;
    if (this.ended) this.playing = false;
  }

  at(nowMs) {
    const elapsedS = clamp((nowMs - this.drawnMs) / 1000, 0, 0.5); // a hidden tab does not run on
    this.drawnMs = nowMs;
    if (this.playing && !this.held) this.advance(elapsedS * byId("speed").value);
    if (this.row(this.index)) {
      this.rows = [];
      for (let index = this.index; index >= 0 && this.row(index); index--) this.rows.push(this.row(index));
      this.rows.reverse();
      const { start_s: startS, end_s: endS } = this.log;
      setText(byId("clock"), `${clockText(this.rows.at(-1).t_s - startS)} / ${clockText(endS - startS)}`);
    }
    byId("seek").value = this.index;
    setText(byId("play"), this.playing ? "Pause" : "Play");
    return { rows: this.rows, trouble: "", status: this.playing ? "Playing" : this.ended ? "Ended" : "Paused" };
  }
}
