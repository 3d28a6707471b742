// The one state of the page, and what every part uses. Users' text only ever enters as text.
const $ = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const data = JSON.parse($("#data").textContent);
const { tags, pairs, views } = data;
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const count = (number) => number.toLocaleString("en");
const named = (tag) => tags[tag].name + (tags[tag].description && ` (${tags[tag].description})`);

const NOTHING = { tag: null, link: null, route: null };
const state = {
  ...NOTHING,
  view: 0, // The whole record, or 1 + a mode.
  drawn: null, // How many links the slider asks for, once it is moved.
  minor: false, // The table of links lists the minor ones too.
  kept: [], // The trends that stay, whatever is chosen.
  range: data.trends?.opening,
  width: 0,
};
const CHOICE = Object.keys(NOTHING);
const watchers = [];

// Has `draw` called whenever one of these parts of the state changes.
function watch(parts, draw) {
  watchers.push([parts, draw]);
}

function change(update) {
  const changed = Object.keys(update).filter((part) => update[part] !== state[part]);
  Object.assign(state, update);
  for (const [parts, draw] of watchers) if (parts.some((it) => changed.includes(it))) draw();
}

function element(name, properties, ...children) {
  const { pick, ...rest } = properties;
  const made = Object.assign(document.createElement(name), rest);
  if (pick) Object.assign(made, { tabIndex: 0 }).dataset.pick = JSON.stringify(pick);
  made.append(...children.filter(Boolean));
  return made;
}

const bytes = [];
function unpack({ at, whole, zero = 0, unit = 1 }) {
  bytes[at] ??= Uint8Array.from(atob(data.arrays[at]), (letter) => letter.charCodeAt(0)).buffer;
  const stored = new (whole ? Uint32Array : Float32Array)(bytes[at]);
  return Array.from(stored, (it) => zero + unit * (whole ? it : +it.toPrecision(7)));
}

// Draws once the element is near the screen, or is to be printed.
const waiting = new Map();
const nearby = new IntersectionObserver(
  (seen) => seen.forEach((it) => it.isIntersecting && drawNow(it.target)),
  { rootMargin: "400px" },
);
function whenSeen(target, draw) {
  waiting.set(target, draw);
  nearby.unobserve(target);
  nearby.observe(target);
}
function drawNow(target) {
  const draw = waiting.get(target);
  waiting.delete(target);
  nearby.unobserve(target);
  if (target.isConnected) draw?.();
}
