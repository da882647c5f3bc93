// The shape that stands for any vehicle, as convex parts in the axes forward, left and up.

const add = (a, b) => a.map((value, i) => value + b[i]);
const times = (vector, factor) => vector.map((value) => value * factor);
const minus = (a, b) => add(a, times(b, -1));
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const unit = (vector) => times(vector, 1 / Math.hypot(...vector));
const centre = (points) => times(points.reduce(add), 1 / points.length);

/** Anticlockwise from above. */
const circle = ([x, y, z], radius, corners) =>
  Array.from({ length: corners }, (_, i) => {
    const angle = (2 * Math.PI * i) / corners;
    return [x + radius * Math.cos(angle), y + radius * Math.sin(angle), z];
  });

/** The faces between two anticlockwise outlines, each anticlockwise from outside. */
function solid(colour, bottom, top) {
  const next = (i) => (i + 1) % top.length;
  const sides = top.map((_, i) => [bottom[i], bottom[next(i)], top[next(i)], top[i]]);
  return { colour, faces: [top, [...bottom].reverse(), ...sides] };
}

function fuselage() {
  const plan = [[0.3, 0.15], [-0.3, 0.17], [-0.42, 0.09], [-0.42, -0.09], [-0.3, -0.17], [0.3, -0.15]];
  const layer = (width, z) => plan.map(([x, y]) => [x, y * width, z]);
  const nose = (tip, side, z, tipZ) => [[0.3, -side, z], [tip, -0.02, tipZ], [tip, 0.02, tipZ], [0.3, side, z]];
  return [
    solid("hull", layer(1, -0.06), layer(0.65, 0.12)),
    solid("front", nose(0.66, 0.15, -0.06, -0.05), nose(0.64, 0.1, 0.12, -0.01)),
  ];
}

function arm(forward, left) {
  const colour = forward > 0 ? "front" : "hull";
  const [root, hub] = [[0.2 * forward, 0.15 * left, 0], [0.58 * forward, 0.6 * left, 0]];
  const along = unit(minus(hub, root));
  const [end, side] = [minus(hub, times(along, 0.065)), times(cross([0, 0, 1], along), 0.03)];
  const plan = (z) => [minus(root, side), minus(end, side), add(end, side), add(root, side)].map(([x, y]) => [x, y, z]);
  const ring = (z, radius, corners = 12) => circle(add(hub, [0, 0, z]), radius, corners);
  return [
    solid("hull", plan(-0.04), plan(0.01)),
    solid(colour, ring(-0.05, 0.07), ring(0.09, 0.06)),
    solid("hull", ring(-0.22, 0.012, 6), ring(-0.05, 0.03, 6)),
    { colour, faces: [ring(0.12, 0.34, 36)], seeThrough: true },
  ];
}

const QUADROTOR = [...fuselage(), ...arm(1, 1), ...arm(1, -1), ...arm(-1, 1), ...arm(-1, -1)];
