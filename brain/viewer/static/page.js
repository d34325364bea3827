// Loaded by every view: "/" focuses the search box, and the quote named in the URL's hash is highlighted.
"use strict";

// Creates an element. String children become text nodes, never markup.
function element(tag, properties, ...children) {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

function showQuote() {
  const name = location.hash.slice(1);
  for (const mark of document.querySelectorAll("mark[data-quotes]")) {
    mark.classList.toggle("chosen", mark.dataset.quotes.split(" ").includes(name));
  }
  // If the quote is no longer in its turn, scroll to the turn instead.
  if (/^t\d+-/.test(name) && !document.getElementById(name)) location.replace(`#${name.split("-")[0]}`);
}

addEventListener("hashchange", showQuote);
showQuote();

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.matches("input")) {
    event.preventDefault();
    document.getElementById("q").select();
  }
});
