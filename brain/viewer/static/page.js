// On every view: "/" goes to the search box, and a citation's own quote stands out from its neighbours.
"use strict";

// A string among the children becomes text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function showQuote() {
  const name = location.hash.slice(1);
  for (const mark of document.querySelectorAll("mark[data-quotes]")) {
    mark.classList.toggle("chosen", mark.dataset.quotes.split(" ").includes(name));
  }
  // A quote that is no longer in its turn still leads to the turn.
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
