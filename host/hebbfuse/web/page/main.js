// Asking the server, and drawing what it last said.

const POLL_MS = 25;
const RETRY_MS = 400;
const TIMEOUT_MS = 3000;
const UNREACHABLE = "hebbfuse has stopped or does not answer.";

const vehicle = new Vehicle();
const traces = new Traces();
let about, feed, cards;
let unreachable = false;
let drawn = [];

async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  return response.json();
}

function begin(latest) {
  about = latest;
  feed = about.log ? new LogFeed(about) : new LiveFeed(about);
  cards = about.tables.map((table) => new TableCard(table));
  document.title = `${about.title} · hebbfuse`;
  setText(byId("title"), about.title);
  setText(byId("source"), about.details[0]);
  setText(byId("frame"), `${about.frame.toUpperCase()} frame, ± 1 SD`);
  byId("details").replaceChildren(...about.details.map((text) => html("p", "", text)));
  byId("tables").replaceChildren(...cards.map((card) => card.element));
  byId("player").hidden = !about.log;
}

async function ask() {
  if (!feed) begin(await get("about"));
  const [first, askedMs] = [feed.wanted(), performance.now()];
  if (first === undefined) return;
  const reply = await get(`rows?from=${first}`);
  if (reply.id === about.id) feed.take(reply, first, askedMs);
  else begin(await get("about"));
}

async function poll() {
  unreachable = await ask().then(() => false, () => true);
  setTimeout(poll, unreachable || document.hidden ? RETRY_MS : POLL_MS);
}

function draw() {
  requestAnimationFrame(draw);
  const shown = feed?.at(performance.now()) ?? { rows: [], trouble: "", status: "Connecting" };
  const [rows, row] = [shown.rows, shown.rows.at(-1)];
  const trouble = unreachable ? UNREACHABLE : shown.trouble;
  setText(byId("trouble"), trouble);
  setText(byId("status"), trouble ? "Stale" : shown.status);
  document.body.classList.toggle("stale", Boolean(trouble) || !row);
  document.body.classList.toggle("empty", !row);

  const picture = [row, rows.length, innerWidth];
  if (!row || picture.every((part, i) => part === drawn[i])) return;
  drawn = picture;
  setText(byId("time"), `t = ${fixed(row.t_s, 2)} s`);
  traces.draw(about, rows);
  vehicle.draw(about, row);
  drawClaims(about, row);
  drawFlags(about, row);
  cards.forEach((card, i) => card.draw(row.readings[i]));
}

poll();
draw();
