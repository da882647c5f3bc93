// Each of the model's tables, with a dot where the estimator reads it.

const PLOT = { width: 160, height: 70, left: 38, right: 157, top: 4, bottom: 56 };

class TableCard {
  constructor(table) {
    const { inputs, curve } = (this.table = table);
    const edges = [1, -1].flatMap((sign) => curve.map((value, i) => value + sign * table.band[i]));
    let [low, high] = [Math.min(0, table.fallback, ...edges), Math.max(0, table.fallback, ...edges)];
    if (low === high) [low, high] = [-1, 1];
    const x = (this.x = scale(inputs[0], inputs.at(-1), PLOT.left, PLOT.right));
    const y = (this.y = scale(low, high, PLOT.bottom, PLOT.top));
    this.decimals = { input: decimalsFor(Math.abs(inputs.at(-1) - inputs[0])), value: decimalsFor(high - low) };

    const label = (left, baseline, classes, value, decimals) =>
      svg("text", { x: left, y: baseline, class: classes }, fixed(value, Math.max(decimals - 1, 0)));
    this.guide = svg("path", { class: "guide" });
    this.dot = svg("circle", { class: "dot", r: 4.5 });
    const plot = svg(
      "svg",
      { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, "aria-hidden": true },
      svg("path", { class: "grid", d: `M${PLOT.left} ${PLOT.top}V${PLOT.bottom}H${PLOT.right}${this.level(0)}` }),
      svg("path", { class: "band", d: band(inputs.map((input, i) => [x(input), curve[i], table.band[i]]), y) }),
      svg("path", { class: "curve", d: line(inputs.map((input, i) => [x(input), y(curve[i])])) }),
      ...[low, high].map((value) => label(PLOT.left - 6, y(value) + 3, "end", value, this.decimals.value)),
      label(PLOT.left, PLOT.height - 2, "", inputs[0], this.decimals.input),
      label(PLOT.right, PLOT.height - 2, "end", inputs.at(-1), this.decimals.input),
      this.guide,
      this.dot,
    );
    [this.value, this.input] = [html("p", "value"), html("span", "input")];
    this.element = html(
      "div",
      "card table",
      html("h3", "", table.title),
      this.value,
      plot,
      html("p", "note", html("span", "", table.input), this.input),
    );
  }

  level(value) {
    return `M${PLOT.left} ${this.y(value)}H${PLOT.right}`;
  }

  /** A reading is the input, or null while that is unknown, or the reason why there is no dot. */
  draw(reading) {
    const { inputs, curve, fallback, unit } = this.table;
    const show = (value) => setText(this.value, withUnit(fixed(value, this.decimals.value), unit));
    this.dot.toggleAttribute("hidden", typeof reading !== "number");
    if (typeof reading === "string") {
      update(this.guide, { d: "" });
      setText(this.value, withUnit("– ", unit));
      setText(this.input, reading);
    } else if (reading === null) {
      update(this.guide, { d: this.level(fallback) });
      show(fallback);
      setText(this.input, "unknown");
    } else {
      const cells = inputs.length - 1;
      const wanted = scale(inputs[0], inputs.at(-1), 0, cells)(reading);
      const place = clamp(wanted, 0, cells); // beyond the table, its end knots hold
      const knot = Math.min(Math.floor(place), cells - 1);
      const between = (knots) => knots[knot] + (place - knot) * (knots[knot + 1] - knots[knot]);
      const [cx, cy] = [this.x(between(inputs)), this.y(between(curve))];
      update(this.dot, { cx, cy }).classList.toggle("beyond", place !== wanted);
      update(this.guide, { d: `M${cx} ${PLOT.bottom}V${cy}` });
      show(between(curve));
      setText(this.input, fixed(reading, this.decimals.input));
    }
  }
}
