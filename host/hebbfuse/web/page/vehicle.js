// The vehicle over the ground, in perspective. The scene's axes are east, north and up.

const CAMERA_DISTANCE = 7;
const PIXELS = 112; // in one unit at the scene's centre
const CENTRE_Y = -42; // where that centre is drawn
const GROUND_Z = -1.2;
const GROUND_RADIUS = 1.5;
const AXIS_LENGTH = 1.08;
const AXES = { x: [1, 0, 0], y: [0, 1, 0], z: [0, 0, 1] };
const AXIS_COLOURS = { x: "roll", y: "pitch", z: "yaw" };
// East, north, west and south, and the yaw at each.
const POINTS = { E: [1, 0], N: [0, 1], W: [-1, 0], S: [0, -1] };
const YAW_DEG = { enu: [0, 90, 180, -90], nwu: [-90, 0, 90, 180], ned: [90, 0, -90, 180] };
const ARROW_KEYS = { ArrowLeft: [-10, 0], ArrowRight: [10, 0], ArrowUp: [0, -10], ArrowDown: [0, 10] };

const axisNamed = (name) => times(AXES[name.at(-1)], name.startsWith("-") ? -1 : 1);

function rotate([w, ...axis], vector) {
  const twice = times(cross(axis, vector), 2);
  return add(add(vector, times(twice, w)), cross(axis, twice));
}

class Camera {
  /** It looks towards `bearingDeg`, clockwise from north, and down by `dipDeg`. */
  constructor(bearingDeg, dipDeg) {
    const [bearing, dip] = [radians(bearingDeg), radians(dipDeg)];
    this.ahead = [Math.sin(bearing) * Math.cos(dip), Math.cos(bearing) * Math.cos(dip), -Math.sin(dip)];
    this.right = [Math.cos(bearing), -Math.sin(bearing), 0];
    this.up = cross(this.right, this.ahead);
    this.eye = times(this.ahead, -CAMERA_DISTANCE);
    this.light = unit(add([0, 0, 1.2], minus(times(this.right, -0.5), this.ahead)));
  }

  depth = (point) => CAMERA_DISTANCE + dot(point, this.ahead);

  project = (point) => {
    const size = (PIXELS * CAMERA_DISTANCE) / this.depth(point);
    return [size * dot(point, this.right), CENTRE_Y - size * dot(point, this.up)];
  };

  label(point, text, classes = "") {
    const [x, y] = this.project(point);
    return svg("text", { x, y, class: classes }, text);
  }
}

class Vehicle {
  bearingDeg = 0;
  dipDeg = 24;

  constructor() {
    const picture = byId("vehicle");
    let last;
    picture.onpointerdown = (event) => {
      picture.setPointerCapture(event.pointerId);
      last = event;
    };
    picture.onpointermove = (event) => {
      if (!picture.hasPointerCapture(event.pointerId)) return;
      this.orbit((event.clientX - last.clientX) / 2, (event.clientY - last.clientY) / 2);
      last = event;
    };
    picture.onkeydown = (event) => {
      if (!(event.key in ARROW_KEYS)) return;
      event.preventDefault();
      this.orbit(...ARROW_KEYS[event.key]);
    };
    byId("behind").onclick = () => {
      this.bearingDeg = (Math.atan2(this.nose[0], this.nose[1]) * 180) / Math.PI;
      this.orbit(0, 0);
    };
  }

  orbit(rightDeg, downDeg) {
    this.bearingDeg += rightDeg;
    this.dipDeg = clamp(this.dipDeg + downDeg, 5, 85);
    this.draw(this.about, this.row);
  }

  draw(about, row) {
    const aligned = row.flags.includes("aligned");
    const axes = aligned ? about.vehicle_axes : about.gyro_axes;
    const [nose, up] = [axes.nose, axes.up].map((name) => rotate(row.to_enu, axisNamed(name)));
    const left = cross(up, nose);
    const place = ([x, y, z]) => add(add(times(nose, x), times(left, y)), times(up, z));
    const parts = QUADROTOR.map((part) => ({ ...part, faces: part.faces.map((face) => face.map(place)) }));
    const camera = new Camera(this.bearingDeg, this.dipDeg);
    const pieces = [...parts.map((part) => drawPart(camera, part)), ...drawAxes(camera, row.to_enu)];
    byId("vehicle").replaceChildren(
      ...drawGround(camera),
      drawShadow(camera, parts),
      drawBearing(camera, nose),
      ...drawPoints(camera, about.frame, about.north && !row.flags.includes("no_compass")),
      ...pieces.sort((a, b) => b.depth - a.depth).flatMap((piece) => piece.elements),
    );
    const whose = aligned ? "The vehicle's axes:" : "Not aligned: the gyro's axes, drawn with";
    setText(byId("axes"), `${whose} ${axes.nose} forward and ${axes.up} up.`);
    Object.assign(this, { about, row, nose });
  }
}

function drawPart(camera, { colour, faces, seeThrough }) {
  const elements = faces.flatMap((face) => {
    const normal = unit(cross(minus(face[1], face[0]), minus(face[2], face[1])));
    if (!seeThrough && dot(normal, minus(camera.eye, face[0])) <= 0) return [];
    const classes = `${colour} ${seeThrough ? "rotor" : "face"}`;
    const element = svg("path", { d: outline(face.map(camera.project)), class: classes });
    element.style.setProperty("--light", `${Math.round(70 + 30 * dot(normal, camera.light))}%`);
    return [element];
  });
  return { elements, depth: camera.depth(centre(faces.flat())) };
}

function drawAxes(camera, toEnu) {
  return Object.entries(AXES).map(([name, axis]) => {
    const direction = rotate(toEnu, axis);
    const ends = [name === "x" ? 0.7 : 0.25, AXIS_LENGTH].map((length) => times(direction, length));
    const elements = [
      svg("path", { d: line(ends.map(camera.project)), class: `axis ${AXIS_COLOURS[name]}` }),
      camera.label(times(direction, AXIS_LENGTH + 0.09), name, `axis-name ${AXIS_COLOURS[name]}`),
    ];
    return { elements, depth: camera.depth(centre(ends)) };
  });
}

function drawGround(camera) {
  const ring = (radius, corners) => circle([0, 0, GROUND_Z], radius, corners).map(camera.project);
  const rim = ring(GROUND_RADIUS, 72);
  const ticks = ring(0.95 * GROUND_RADIUS, 72).map((point, i) => line([rim[i], i % 18 ? point : rim[(i + 36) % 72]]));
  return [
    svg("path", { d: outline(rim), class: "ground" }),
    svg("path", { d: ticks.join("") + outline(ring(GROUND_RADIUS / 2, 48)), class: "grid" }),
  ];
}

function drawPoints(camera, frame, north) {
  return Object.entries(POINTS).map(([letter, direction], i) => {
    const text = `${north ? letter + " " : ""}${fixed(YAW_DEG[frame][i], 0)}°`;
    return camera.label([...times(direction, 0.78 * GROUND_RADIUS), GROUND_Z], text, "point");
  });
}

/** All faces are wound one way, so that they fill as one shape. */
function drawShadow(camera, parts) {
  const outlines = parts.flatMap(({ faces }) =>
    faces.map((face) => {
      const flat = face.map(([x, y]) => camera.project([x, y, GROUND_Z]));
      return outline(cross(minus(face[1], face[0]), minus(face[2], face[1]))[2] < 0 ? flat.reverse() : flat);
    }),
  );
  return svg("path", { d: outlines.join(""), class: "shadow" });
}

/** An arrowhead on the ground's rim. It shrinks as the nose nears the vertical, where it has no bearing. */
function drawBearing(camera, [east, north]) {
  const [level, side] = [[east, north, 0], [-north, east, 0]];
  const tip = add(times(level, (GROUND_RADIUS + 0.1) / (Math.hypot(east, north) || 1)), [0, 0, GROUND_Z]);
  const corners = [0.08, -0.08].map((width) => add(minus(tip, times(level, 0.2)), times(side, width)));
  return svg("path", { d: outline([tip, ...corners].map(camera.project)), class: "bearing" });
}
