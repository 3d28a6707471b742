// The small charts, and what all of Plotly's drawings have in common.

// Plotly reads tags such as <b> and <a> in its text, and mathematics between dollar signs.
const inert = (text) => text.replace(/[&<>$]/g, (sign) => `&#${sign.charCodeAt(0)};`);
// As text, since Plotly would read a number on the clock of the reader's own time zone.
const stamp = (ms) => new Date(Math.round(ms)).toISOString().slice(0, -1).replace("T", " ");
// Started when the first chart is drawn, so that the finding can be read meanwhile.
function plotly() {
  if (!window.Plotly) document.body.append(element("script", { text: $("#plotly").text }));
  return window.Plotly;
}
const CONFIG = { displayModeBar: false, showTips: false };
const TOUCH = matchMedia("(pointer: coarse)").matches;
const AXIS = { gridcolor: colour("rule"), zeroline: false, exponentformat: "e", minexponent: 6 };
const LAYOUT = {
  font: { family: getComputedStyle(document.body).fontFamily, size: 11.5, color: colour("muted") },
  // A finger must be able to scroll past a chart.
  dragmode: TOUCH ? false : "zoom",
  showlegend: false,
};
const STROKES = {
  line: { width: 1.4 }, area: { width: 1.2 }, faint: { width: 1 },
  dashed: { width: 1.2, dash: "dash" }, heavy: { width: 3 }, band: { width: 0 },
};

function traces(line, dated) {
  const x = dated ? unpack(line.x).map(stamp) : unpack(line.x);
  const y = unpack(line.y);
  const look = { name: inert(line.name), showlegend: Boolean(line.name) };
  if (line.style === "bars") return [{ type: "bar", x, y, marker: { color: line.colour }, ...look }];
  const drawn = { x, y, mode: "lines", line: { color: line.colour, ...STROKES[line.style] }, ...look };
  if (line.style === "area") return [{ ...drawn, fill: "tozeroy", fillcolor: `${line.colour}26` }];
  if (line.style === "heavy") return [{ ...drawn, mode: "lines+markers", marker: { size: 3 } }];
  if (line.style !== "band") return [drawn];
  // One closed shape for each unbroken stretch.
  const [base, shape] = [unpack(line.base), { x: [], y: [] }];
  for (let start = 0, stop = 0; stop <= y.length; stop++) {
    if (Number.isFinite(y[stop] + base[stop])) continue;
    shape.x = shape.x.concat(x.slice(start, stop), x.slice(start, stop).reverse(), null);
    shape.y = shape.y.concat(y.slice(start, stop), base.slice(start, stop).reverse(), null);
    start = stop + 1;
  }
  return [{ ...drawn, ...shape, fill: "toself", fillcolor: `${line.colour}77`, hoverinfo: "skip" }];
}

function drawChart(figure) {
  const chart = figure.chart ?? data.charts[figure.dataset.chart];
  const title = figure.chart ? "" : chart.title;
  if (!figure.firstChild) figure.append(element("figcaption", {}, title), element("div", {}));
  const [width, keyed] = [figure.clientWidth, chart.lines.some((it) => it.name)];
  const upright = { type: "line", x0: chart.mark, x1: chart.mark, yref: "paper", y0: 0, y1: 1 };
  const axis = (text) => ({ ...AXIS, title: { text: inert(text), standoff: 6, font: { size: 11.5 } }, automargin: true });
  const layout = {
    ...LAYOUT,
    width,
    height: (width > 600 ? 270 : 190) + (keyed ? 40 : 0),
    margin: { l: 50, r: 8, t: 6, b: 36 },
    xaxis: { ...axis(chart.across), type: chart.axis, ...(chart.axis === "log" && { dtick: 1 }) },
    yaxis: axis(chart.up),
    showlegend: keyed,
    legend: { orientation: "h", y: 1, yanchor: "bottom", traceorder: "normal" },
    hovermode: chart.lines.length > 4 ? "closest" : "x",
    shapes: chart.mark === null ? [] : [{ ...upright, line: { width: 1, dash: "dot" } }],
  };
  plotly().react(figure.lastChild, chart.lines.flatMap((it) => traces(it, chart.axis === "date")), layout, CONFIG);
}

watch(["width"], () => all("[data-chart]").forEach((it) => whenSeen(it, () => drawChart(it))));
