// Loaded by every view: the "/" key, marks for the quote and the words that the URL names, and folds.
"use strict";

// Creates an element. String children become text nodes, never markup.
function element(tag, properties, ...children) {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

// Keeps values with the current history entry, so that Back finds them.
function keep(values) {
  history.replaceState({ ...history.state, ...values }, "");
}

// A pattern for any of these words. In a script with spaces, a match starts a word.
function patternOf(words) {
  const longestFirst = [...words].sort((a, b) => b.length - a.length);
  return new RegExp(`(${longestFirst.map((word) => (/^\w/.test(word) ? "(?<![a-z0-9])" : "") + word).join("|")})`, "iu");
}

function wordsOf(text) {
  return text.match(/[\p{L}\p{N}\p{M}]+/gu) ?? [];
}

function markWords(within, pattern) {
  const walker = document.createTreeWalker(within, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) if (pattern.test(walker.currentNode.data)) nodes.push(walker.currentNode);
  for (const node of nodes) {
    const marked = element("span", {});
    node.data.split(pattern).forEach((piece, index) =>
      marked.append(index % 2 ? element("mark", { className: "found" }, piece) : piece));
    node.replaceWith(marked);
  }
}

function unfold(node) {
  for (let fold = node.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}

function showTarget() {
  const name = location.hash.slice(1);
  const target = document.getElementById(name);
  for (const mark of document.querySelectorAll("mark[data-quotes]")) {
    if (mark.classList.toggle("chosen", mark.dataset.quotes.split(" ").includes(name))) unfold(mark);
  }
  // If the quote is no longer in its turn, scroll to the turn instead.
  if (/^t\d+-/.test(name) && !target) location.replace(`#${name.split("-")[0]}`);
  if (!target?.closest(".turn, details")) return;
  const found = [...target.querySelectorAll("mark.found")];
  [target, ...found].forEach(unfold);
  if (history.state?.visited) return; // On Back, the browser restores the scroll position.
  keep({ visited: true });
  target.scrollIntoView();
  if (found[0]?.getBoundingClientRect().bottom > innerHeight) found[0].scrollIntoView();
}

(() => {
  const words = wordsOf(new URLSearchParams(location.search).get("mark") ?? "");
  const pattern = patternOf(words);
  if (words.length) for (const text of document.querySelectorAll(".prose, .plain-text")) markWords(text, pattern);
  const folds = () => [...document.querySelectorAll("main details")];
  const wereOpen = history.state?.open && new Set(history.state.open);
  if (wereOpen) folds().forEach((fold, index) => (fold.open = wereOpen.has(index)));
  document.addEventListener("click", ({ target }) => {
    if (target.closest("a")) keep({ open: folds().flatMap((fold, index) => (fold.open ? [index] : [])) });
  });
  addEventListener("hashchange", showTarget);
  // Wait for the browser's own scroll to the hash, which would undo ours.
  addEventListener("load", showTarget);
})();

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && !event.altKey && !event.target.closest("input, dialog")) {
    event.preventDefault();
    document.getElementById("q").select();
  }
});
