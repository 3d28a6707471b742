// Strips of readings on one time axis, with a readout.
const { trends } = data;
const [LEFT, RIGHT, FOOT, LANE, LABEL, MOST_STRIPS] = [56, 4, 44, 18, 22, 16];
const onAxis = (x) => (x !== null && trends.dated ? stamp(x) : x);
const fromAxis = (x) => (trends.dated ? $("#plot")._fullLayout.xaxis.r2l(x) : x);
const reading = (value) => String(+value.toPrecision(12)).replace("-", "−");
const inPairs = (flat) => flat.flatMap((it, at) => (at % 2 ? [] : [[it, flat[at + 1]]]));
let shownStrips = [];

function stripOf(tag) {
  const packed = tag === "health" ? trends.health : trends.strips[tag];
  packed.opened ??= {
    ...packed, tag, x: unpack(packed.x), y: unpack(packed.y),
    spikes: packed.spikes.map(unpack), gaps: inPairs(unpack(packed.gaps)),
  };
  return packed.opened;
}

// A link's two ends; a route; or a variable with the target, its main causes and its main effects.
function chosenTags() {
  if (state.link !== null) return pairs[state.link];
  if (state.route?.length) return [state.tag, ...state.route.slice(0, MOST_STRIPS)];
  if (state.tag === null) return trends.first;
  const at = (end, other) => view().links.filter((it) => it[end] === state.tag).slice(0, 2).map((it) => it[other]);
  return [state.tag, trends.target, ...at("target", "source"), ...at("source", "target")];
}

function firstFrom(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The readings in view: of those within a pixel the lowest and highest. A gap breaks the line.
function inView({ x, y }, pixel) {
  const [start, stop] = state.range;
  const [kept, last] = [[], Math.min(firstFrom(x, stop), x.length - 1)];
  let [low, high, previous] = [-1, -1, -1];
  const flush = () => low >= 0 && kept.push(...new Set([Math.min(low, high), Math.max(low, high)]));
  for (let at = Math.max(firstFrom(x, start) - 1, 0); at <= last; at++) {
    if (Number.isNaN(y[at])) continue;
    const parted = previous >= 0 && at > previous + 1 && x[at] - x[previous] > 2 * pixel;
    if (low < 0 || parted || Math.floor(x[at] / pixel) !== Math.floor(x[low] / pixel)) {
      flush();
      if (parted) kept.push(null);
      low = high = at;
    } else if (y[at] < y[low]) low = at;
    else if (y[at] > y[high]) high = at;
    previous = at;
  }
  flush();
  return kept;
}

function stripTraces(strip, pixel) {
  const [kept, health] = [inView(strip, pixel), strip.tag === "health"];
  const y = health ? strip.y.map((it) => Math.max(it, 0.1)) : strip.y;
  const seen = kept.filter((at) => at !== null).map((at) => y[at]).concat(health ? [0.1, 2] : (strip.normal ?? []));
  const [least, most] = seen.length ? [Math.min(...seen), Math.max(...seen)] : [0, 1];
  const pad = 0.08 * (most - least) || 0.01 * Math.abs(most) || 1;
  const [floor, ceiling] = health ? [least, 1.2 * most] : [least - pad, most + pad];
  const color = colour(tags[strip.tag]?.blamed ? "down" : "plain");
  const points = (some) => ({ x: some.map((at) => onAxis(strip.x[at] ?? null)), y: some.map((at) => y[at] ?? null) });
  const marks = (x, y, marker) => x.length && { x: x.map(onAxis), y, mode: "markers", marker, cliponaxis: false };
  const alone = kept.filter((at, place) => at !== null && kept[place - 1] == null && kept[place + 1] == null);
  const within = (x) => x !== null && x >= state.range[0] && x <= state.range[1];
  const spikes = [...strip.spikes[0].keys()].filter((at) => within(strip.spikes[0][at]));
  const gaps = strip.gaps.flatMap(([a, b]) => [a, Math.max(b, a + 1.5 * pixel), null]);
  const [low, high] = (strip.normal ?? []).map((it) => Math.max(it, floor));
  const drawn = [
    strip.normal && box([state.range], low, high, `${colour("up")}22`),
    { ...points(kept), mode: "lines", line: { color, width: 1.1, simplify: false }, meta: strip.tag },
    alone.length && { ...points(alone), mode: "markers", marker: { color, size: 4 } },
    marks(
      spikes.map((at) => strip.spikes[0][at]),
      spikes.map((at) => Math.min(Math.max(strip.spikes[1][at], floor), ceiling)),
      { symbol: "x-thin", size: 6, line: { width: 1.2, color: colour("down") } },
    ),
    gaps.length && { x: gaps.map(onAxis), y: gaps.map(() => floor), mode: "lines", line: { color: "#000", width: 6 } },
    marks([strip.onset].filter(within), [ceiling], { symbol: "triangle-down", size: 9, color: colour("ink") }),
  ];
  const axis = health ? { type: "log", range: [floor, ceiling].map(Math.log10), dtick: 1 } : { range: [floor, ceiling], nticks: 4 };
  return [drawn.filter(Boolean), axis];
}

function box(spans, low, high, fillcolor) {
  const x = spans.flatMap(([a, b]) => [a, a, b, b, null]).map(onAxis);
  const y = spans.flatMap(() => [low, high, high, low, null]);
  return { x, y, mode: "none", fill: "toself", fillcolor };
}

// Modes and events each have a lane of names. The events, or else the modes, also tint the strips.
function shadeTraces(lanes, height, pixel) {
  const [start, stop] = state.range;
  return lanes.flatMap((shades, lane) => shades.flatMap((shade) => {
    const spans = shade.opened.filter(([a, b]) => b > start && a < stop)
      .map(([a, b]) => [Math.max(a, start), Math.min(Math.max(b, a + pixel), stop)]);
    if (!spans.length) return [];
    const other = state.view > 0 && shade.mode !== null && shade.mode !== state.view - 1;
    const tints = state.view ? shade.mode === state.view - 1 : lane === lanes.length - 1;
    const top = height - lane * LANE;
    const fitting = ([a, b]) => [shade.name, shade.short].find((it) => 7 * it.length + 4 < (b - a) / pixel);
    const roomy = spans.filter(fitting);
    return [
      box(spans, top - LANE + 1, top, shade.colour + (other ? "33" : "bb")),
      tints && box(spans, 0, height - lanes.length * LANE, `${shade.colour}29`),
      roomy.length && {
        x: roomy.map(([a, b]) => onAxis((a + b) / 2)), y: roomy.map(() => top - LANE / 2),
        text: roomy.map(fitting).map(inert), mode: "text", textfont: { color: colour("ink") },
      },
    ].filter(Boolean);
  }));
}

function label(tag, top) {
  const made = element("div", { style: `top: ${top + 3}px` });
  if (tag === "health") made.append(element("b", {}, "Health index"), element("output", {}));
  else {
    const { name, label, description, unit } = tags[tag];
    const keep = element("button", { className: "screen", title: "Keep this trend whatever is chosen" }, "keep");
    const kept = state.kept.includes(tag);
    keep.setAttribute("aria-pressed", kept);
    keep.onclick = () => change({ kept: kept ? state.kept.filter((it) => it !== tag) : [...state.kept, tag] });
    const about = element("small", {}, [description, unit].filter(Boolean).join(", "));
    const roomy = 8 * name.length < $("#strips").clientWidth / 2;
    made.append(element("b", { pick: { tag }, title: named(tag) }, roomy ? name : label), about, element("output", {}), keep);
  }
  return made;
}

function drawTrends() {
  const wanted = new Set([...chosenTags(), ...state.kept]);
  shownStrips = [...(trends.health ? ["health"] : []), ...[...wanted].filter((it) => it in trends.strips)].map(stripOf);
  const lanes = [trends.modes, trends.upsets].filter((it) => it.length);
  const [width, pitch] = [$("#strips").clientWidth, shownStrips.length > 3 ? 84 : 140];
  const [top, pixel] = [lanes.length * LANE, (state.range[1] - state.range[0]) / (width - LEFT - RIGHT)];
  const height = top + pitch * shownStrips.length;
  const drawn = shadeTraces(lanes, height, pixel);
  const layout = {
    ...LAYOUT, width, height: height + FOOT, hovermode: false, plot_bgcolor: "#0000",
    margin: { l: LEFT, r: RIGHT, t: 0, b: FOOT },
    xaxis: {
      ...AXIS, type: trends.dated ? "date" : "linear", range: state.range.map(onAxis), tickangle: 0, nticks: Math.round(width / 90),
      ...(!trends.dated && { title: { text: inert(trends.name), standoff: 4, font: { size: 11.5 } } }),
    },
    yaxis: { visible: false, range: [0, height], fixedrange: true },
  };
  shownStrips.forEach((strip, at) => {
    const [lines, axis] = stripTraces(strip, pixel);
    const domain = [pitch, LABEL].map((down) => Math.max(1 - (top + pitch * at + down) / height, 0));
    layout[`yaxis${at + 2}`] = { ...AXIS, ...axis, domain, fixedrange: true, tickfont: { size: 10.5 }, showgrid: false, showline: true, linecolor: colour("rule") };
    drawn.push(...lines.map((it) => ({ ...it, yaxis: `y${at + 2}` })));
  });
  // An axis is laid out only if something is drawn on it.
  drawn.unshift({ x: [], y: [] });
  const fresh = !$("#plot").data;
  plotly().react($("#plot"), drawn, layout, { ...CONFIG, doubleClick: false });
  $("#labels").replaceChildren(...shownStrips.map((it, at) => label(it.tag, top + pitch * at)));
  $("#cursor").hidden = true;
  $("#moment").textContent = "";
  if (!fresh) return;
  $("#plot").on("plotly_relayout", () => show($("#plot").layout.xaxis.range.map(fromAxis)));
  $("#plot").on("plotly_doubleclick", () => show(trends.opening));
}

// Within the record, and a few rows wide at least.
function show([start, stop]) {
  const [first, last] = trends.whole;
  const length = Math.min(Math.max(stop - start, 5 * trends.step), last - first);
  const from = Math.min(Math.max((start + stop - length) / 2, first), last - length);
  change({ range: [from, from + length] });
}

function move(how) {
  const [start, stop] = state.range;
  const steps = { earlier: [-0.5, -0.5], later: [0.5, 0.5], in: [0.25, -0.25], out: [-0.5, 0.5] }[how];
  show(steps ? state.range.map((end, at) => end + steps[at] * (stop - start)) : trends[how]);
}

function moment(x) {
  if (!trends.dated) return `${trends.name} ${reading(x)}`;
  return stamp(x).replace(/(:00)?\.000$/, "");
}

// Each strip's nearest stored reading. Where that is of another moment, it says which.
function readOut(event) {
  const { left, width } = $("#strips").getBoundingClientRect();
  const [start, stop] = state.range;
  const pixel = (stop - start) / (width - LEFT - RIGHT);
  let x = start + pixel * (event.clientX - left - LEFT);
  if (x < start || x > stop || !shownStrips.length) return;
  const nearest = (times) => {
    const after = Math.min(firstFrom(times, x), times.length - 1);
    const at = after && x - times[after - 1] < times[after] - x ? after - 1 : after;
    return times[at + 1] === times[at] ? at + 1 : at;
  };
  const times = shownStrips[0].x;
  const near = (time) => Math.abs(time - x) <= Math.max(3 * pixel, trends.step / 2);
  x = near(times[nearest(times)]) ? times[nearest(times)] : trends.whole[0] + trends.step * Math.round((x - trends.whole[0]) / trends.step);
  shownStrips.forEach((strip, place) => {
    const [at, spike] = [nearest(strip.x), strip.spikes[0].indexOf(x)];
    const lacking = Number.isNaN(strip.y[at]) || (!near(strip.x[at]) && Number.isNaN(strip.y[firstFrom(strip.x, x)]));
    const when = Math.abs(strip.x[at] - x) > trends.step / 2 ? ` at ${moment(strip.x[at])}` : "";
    all("#labels output")[place].textContent =
      spike >= 0 ? `${reading(strip.spikes[1][spike])} (spike)` : lacking ? "no reading" : reading(strip.y[at]) + when;
  });
  const over = [...trends.modes, ...trends.upsets].filter((it) => it.opened.some(([a, b]) => a <= x && x < b));
  $("#moment").textContent = [moment(x), ...over.map((it) => it.short === String(it.mode) ? `mode ${it.short}` : it.name)].join(" · ");
  Object.assign($("#cursor"), { hidden: false }).style.left = `${LEFT + (x - start) / pixel}px`;
}

if (trends) {
  for (const shade of [...trends.modes, ...trends.upsets]) shade.opened = inPairs(unpack(shade.spans));
  watch(["view", "range", "kept", "width", ...CHOICE], () =>
    window.Plotly || state.width === "paper" ? drawTrends() : requestAnimationFrame(() => setTimeout(drawTrends)),
  );
  for (const button of all("[data-move]")) button.onclick = () => move(button.dataset.move);
  for (const kind of ["pointermove", "pointerdown"]) $("#strips").addEventListener(kind, readOut);
}
