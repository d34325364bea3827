// The `brain inbox` command that does what a button would, for a view that is read-only.
"use strict";

const brainCommand = (() => {
  // Safe in sh, bash, zsh and fish, which treats a backslash in single quotes differently.
  // PowerShell would take a curly quote as the string's end.
  function quoted(text) {
    const line = text.replace(/[\p{Cc}\s]+/gu, " ").trim();
    return `'${line.replace(/['\\‘-‛]/g, (mark) => `'"${mark === "\\" ? "\\\\" : mark}"'`)}'`;
  }

  return ({ action, subjects, group }, { text, reason, ended }) => {
    const ids = subjects.length ? subjects.map(({ id }) => (/^[\w-]+$/.test(id) ? id : quoted(id))) : [group ? `--group=${quoted(group)}` : "--all"];
    const words = [text !== undefined && `-- ${quoted(text)}`, reason && `--reason=${quoted(reason)}`, ended && "--ended"];
    return ["brain inbox", action, ...ids, ...words.filter(Boolean)].join(" ");
  };
})();
