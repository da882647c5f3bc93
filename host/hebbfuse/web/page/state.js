// The hypotheses about the motion, and the flags in words.

function drawClaims(about, row) {
  const items = about.claims.map(({ name, text }, i) => {
    const weight = `${Math.round(100 * row.weights[i])}%`;
    const bar = html("div", "bar");
    bar.style.setProperty("--weight", weight);
    const parts = [html("span", "name", name), html("span", "weight", weight), bar, html("span", "note", text)];
    return html("li", name === row.motion ? "leads" : "", ...parts);
  });
  showList(byId("claims"), items);
}

function drawFlags(about, row) {
  const items = Object.entries(about.flags)
    .filter(([name]) => row.flags.includes(name))
    .map(([name, { text, fault }]) => html("li", fault ? "fault" : "", text, html("code", "", name)));
  showList(byId("flags"), items.length ? items : [html("li", "", "No flag is set.")]);
}

function showList(list, items) {
  const same = items.length === list.children.length && items.every((item, i) => item.isEqualNode(list.children[i]));
  if (!same) list.replaceChildren(...items);
}
