// Roll, pitch and yaw over the last seconds, each in a band of one standard deviation.

const WINDOW_S = 20;
const TIME_STEP_S = 5;
const ANGLE_STEPS_DEG = [1, 2, 5, 10, 15, 30, 45, 90];
const WIDEST_BAND_DEG = 10; // a wider one fills the plot, and does not flatten the trace
const MARGIN_DEG = 1;
const LABELS_PX = 40;

/** Angles without jumps at ±180°. The last stays as it is. */
function unwrapped(anglesDeg) {
  const smooth = [...anglesDeg];
  for (let i = smooth.length - 2; i >= 0; i--) smooth[i] = smooth[i + 1] + wrapDeg(anglesDeg[i] - smooth[i + 1]);
  return smooth;
}

/** The values to plot, and their axis. A trace of more than one turn leaves at one edge and returns at the other. */
function fitAngles(anglesDeg, sdsDeg) {
  const values = unwrapped(anglesDeg);
  const reach = (sign) => values.map((value, i) => value + sign * Math.min(sdsDeg[i] + MARGIN_DEG, WIDEST_BAND_DEG));
  const [low, high] = [Math.min(...reach(-1)), Math.max(...reach(1))];
  if (high - low > 360) return { values: anglesDeg, low: -180, high: 180, ticks: [-180, 0, 180] };
  const step = ANGLE_STEPS_DEG.find((each) => high - low <= 4 * each);
  const first = Math.ceil(low / step);
  const ticks = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
  return { values, low, high, ticks };
}

const tickText = (tickDeg) => `${fixed(tickDeg === -180 ? tickDeg : wrapDeg(tickDeg), 0)}°`;

class Trace {
  constructor(name, axis) {
    this.axis = axis;
    this.value = html("span", "value");
    this.sd = html("span", "note");
    this.plot = svg("svg", { "aria-hidden": true });
    this.element = html("div", `trace ${name}`, html("p", "", name, this.value, this.sd), this.plot);
  }

  draw(rows, patienceS, { width, height }) {
    const isYaw = this.axis === 2;
    const anglesDeg = rows.map((row) => row.euler_deg[this.axis]);
    const sdsDeg = rows.map((row) => row.sd_deg[isYaw ? 1 : 0]);
    setText(this.value, `${fixed(anglesDeg.at(-1), 1)}°`);
    setText(this.sd, `± ${fixed(sdsDeg.at(-1), sdsDeg.at(-1) < 10 ? 1 : 0)}°`);

    const { values, low, high, ticks } = fitAngles(anglesDeg, sdsDeg);
    const [top, bottom] = [6, height - (isYaw ? 17 : 6)];
    const x = scale(-WINDOW_S, 0, LABELS_PX, width - 2);
    const unclipped = scale(low, high, bottom, top);
    const y = (value) => clamp(unclipped(value), top, bottom);
    const runs = [];
    rows.forEach((row, i) => {
      if (!i || row.t_s - rows[i - 1].t_s > patienceS || Math.abs(values[i] - values[i - 1]) > 180) runs.push([]);
      runs.at(-1).push([x(row.t_s - rows.at(-1).t_s), values[i], sdsDeg[i]]);
    });
    const agesS = Array.from({ length: WINDOW_S / TIME_STEP_S }, (_, i) => -i * TIME_STEP_S);
    const grid = [
      ...ticks.map((tick) => `M${x(-WINDOW_S)} ${y(tick)}H${x(0)}`),
      ...agesS.map((ageS) => `M${x(ageS)} ${top}V${bottom}`),
    ];
    const label = (left, baseline, classes, text) => svg("text", { x: left, y: baseline, class: classes }, text);
    this.plot.replaceChildren(
      svg("path", { class: "grid", d: grid.join("") }),
      svg("path", { class: "band", d: runs.map((run) => band(run, y)).join("") }),
      svg("path", { class: "curve", d: runs.map((run) => line(run.map(([at, value]) => [at, y(value)]))).join("") }),
      ...ticks.map((tick) => label(LABELS_PX - 5, y(tick) + 3.5, "end", tickText(tick))),
      ...(isYaw ? agesS.slice(1).map((ageS) => label(x(ageS), height - 3, "middle", `${fixed(ageS, 0)} s`)) : []),
    );
  }
}

class Traces {
  traces = ["roll", "pitch", "yaw"].map((name, axis) => new Trace(name, axis));

  constructor() {
    byId("traces").append(...this.traces.map((trace) => trace.element));
  }

  /** `rows` end with the present one. Those from before a restart of the clock are left out. */
  draw(about, rows) {
    let first = rows.length - 1;
    const startS = rows[first].t_s - WINDOW_S;
    while (first && startS <= rows[first - 1].t_s && rows[first - 1].t_s <= rows[first].t_s) first--;
    const size = this.traces[0].plot.getBoundingClientRect();
    for (const trace of this.traces) trace.draw(rows.slice(first), about.patience_s, size);
  }
}
