// Elements and scales. Text only ever enters the page as a text node.

const byId = (id) => document.getElementById(id);

function update(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function html(tag, classes, ...children) {
  const element = update(document.createElement(tag), { class: classes });
  element.append(...children);
  return element;
}

function svg(tag, attributes, ...children) {
  const element = update(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  element.append(...children);
  return element;
}

/** Leaves equal text alone, so that it can be selected and a screen reader does not repeat it. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);
const radians = (angleDeg) => (angleDeg * Math.PI) / 180;
/** Into (-180, 180]. */
const wrapDeg = (angleDeg) => angleDeg - 360 * Math.ceil((angleDeg - 180) / 360);
const fixed = (value, decimals) => value.toFixed(decimals).replace(/^-(?=[0.]+$)/, "").replace("-", "−");
/** Enough to tell a hundredth of `span`. */
const decimalsFor = (span) => clamp(Math.ceil(2 - Math.log10(span)), 0, 4);
const withUnit = (text, unit) => (unit.startsWith("°") ? text + unit : `${text} ${unit}`);

const line = (points) => "M" + points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L");
const outline = (points) => line(points) + "Z";
/** Each point is x, a value and how far the band reaches to either side of it. */
const band = (points, y) =>
  outline([
    ...points.map(([x, value, reach]) => [x, y(value + reach)]),
    ...points.map(([x, value, reach]) => [x, y(value - reach)]).reverse(),
  ]);
