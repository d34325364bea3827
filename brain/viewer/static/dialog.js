// Adds the dialog and the bars that actions.js fills. They are here so that an export holds them only once.
// They lie outside <main>, which is replaced after a write.
"use strict";

(() => {
  const { mode } = document.getElementById("main").dataset;
  const buttons = (attribute, ...actions) =>
    actions.map((action) => `<button type="button" data-${attribute}="${action}">${action[0].toUpperCase()}${action.slice(1)}</button>`).join("");
  const readOnly = `<label>${mode === "agent" ? "An agent started this viewer, so it" : "This export"} is read-only. Run this in your own terminal:
<textarea name="command" rows="3" readonly></textarea></label>`;

  // None of this markup comes from the memory.
  document.body.insertAdjacentHTML("beforeend", `
<dialog id="decide" aria-labelledby="decide-subject">
<form>
<div class="choices" role="group" aria-label="What to do">${buttons("choice", "keep", "reword", "reopen", "drop", "pin", "promote")}</div>
<div id="decide-subject"></div>
<p id="decide-help" class="meta"></p>
<label data-for="reword">In your words <textarea name="wording" rows="4" aria-describedby="decide-help"></textarea></label>
<label data-for="drop">Why? Optional; later Dreams are told. <input name="reason" maxlength="300" autocomplete="off" aria-describedby="decide-help"></label>
<label data-for="drop" class="check"><input type="checkbox" name="ended"> It was true, and no longer is</label>
<div id="decide-effects" aria-live="polite"></div>
${mode === "writable" ? "" : readOnly}
<footer><p id="decide-error" role="alert"></p>
<div class="actions"><button name="confirm" class="primary" aria-describedby="decide-help decide-effects"></button><button type="button" name="cancel">Cancel</button></div></footer>
</form>
</dialog>
<div class="bars">
<div id="selection" role="group" aria-labelledby="selected" hidden><span id="selected" aria-live="polite"></span>${buttons("action", "keep", "drop", "pin", "promote")}<button type="button" id="unselect">Clear</button></div>
<div id="outcome" class="idle"><span role="status"></span><button type="button" id="undo" aria-keyshortcuts="u" hidden>Undo</button><button type="button" id="dismiss" aria-label="Dismiss" hidden>×</button></div>
</div>`);
})();
