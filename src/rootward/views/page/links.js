// The graph, the matrix and the table of links, all from the list of the chosen mode.
for (const view of views) {
  view.links = view.links.map(([link, way, verb, detail, width, strength, cells, keys], rank) => {
    const [source, target] = pairs[link];
    const leads = !view.leading || rank < view.leading;
    return { link, source, target, way, verb, detail, width, strength, cells, keys, leads };
  });
  view.byNumber = new Map(view.links.map((it) => [it.link, it]));
}
const view = () => views[state.view];
const where = () => (state.view ? ` in this mode: ${view().name}` : "");
const words = (it, name = named) => `${name(it.source)} ${it.verb} ${name(it.target)} ${it.detail}`.trim();
const figure = (it, heading) => it.cells[view().headings.indexOf(heading)];

function figures(it) {
  const [gain, share, nats] = ["Gain", "Explains", "Strength, nats"].map((name) => figure(it, name));
  const weight = share ? `explains ${share}` : `strength ${nats} nats`;
  const minor = !it.leads && view().apart === "major" && "minor";
  return [gain && `gain ${gain}`, weight, minor].filter(Boolean).join(" · ");
}

// Which of the mode's links these are, in words.
function tally(shown) {
  const { total, leading, apart } = view();
  const part = (some, whole, one, many) =>
    some === whole
      ? whole === 1 ? `the one ${one}` : `all ${count(whole)} ${many}`
      : whole === 1 ? `not the one ${one}` : `${some ? `the strongest ${count(some)}` : "none"} of ${count(whole)} ${many}`;
  const first = shown.filter((it) => it.leads).length;
  const [lead, rest] = {
    major: [["major link", "major links"], ["minor link", "minor links"]],
    routes: [["link on a route", "links on routes"], ["other link (pale)", "other links (pale)"]],
  }[apart];
  const told = leading
    ? `${part(first, leading, ...lead)}, and ${part(shown.length - first, total - leading, ...rest)}`
    : total ? part(shown.length, total, "link", "links") : "no link";
  return told[0].toUpperCase() + told.slice(1) + where();
}

const FEWEST_DRAWN = 24;
const edges = all(".edge");
function drawGraph() {
  // The weaker links of a mode may have no line, and the slider stops short of the first such.
  const lineless = view().links.findIndex((it) => it.link >= edges.length);
  const most = lineless < 0 ? view().links.length : lineless;
  const usual = Number($("#slider").defaultValue);
  const drawn = state.drawn ?? (state.view ? Math.min(view().leading || Infinity, Math.max(usual, FEWEST_DRAWN)) : usual);
  const first = new Set(view().links.slice(0, Math.min(drawn, most)));
  Object.assign($("#slider"), { max: Math.max(most, 1), value: drawn });
  const along = (it) => state.route?.includes(it.source) && state.route.includes(it.target);
  const chosen = (it) => it.link === state.link || [it.source, it.target].includes(state.tag) || along(it);
  const picked = CHOICE.some((part) => state[part] !== null);
  const lit = new Set([state.tag, ...(state.route ?? []), ...(pairs[state.link] ?? [])]);
  let added = 0;
  edges.forEach((edge, link) => {
    const it = view().byNumber.get(link);
    const visible = it && (first.has(it) || chosen(it));
    edge.style.display = visible ? "" : "none";
    if (!visible) return;
    if (!first.has(it)) added += 1;
    if (chosen(it) || !picked) lit.add(it.source).add(it.target);
    const tone = picked ? (chosen(it) ? "" : "faint") : it.leads ? "" : "aside";
    edge.setAttribute("class", `edge ${["down", "plain", "up"][it.way + 1]} ${tone}`);
    edge.style.setProperty("--width", `${it.width}px`);
    edge.firstChild.textContent = `${words(it)} (${figures(it)})`;
  });
  for (const node of all(".node")) {
    const { tag } = JSON.parse(node.dataset.pick);
    node.classList.toggle("faint", !lit.has(tag) && (picked || !node.matches(".cause, .target")));
    node.setAttribute("aria-pressed", tag === state.tag);
  }
  $("#shown").textContent = tally([...first]) + (added ? `; also ${count(added)} of what is chosen` : "");
}

const MOST_ROWS = 1000;
function listLinks() {
  const { links, headings, leading, apart } = view();
  const folded = leading > 0 && apart === "major";
  const shown = links.filter((it) => it.leads || !folded || state.minor).slice(0, MOST_ROWS);
  const rows = shown.map((it) => ({
    pick: { link: it.link },
    cells: [withDescription(it.source), it.verb, withDescription(it.target), ...it.cells],
    keys: [null, null, null, ...it.keys],
  }));
  fillTable($("#links table"), ["Source", "Effect", "Target", ...headings], rows);
  $("#listed").textContent = `${tally(shown).replace(" (pale)", "")}.${shown.length === MOST_ROWS ? " links.csv has every pair." : ""}`;
  $("#all-links").textContent = state.minor ? "List only the major links" : "List the minor links too";
  $("#all-links").hidden = !folded;
}

const [LEAST_CELL, CELL_FOR_TEXT, MOST_CELL] = [4, 28, 36];
const linked = [...new Set(pairs.flat())].sort((a, b) => a - b);
function matrixSize() {
  const labels = linked.map((tag) => tags[tag].label);
  const margin = 34 + 7 * Math.max(...labels.map((it) => it.length));
  const room = Math.max($("#matrix figure").clientWidth - margin - 8, Math.min(18 * linked.length, 600));
  const tallest = document.body.matches(".printing") ? 620 - margin : room;
  const cell = Math.max(LEAST_CELL, Math.min(MOST_CELL, Math.min(room, tallest) / linked.length));
  return { labels, margin, cell, side: margin + 8 + cell * linked.length };
}

function drawMatrix() {
  const place = new Map(linked.map((tag, at) => [tag, at]));
  const square = (blank) => linked.map(() => linked.map(() => blank));
  const [z, text, hovertext, customdata] = [null, "", "", null].map(square);
  const strongest = views.reduce((most, it) => it.links.reduce((a, b) => Math.max(a, b.strength), most), 0);
  const [signed, shares] = [view().links.some((it) => it.way), view().headings.includes("Explains")];
  for (const it of view().links) {
    const [row, column] = [place.get(it.target), place.get(it.source)];
    // One scale serves three colours: orange from -1, blue up to 1, and grey from 1 to 2.
    const depth = 0.12 + 0.6 * Math.cbrt(it.strength / strongest);
    z[row][column] = it.way ? it.way * depth : 1 + depth;
    const value = shares ? 100 * it.keys[view().headings.indexOf("Explains")] : it.strength;
    text[row][column] = (it.way < 0 ? "−" : "") + (shares && value < 0.1 ? "0" : +value.toPrecision(shares && value < 1 ? 1 : 2));
    hovertext[row][column] = `${inert(words(it))}<br>${inert(figures(it))}`;
    customdata[row][column] = it.link;
  }
  const { labels, margin, cell, side } = matrixSize();
  const every = Math.ceil(11 / cell);
  const tickvals = [...linked.keys()].filter((at) => at % every === 0);
  const ticks = { tickvals, ticktext: tickvals.map((at) => inert(labels[at])), tickfont: { size: 10.5 } };
  const axis = { ...ticks, showgrid: false, zeroline: false, fixedrange: cell > 11 };
  const title = { xref: "paper", yref: "paper", showarrow: false, xanchor: "center", yanchor: "middle" };
  const colorscale = [[0, colour("down")], [1 / 3, "#fff"], [2 / 3, colour("up")], [2 / 3 + 1e-6, "#fff"], [1, signed ? colour("plain") : colour("up")]];
  const written = cell >= CELL_FOR_TEXT;
  const cells = {
    type: "heatmap", z, text, hovertext, customdata, colorscale, zmin: -1, zmax: 2, showscale: false,
    hoverinfo: "text", hoverongaps: false, xgap: +(cell > 8), ygap: +(cell > 8),
    ...(written && { texttemplate: "%{text}", textfont: { size: 10.5, color: colour("ink") } }),
  };
  const layout = {
    ...LAYOUT, width: side, height: side, plot_bgcolor: colour("wash"),
    margin: { l: margin, t: margin, r: 8, b: 8 },
    xaxis: { ...axis, side: "top", tickangle: -90 },
    yaxis: { ...axis, autorange: "reversed" },
    annotations: [
      { ...title, text: "Source (cause)", x: 0.5, y: 1, yshift: margin - 9 },
      { ...title, text: "Target (effect)", x: 0, y: 0.5, xshift: 9 - margin, textangle: -90 },
    ],
  };
  const fresh = !$("#cells").data;
  plotly().react($("#cells"), [cells], layout, CONFIG);
  if (fresh) $("#cells").on("plotly_click", ({ points: [it] }) => it.customdata != null && choose({ link: it.customdata }));
  const unit = shares ? "the percentage that it explains" : "its strength in nats";
  $("#matrix-caption").textContent = `${tally(view().links).replace(" (pale)", "")}.${written ? ` The number is ${unit}.` : ""}`;
}

if (edges.length) {
  watch(["view", "drawn", "width", ...CHOICE], drawGraph);
  watch(["view", "minor", "width"], listLinks);
  // Its room is kept for it, or the page would jump when it is drawn.
  watch(["width"], () => ($("#cells").style.height = `${matrixSize().side}px`));
  watch(["view", "width"], () => whenSeen($("#matrix"), drawMatrix));
  $("#slider").addEventListener("input", (event) => change({ drawn: event.target.valueAsNumber }));
  $("#all-links").addEventListener("click", () => change({ minor: !state.minor }));
}
