// Keeps the reader's place when a write redraws the view, and moves the focus through the inbox or the hits.
"use strict";

const brainPlace = (() => {
  const byId = (id) => document.getElementById(id);
  const all = (selector, within) => [...within.querySelectorAll(selector)];
  const main = byId("main");

  const isShown = (node) => !node.parentElement.closest("details:not([open])") || node.matches("details.group > summary");
  const stops = () => all(".item, details.group > summary, #results > li > a", main).filter(isShown);

  // Where a node is, in terms that outlast a refresh: itself, else its item or claim, else their neighbours.
  function placeOf(node) {
    const order = stops();
    const after = order.filter((stop) => stop.contains(node) || node.compareDocumentPosition(stop) & Node.DOCUMENT_POSITION_FOLLOWING);
    const before = order.filter((stop) => !after.includes(stop)).reverse();
    const tools = node.closest(".tools") ?? node.closest(".claim")?.querySelector(".tools");
    const claim = tools?.dataset.claim;
    const copy = tools ? all(`.tools[data-claim="${claim}"]`, main).indexOf(tools) : -1;
    return { claim, copy, ids: [node, ...after, ...before].map(({ id }) => id).filter(Boolean) };
  }

  function returnTo({ claim, copy, ids }) {
    const tools = all(`.tools[data-claim="${claim}"]`, main)[copy];
    const target = tools?.querySelector("button") ?? tools?.querySelector("a") ?? ids.map(byId).find((node) => node && isShown(node));
    if (!target) main.tabIndex = -1;
    (target ?? main).focus({ preventScroll: true });
  }

  function focusOn(stop) {
    stop?.focus({ preventScroll: true });
    (stop?.closest("li") ?? stop)?.scrollIntoView({ block: "nearest" });
  }

  function move(step) {
    const order = stops();
    const index = order.findIndex((stop) => (stop.closest("li") ?? stop).contains(document.activeElement));
    const next = index < 0 ? order.find((stop) => stop.getBoundingClientRect().top > 0) : order[index + step];
    focusOn(next);
    return next;
  }

  // Takes the content of another <main>, and keeps the folds, the selection, the scroll and the focus.
  function replaceWith(fresh, redraw) {
    const folds = () => all("details", main).map((fold, index) => [fold.id || index, fold]);
    const wereOpen = new Map(folds().map(([key, fold]) => [key, fold.open]));
    const checked = all(":checked", main).map((box) => box.id);
    const focus = main.contains(document.activeElement) && placeOf(document.activeElement);
    const anchors = all("[id]:is(.item, .claim, .turn, h1, h2, summary)", main)
      .filter((node) => isShown(node) && node.getBoundingClientRect().top >= 0)
      .map((node) => [node.id, node.getBoundingClientRect().top]);
    const [firstTop, scrolled] = [anchors[0]?.[1], scrollY];

    main.replaceChildren(...fresh.childNodes);
    main.dataset.commit = fresh.dataset.commit ?? "";
    for (const [key, fold] of folds()) fold.open = wereOpen.get(key) ?? fold.open;
    for (const box of checked.map(byId)) if (box) box.checked = true;
    redraw();
    scrollTo(scrollX, scrolled);
    // The first thing in view that is still there takes the place of the first thing that was in view.
    const [anchor] = anchors.find(([id]) => byId(id)) ?? [];
    if (anchor && firstTop < innerHeight) scrollBy(0, byId(anchor).getBoundingClientRect().top - firstTop);
    if (focus) returnTo(focus);
  }

  return { replaceWith, placeOf, returnTo, stops, isShown, focusOn, move };
})();
