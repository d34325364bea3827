// Draws and lists one node's neighbours. The URL's hash names the node and the history entry keeps the rest, for Back.
"use strict";

(() => {
  const NARROW = matchMedia("(max-width: 50rem)").matches;
  const STEP = NARROW ? 4 : 8;
  const KINDS = ["context", "evidence"];
  const ORDER = { page: 0, note: 1, session: 2 };
  const data = window.brainGraph;
  const byId = (id) => document.getElementById(id);
  const nodes = data.nodes.map(([key, title, kind]) => ({ key, title, kind, context: new Map(), evidence: new Map() }));
  if (!nodes.length) return;
  const byKey = new Map(nodes.map((node) => [node.key, node]));
  for (const kind of KINDS) {
    for (const [from, to, weight] of data[kind]) {
      nodes[from][kind].set(nodes[to], { weight, out: true });
      if (!nodes[to][kind].has(nodes[from])) nodes[to][kind].set(nodes[from], { weight, out: false });
    }
  }
  const degree = (node) => node.context.size + node.evidence.size;
  const pages = nodes.filter((node) => node.kind !== "session");
  const start = nodes[data.start] ?? pages.reduce((a, b) =>
    (ORDER[a.kind] - ORDER[b.kind] || degree(b) - degree(a)) <= 0 ? a : b);
  const named = () => byKey.get(location.hash.slice(1)) ?? start;
  let centre;
  const urlOf = (node) => `${node.kind === "session" ? "session" : "page"}/${node.key}.html`;
  const neighbours = (node, kind) => [...node[kind]]
    .sort(([a, x], [b, y]) => ORDER[a.kind] - ORDER[b.kind] || y.weight - x.weight || degree(b) - degree(a))
    .map(([other]) => other);
  // A page's title may end with what tells it from another, so it is shortened in the middle.
  const labelOf = ({ title, kind }) => (title.length <= 32 ? title
    : kind === "page" ? `${title.slice(0, 17)}…${title.slice(-14)}` : `${title.slice(0, 31)}…`);
  let limit = STEP;

  function style() {
    const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
    const edge = (name) => ({ "line-color": colour(name), "target-arrow-color": colour(name) });
    return Object.entries({
      node: {
        label: "data(label)", width: 18, height: 18, "background-color": colour("accent"), color: colour("ink"),
        "font-size": 13, "font-family": "system-ui, sans-serif", "text-valign": "bottom", "text-margin-y": 5,
        "text-wrap": "wrap", "text-max-width": NARROW ? 80 : 100, "text-outline-color": colour("card"), "text-outline-width": 3,
      },
      "node.note": { shape: "diamond", "background-color": colour("soft") },
      "node.session": { shape: "round-rectangle", width: 14, height: 14, "background-color": colour("evidence") },
      "node.centre": { width: 32, height: 32, "font-size": 16, "font-weight": "bold" },
      edge: { width: 1.6, "curve-style": "bezier", "target-arrow-shape": "triangle", ...edge("accent") },
      "edge.evidence": { "line-style": "dashed", ...edge("evidence") },
      "edge.far": { opacity: 0.22, width: 1 },
    }).map(([selector, rules]) => ({ selector, style: rules }));
  }

  const cy = cytoscape({ container: byId("canvas"), style: style(), minZoom: 0.2, maxZoom: 3 });

  function draw() {
    const kinds = KINDS.filter((kind) => byId(kind).checked);
    const shown = new Set([centre, ...kinds.flatMap((kind) => neighbours(centre, kind).slice(0, limit))]);
    const elements = [...shown].map((node) => ({
      data: { id: node.key, label: labelOf(node) },
      classes: [node.kind, node === centre ? "centre" : "around"],
    }));
    for (const node of shown) {
      for (const kind of kinds) {
        for (const [other, { out }] of node[kind]) {
          const classes = [kind, node === centre || other === centre ? "near" : "far"];
          if (out && shown.has(other)) elements.push({ data: { source: node.key, target: other.key }, classes });
        }
      }
    }
    cy.elements().remove();
    cy.add(elements);
    // Ring n has room for 2 * n * STEP nodes.
    const ring = new Map([...shown].map((node, index) =>
      [node.key, -Math.ceil((Math.sqrt(1 + (4 * index) / STEP) - 1) / 2)]));
    cy.layout({
      name: "concentric", concentric: (node) => ring.get(node.id()), levelWidth: () => 1,
      minNodeSpacing: NARROW ? 66 : shown.size > STEP ? 72 : 130, padding: 16,
    }).run();
    if (cy.zoom() > 1.1) cy.zoom(1.1).center();
    const total = kinds.reduce((sum, kind) => sum + centre[kind].size, 0);
    byId("drawn").textContent = `${shown.size - 1} of ${total} neighbours drawn`;
    byId("more").hidden = shown.size > total;
  }

  function list() {
    byId("centre").replaceChildren(element("a", { href: urlOf(centre) }, centre.title));
    const item = (node) => element("li", {},
      element("a", { href: `#${node.key}` }, node.title), " ",
      element("a", { href: urlOf(node), className: "why", ariaLabel: `Open ${node.title}` }, `open ${node.kind}`));
    byId("neighbours").replaceChildren(...KINDS.flatMap((kind) => {
      const items = element("ul", { className: `plain ${kind}` });
      for (const node of neighbours(centre, kind)) items.append(item(node));
      return [element("h2", {}, `${kind} · ${centre[kind].size}`), items];
    }));
  }

  const lists = () => [...byId("neighbours").querySelectorAll("ul")];
  let saving;

  function save() {
    // Between a move in the history and its event, the drawing still belongs to the entry that was left.
    if (centre !== named()) return;
    const kinds = KINDS.filter((kind) => byId(kind).checked);
    const view = { zoom: cy.zoom(), pan: { ...cy.pan() } };
    keep({ graph: { limit, kinds, view, scrolled: lists().map((items) => items.scrollTop) } });
  }

  function show() {
    const saved = history.state?.graph;
    centre = named();
    limit = saved?.limit ?? STEP;
    if (saved) for (const kind of KINDS) byId(kind).checked = saved.kinds.includes(kind);
    list();
    draw();
    if (saved) {
      cy.viewport(saved.view);
      lists().forEach((items, index) => (items.scrollTop = saved.scrolled[index]));
    }
    save();
  }

  // Browsers limit how often a history entry may be replaced, so wait for a drag or zoom to end.
  cy.on("viewport", () => {
    clearTimeout(saving);
    saving = setTimeout(save, 200);
  });
  document.addEventListener("click", ({ target }) => target.closest("a") && save());
  addEventListener("hashchange", () => {
    if (location.hash === "#main") return;
    show();
    byId("centre").focus({ preventScroll: true });
  });
  cy.on("tap", "node", ({ target }) => {
    save();
    if (target.hasClass("centre")) location.href = urlOf(centre);
    else location.hash = target.id();
  });
  for (const kind of KINDS) {
    byId(kind).addEventListener("change", () => {
      draw();
      save();
    });
  }
  byId("more").addEventListener("click", () => {
    limit *= 2;
    draw();
    save();
  });
  for (const node of pages) byId("titles").append(element("option", { value: node.title }));
  byId("pick").addEventListener("change", ({ target }) => {
    const typed = target.value.trim().toLowerCase();
    const match = pages.find((node) => node.title.toLowerCase() === typed)
      ?? pages.find((node) => node.title.toLowerCase().includes(typed));
    if (typed && match) location.hash = match.key;
    else if (typed) byId("drawn").textContent = "No page has that name.";
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => cy.style(style()));
  show();
})();
