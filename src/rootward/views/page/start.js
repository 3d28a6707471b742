// What the reader's clicks and keys do, and the first drawing.
let lastChooser = null;

function choose({ event, view, ...choice }, chooser = null) {
  if (view !== undefined) return change({ view: view === state.view ? 0 : view });
  const inGraph = chooser?.closest("#graph");
  const again = inGraph && Object.entries(choice).every(([part, it]) => state[part] === it);
  const closing = again || !Object.keys(choice).length;
  const range = event === undefined ? state.range : trends.events[event];
  change({ ...NOTHING, ...(again ? {} : choice), range });
  $("#found").hidden = true;
  all("tr.chosen").forEach((it) => it.classList.remove("chosen"));
  if (closing) return lastChooser?.isConnected && lastChooser.focus();
  if (chooser?.matches("tr")) chooser.classList.add("chosen");
  if (!chooser?.closest("#bench, #found")) lastChooser = chooser;
  // From the graph, only so far that what was clicked stays in sight.
  const below = (it) => it.getBoundingClientRect().top - $("#bar").offsetHeight - 8;
  const wanted = below($("#bench"));
  scrollBy(0, inGraph ? Math.max(Math.min(below(chooser), wanted - innerHeight / 3), 0) : wanted);
}

document.addEventListener("click", ({ target }) => {
  const [heading, chooser] = [target.closest("th"), target.closest("[data-pick]")];
  if (heading) sortBy(heading);
  else if (chooser) choose(JSON.parse(chooser.dataset.pick), chooser);
  else if (!target.closest("#finder")) $("#found").hidden = true;
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const searching = target.id === "search";
  if (key === "Escape") return target.closest("#finder") ? ($("#found").hidden = true) : choose({});
  if (target.closest("#finder") && ["ArrowDown", "ArrowUp"].includes(key)) {
    const stops = all("#search, #found [data-pick]");
    stops[stops.indexOf(target) + (key === "ArrowDown" ? 1 : -1)]?.focus();
    return event.preventDefault();
  }
  const chooser = searching ? key === "Enter" && $("#found [data-pick]") : target.matches("[data-pick]") && target;
  if (!chooser || !["Enter", " "].includes(key)) return;
  event.preventDefault();
  choose(JSON.parse(chooser.dataset.pick), chooser);
});

for (const kind of ["input", "focus"]) $("#search").addEventListener(kind, search);
if ($("#mode")) {
  $("#mode").addEventListener("change", (event) => change({ view: event.target.selectedIndex }));
  watch(["view"], () => {
    Object.assign($("#mode"), { selectedIndex: state.view, className: state.view ? "chosen" : "" });
    for (const row of all("#modes [data-pick]")) row.classList.toggle("chosen", JSON.parse(row.dataset.pick).view === state.view);
  });
}

const fit = () => change({ width: $("main").clientWidth });
addEventListener("resize", fit);
addEventListener("beforeprint", () => {
  document.body.classList.add("printing");
  change({ width: "paper" });
  [...waiting.keys()].forEach(drawNow);
});
addEventListener("afterprint", () => {
  document.body.classList.remove("printing");
  fit();
});

// A large graph scrolls within its frame. It opens on the cause, and follows what is chosen.
let framedFor = null;
watch(["width", ...CHOICE], () => {
  const chosen = state.tag ?? pairs[state.link]?.[0] ?? state.route?.[0];
  if (chosen === undefined && framedFor === state.width) return;
  framedFor = state.width;
  const node = $(`.node[data-pick='{"tag":${chosen ?? byRank[0]}}']`);
  if (!node) return;
  const [box, frame] = [node, $("#graph figure")].map((it) => it.getBoundingClientRect());
  const away = (start, stop) =>
    box[start] >= frame[start] && box[stop] <= frame[stop] ? 0 : (box[start] + box[stop] - frame[start] - frame[stop]) / 2;
  $("#graph figure").scrollBy(away("left", "right"), away("top", "bottom"));
});
listVariables();
fit();
