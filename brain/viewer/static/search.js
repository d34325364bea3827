// Highlights the query's words in the results. In an export, which has no server, it also runs the search.
"use strict";

(() => {
  const MAX_RESULTS = 100;
  const EXCERPT = 280;
  const query = new URLSearchParams(location.search).get("q") ?? "";
  const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
  const wordsOf = (text) => text.match(/[\p{L}\p{N}\p{M}]+/gu) ?? [];
  const words = [...new Set(wordsOf(fold(query)))];
  const results = document.getElementById("results");
  document.getElementById("q").value = query;
  if (!words.length) return;
  const typed = wordsOf(query).sort((a, b) => b.length - a.length);
  const pattern = new RegExp(`(${typed.map((word) => (/^\w/.test(word) ? "\\b" : "") + word).join("|")})`, "iu");

  // Rare words count for more than common ones, short texts for more than long ones, and a title most.
  function ranked(entries) {
    const matches = [];
    const counts = words.map(() => 0);
    for (const entry of entries) {
      const [url, title, , text] = entry;
      const named = url.includes("#") ? "" : fold(title);
      const folded = `${named} ${fold(text)}`;
      const has = words.map((word) => folded.includes(word));
      has.forEach((found, index) => (counts[index] += found));
      if (has.includes(true)) matches.push({ entry, has, titled: words.every((word) => named.includes(word)) });
    }
    for (const match of matches) {
      const [, , , text, status] = match.entry;
      const weight = counts.reduce((sum, n, i) => sum + (match.has[i] ? Math.log(1 + entries.length / n) : 0), 0);
      match.score = weight * (match.titled ? 2 : 1) * (status ? 0.8 : 1) * (1 + 20 / (200 + text.length));
    }
    return matches.sort((a, b) => b.score - a.score).map((match) => match.entry);
  }

  function excerpt(text) {
    const start = text.length > EXCERPT ? Math.max(0, text.search(pattern) - 80) : 0;
    return (start ? "…" : "") + text.slice(start, start + EXCERPT) + (start + EXCERPT < text.length ? "…" : "");
  }

  if (window.brainEntries) {
    const hits = ranked(window.brainEntries);
    for (const [href, title, kind, text, status] of hits.slice(0, MAX_RESULTS)) {
      const badge = status ? element("span", { className: "badge" }, status) : "";
      const head = [element("a", { href }, title), " ", element("small", {}, kind), " ", badge];
      results.append(element("li", { className: status ? "closed" : "" }, ...head, element("p", {}, excerpt(text))));
    }
    const count = `${hits.length} result${hits.length === 1 ? "" : "s"}`;
    document.getElementById("count").textContent = hits.length > MAX_RESULTS ? `The best ${MAX_RESULTS} of ${count}` : count;
  }
  for (const text of results.querySelectorAll("p")) {
    const pieces = text.textContent.split(pattern);
    text.replaceChildren(...pieces.map((piece, index) => (index % 2 ? element("mark", {}, piece) : piece)));
  }
})();
