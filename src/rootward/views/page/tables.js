// Sorting, the table of variables, and the search among them.
const alphabet = new Intl.Collator(undefined, { numeric: true });

// Numbers largest first, names from A; again, the reverse.
function sortBy(heading, rising) {
  const numeric = heading.classList.contains("number");
  const before = heading.getAttribute("aria-sort");
  rising ??= before ? before === "descending" : !numeric;
  const body = heading.closest("table").tBodies[0];
  const compare = (a, b) =>
    numeric ? a.dataset.key - b.dataset.key : alphabet.compare(a.textContent, b.textContent);
  const cell = (row) => row.cells[heading.cellIndex];
  body.append(...[...body.rows].sort((a, b) => (rising ? 1 : -1) * compare(cell(a), cell(b))));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
}

// A row is its `pick`, `cells` and `keys`. The table stays sorted as it was.
function fillTable(table, headings, rows) {
  const sorted = $("th[aria-sort]", table);
  const numeric = headings.map((_, at) => rows.some((row) => row.keys[at] != null));
  const heads = headings.map((text, at) =>
    element("th", { className: numeric[at] ? "number" : "" }, element("button", {}, text)),
  );
  table.tHead.replaceChildren(element("tr", {}, ...heads));
  const line = ({ pick, cells, keys }) => {
    const made = cells.map((cell) => element("td", {}, ...[cell].flat()));
    made.forEach((cell, at) => numeric[at] && (cell.dataset.key = keys[at] ?? 0));
    return element("tr", { pick }, ...made);
  };
  table.tBodies[0].replaceChildren(...rows.map(line));
  const same = heads.find((it) => it.textContent === sorted?.textContent);
  if (same) sortBy(same, sorted.getAttribute("aria-sort") === "ascending");
}

const withDescription = (tag) => [
  tags[tag].name,
  tags[tag].description && element("small", {}, tags[tag].description),
];
const rankOf = (tag) => tags[tag].rank ?? tags.length + 1;
const byRank = [...tags.keys()].sort((a, b) => rankOf(a) - rankOf(b));

function listVariables() {
  const columns = Object.entries({
    Rank: "rank", Variable: "name", Description: "description", Unit: "unit", Finding: "reason",
  }).filter(([, field]) => tags.some((it) => it[field]));
  const rows = byRank.map((tag) => ({
    pick: { tag },
    cells: columns.map(([, field]) => String(tags[tag][field] ?? "")),
    keys: columns.map(([, field]) => (field === "rank" ? rankOf(tag) : null)),
  }));
  fillTable($("#variables table"), columns.map(([heading]) => heading), rows);
}

const MOST_FOUND = 30;
function search() {
  const query = $("#search").value.trim().toLowerCase();
  const holds = (tag) => query.split(/\s+/).every((it) => named(tag).toLowerCase().includes(it));
  const exact = (tag) => tags[tag].name.toLowerCase() === query;
  const found = byRank.filter(holds).sort((a, b) => exact(b) - exact(a));
  const items = found.slice(0, MOST_FOUND).map((tag) =>
    element("li", { pick: { tag } }, named(tag), element("small", {}, tags[tag].standing)),
  );
  const more = found.length - items.length;
  if (more || !found.length) items.push(element("li", {}, more ? `and ${count(more)} more` : "No variable matches"));
  $("#found").replaceChildren(...items);
  $("#found").hidden = !query;
}
