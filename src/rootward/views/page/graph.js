// The slider, the mode switch and the click on a variable. Names only ever enter as textContent.
(() => {
  const source = document.getElementById("graph-data");
  if (!source) return;
  const graph = JSON.parse(source.textContent);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const [lines, boxes, buttons] = [all(".edge"), all(".node"), all("#switch button")];
  const [slider, shown, focus] = all("#slider, #shown, #focus");
  const state = { view: 0, node: null };

  const words = (edge, look) =>
    `${graph.nodes[edge.source].name} ${look.verb} ${graph.nodes[edge.target].name} ${look.detail}`;

  function list(id, end, looks) {
    const items = graph.edges.flatMap((edge, at) => {
      if (edge[end] !== state.node || !looks[at]) return [];
      const [item, strength] = ["li", "small"].map((tag) => document.createElement(tag));
      strength.textContent = looks[at].strength;
      item.append(words(edge, looks[at]), strength);
      return [item];
    });
    document.getElementById(id).replaceChildren(...items);
  }

  function draw() {
    const { looks } = graph.views[state.view];
    const picked = state.node !== null;
    const lit = new Set(picked ? [state.node] : []);
    let count = 0;
    graph.edges.forEach((edge, at) => {
      const [line, look] = [lines[at], looks[at]];
      const touches = edge.source === state.node || edge.target === state.node;
      const visible = Boolean(look) && (at < slider.valueAsNumber || touches);
      line.style.display = visible ? "" : "none";
      if (!visible) return;
      count += 1;
      if (touches || !picked) lit.add(edge.source).add(edge.target);
      const tone = picked ? (touches ? "" : "faint") : edge.aside ? "aside" : "";
      line.setAttribute("class", `edge ${["down", "plain", "up"][look.way + 1]} ${tone}`);
      line.style.setProperty("--width", `${look.width}px`);
      line.firstChild.textContent = `${words(edge, look)} (strength ${look.strength})`;
    });
    boxes.forEach((box, at) => {
      box.classList.toggle("faint", !lit.has(at) && (picked || !graph.nodes[at].role));
      box.setAttribute("aria-pressed", at === state.node);
    });
    buttons.forEach((button, at) => button.setAttribute("aria-pressed", at === state.view));
    const weakest = graph.views[0].looks[slider.valueAsNumber - 1].strength;
    const total = Number(shown.dataset.total).toLocaleString("en");
    shown.textContent = `${count} of ${total} links, down to strength ${weakest}`;
    focus.hidden = !picked;
    if (!picked) return;
    focus.querySelector("h3").textContent = graph.nodes[state.node].name;
    list("focus-causes", "target", looks);
    list("focus-effects", "source", looks);
  }

  function change(update) {
    Object.assign(state, update);
    draw();
  }

  const pick = (target) => {
    const at = boxes.indexOf(target.closest(".node"));
    change({ node: at < 0 || at === state.node ? null : at });
  };
  const network = document.getElementById("network");
  network.addEventListener("click", (event) => pick(event.target));
  network.addEventListener("keydown", (event) => {
    if (event.key === "Enter") pick(event.target);
    if (event.key === "Escape") change({ node: null });
  });
  buttons.forEach((button, view) => button.addEventListener("click", () => change({ view })));
  slider.addEventListener("input", draw);
  draw();
})();
