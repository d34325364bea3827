// The search of an export, which has no server. `static_index` in search.py describes its data.
"use strict";

(() => {
  const PER_PAGE = 50;
  const EXCERPT = 280;
  const parameters = new URLSearchParams(location.search);
  const query = parameters.get("q") ?? "";
  const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  const words = [...new Set(wordsOf(fold(query)))];
  const results = document.getElementById("results");
  document.getElementById("q").value = query;
  if (!words.length) return;
  const entries = window.brainSearch.entries.map(([view, anchor, about, pieces, status, isOutput]) => {
    const [url, title] = window.brainSearch.views[view];
    return { url, title, anchor, about, pieces, status, isOutput, text: pieces.join("") };
  });

  // Rare words count for more than common ones, dialogue for more than a tool's output, short texts for more
  // than long ones, and a title most.
  function ranked() {
    const counts = words.map(() => 0);
    const matches = entries.filter((entry) => {
      const named = entry.anchor ? "" : fold(entry.title);
      const folded = `${named} ${fold(entry.text)}`;
      entry.has = words.map((word) => folded.includes(word));
      entry.has.forEach((found, index) => (counts[index] += found));
      entry.titled = words.every((word) => named.includes(word));
      return entry.has.includes(true);
    });
    for (const entry of matches) {
      const weight = counts.reduce((sum, n, i) => sum + (entry.has[i] ? Math.log(1 + entries.length / n) : 0), 0);
      const factor = (entry.titled ? 2 : 1) * (entry.status ? 0.8 : 1) * (entry.isOutput ? 0.7 : 1);
      entry.score = weight * factor * (1 + 20 / (200 + entry.text.length));
    }
    return matches.sort((a, b) => b.score - a.score);
  }

  // Short words, such as "a" and "of", would mark half of every text.
  const typed = wordsOf(query);
  const long = typed.filter((word) => !/^[a-z]{1,2}$/.test(word));
  const marked = long.length ? long : typed;
  const pattern = patternOf(marked);

  function excerpt({ text, pieces }) {
    const found = text.length > EXCERPT ? text.search(pattern) : 0;
    const start = found > 80 ? Math.min(text.indexOf(" ", found - 80) + 1 || found, found) : 0;
    const shown = element("span", { className: "excerpt" }, start ? "…" : "");
    let offset = 0;
    pieces.forEach((piece, index) => {
      const part = piece.slice(Math.max(start - offset, 0), Math.max(start + EXCERPT - offset, 0));
      if (part) shown.append(index % 2 ? element("s", { title: "Retracted" }, part) : part);
      offset += piece.length;
    });
    shown.append(start + EXCERPT < text.length ? "…" : "");
    markWords(shown, pattern);
    return shown;
  }

  function result(entry) {
    const href = `${entry.url}?${new URLSearchParams({ mark: marked.join(" ") })}${entry.anchor && "#"}${entry.anchor}`;
    const text = element("p", {}, excerpt(entry), " ");
    const status = entry.status || (text.querySelector("s") ? "retracted words" : "");
    if (entry.anchor.startsWith("c-")) {
      const id = entry.anchor.slice(2);
      const why = element("a", { href: `claim/${id}.html`, className: "why" }, "why");
      const fix = element("button", { type: "button", className: "fix" }, "fix");
      Object.assign(fix.dataset, { action: "reword", id, wording: window.brainSearch.wordings[id] ?? entry.text });
      const tools = element("span", { className: "tools" }, why, " ", entry.status ? "" : fix, " ", element("code", { className: "id" }, id));
      tools.dataset.claim = id;
      text.append(tools);
    }
    return element("li", { className: entry.status ? "closed" : "" },
      element("a", { href }, entry.title), " ", element("small", {}, entry.about), " ",
      status && element("span", { className: "badge" }, status), text);
  }

  const hits = ranked();
  const last = Math.max(Math.ceil(hits.length / PER_PAGE), 1);
  const page = Math.min(Math.max(parseInt(parameters.get("page")) || 1, 1), last);
  results.append(...hits.slice((page - 1) * PER_PAGE, page * PER_PAGE).map(result));
  document.getElementById("count").textContent =
    `${hits.length.toLocaleString("en")} result${hits.length === 1 ? "" : "s"}${last > 1 ? `, page ${page} of ${last}` : ""}`;
  const links = [[page - 1, "prev", "Previous"], [page + 1, "next", "Next"]]
    .filter(([number]) => number >= 1 && number <= last)
    .map(([number, rel, label]) =>
      element("li", {}, element("a", { rel, href: `?${new URLSearchParams({ q: query, page: number })}` }, label)));
  if (links.length) results.after(element("nav", { ariaLabel: "Pages of this list" }, element("ul", { className: "chips" }, ...links)));
})();
