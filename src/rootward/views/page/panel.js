// What is known of the chosen variable or link. It stands in the flow of the page, and covers nothing.
const part = (heading, ...content) => element("div", {}, element("h4", {}, heading), ...content);

function linksAt(tag, end, noun) {
  const listed = view().links.filter((it) => it[end] === tag);
  const total = view().counts[end][tag];
  const name = (other) => (other === tag ? tags[tag].label : named(other));
  const items = listed.map((it) =>
    element("li", { pick: { link: it.link } }, words(it, name), element("small", {}, figures(it))),
  );
  const number = listed.length < total ? `${count(listed.length)} of ${count(total)} listed` : total ? count(total) : "none found";
  return part(`${noun}: ${number}`, element("ul", { id: `focus-${noun.toLowerCase()}` }, ...items));
}

function driversOf(tag) {
  const items = data.answers[state.view]?.drivers[tag]?.map(({ origin, tag, share, delay }) =>
    element(
      "li",
      { className: "share", pick: tag !== null && { tag } },
      element("span", { className: "bar" }, element("i", { style: `width: ${100 * share}%` })),
      element("span", {}, share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`),
      element("span", {}, origin + (delay && `, ${delay}`)),
    ),
  );
  return items && part("Where its variation comes from", element("ul", { id: "focus-drivers" }, ...items));
}

function aboutTag(tag) {
  const { standing, reason, known, unit } = tags[tag];
  const told = [[standing && `Rank ${standing}${state.view ? ", over all modes" : ""}.`, !state.view && reason].filter(Boolean).join(" "), ...known];
  const links = pairs.length ? [linksAt(tag, "target", "Causes"), linksAt(tag, "source", "Effects")] : [];
  return [
    element("h3", {}, ...withDescription(tag), unit && element("small", {}, unit)),
    ...told.filter(Boolean).map((it) => element("p", {}, it)),
    element("div", { className: "parts" }, driversOf(tag), ...links),
  ];
}

function aboutLink(link) {
  const it = view().byNumber.get(link);
  const [source, target] = pairs[link].map(named);
  const complete = view().links.length === view().total;
  const absent = complete ? "No link was found" : "This link is not among the strongest";
  if (!it) return [element("h3", {}, `${source} → ${target}`), element("p", {}, `${absent}${where()}.`)];
  const facts = view().headings.flatMap((heading, at) =>
    it.cells[at] ? [element("dt", {}, heading), element("dd", {}, it.cells[at])] : [],
  );
  const charts = (data.chartsOfLink[link] ?? []).map(([heading, at]) =>
    part(heading + (views.length > 1 ? ", over all modes" : ""), element("figure", { chart: data.charts[at] })),
  );
  const { words: told, chart } = data.answers[state.view]?.effects[link] ?? {};
  const step = told && part("What a step would do", element("p", { id: "step" }, told), chart && element("figure", { chart }));
  const ends = pairs[link].map((tag) => element("li", { pick: { tag } }, `More on ${tags[tag].name} ›`));
  return [
    element("h3", {}, words(it)),
    element("div", { className: "parts" }, element("dl", {}, ...facts), step, ...charts),
    element("ul", { className: "screen up" }, ...ends),
  ];
}

function drawPanel() {
  const content = state.link !== null ? aboutLink(state.link) : state.tag !== null ? aboutTag(state.tag) : [];
  if (content.length && state.view) content.splice(1, 0, element("p", { className: "caption" }, `Links${where()}`));
  // Later, as Plotly may not have finished with them.
  all("#focus .js-plotly-plot").forEach((it) => setTimeout(plotly().purge, 0, it));
  $("#focus > div").replaceChildren(...content);
  $("#focus").hidden = !content.length;
  all("#focus figure").forEach(drawChart);
}
watch(["view", "width", ...CHOICE], drawPanel);
