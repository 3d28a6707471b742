// A click on a heading sorts its table: numbers largest first, names from A; again, the reverse.
for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const numeric = heading.classList.contains("number");
    const before = heading.getAttribute("aria-sort");
    const rising = before ? before === "descending" : !numeric;
    const names = new Intl.Collator(undefined, { numeric: true });
    const compare = (a, b) =>
      numeric ? a.dataset.key - b.dataset.key : names.compare(a.textContent, b.textContent);
    const cell = (row) => row.cells[heading.cellIndex];
    body.append(...[...body.rows].sort((a, b) => (rising ? 1 : -1) * compare(cell(a), cell(b))));
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
  });
}
