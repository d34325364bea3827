// Keep, reword, drop, pin, promote and reopen: the buttons, their keys, the dialog and Undo.
// A subject is an element with `data-id`: an item of the inbox, or the button beside a claim.
"use strict";

(() => {
  const byId = (id) => document.getElementById(id);
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const [main, dialog, outcome] = ["main", "decide", "outcome"].map(byId);
  const fields = dialog.querySelector("form").elements;
  const { replaceWith, placeOf, returnTo, stops, isShown, focusOn, move } = brainPlace;
  const writable = main.dataset.mode === "writable";
  const root = new URL("..", document.currentScript.src);

  const KEYS = { k: "keep", r: "reword", d: "drop", p: "pin", s: "promote", t: "reopen" };
  const DONE = { keep: "Kept", reword: "Reworded", drop: "Dropped", pin: "Pinned", promote: "Promoted", reopen: "Reopened" };
  const HELP = {
    keep: "Leaves it as it is, and takes it out of the inbox.",
    reword: "Its evidence stays. Code spans and wikilinks work.",
    drop: "Agents are no longer given it. It stays on its page, struck through.",
    pin: "Puts it first in what agents get at the start of a conversation.",
    promote: "Agents in every project will be given it. Its quotes stay in their own project.",
    reopen: "It has not ended. Agents will be given it again.",
  };
  const HELP_IF_CLOSED = {
    keep: "Leaves it closed, and takes it out of the inbox.",
    drop: "Says that it was never true, not even before it was closed.",
  };
  const LISTED = 10;

  const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
  const capitalized = (word) => word[0].toUpperCase() + word.slice(1);
  const clip = (text) => (text.length > 56 ? `${[...text].slice(0, 56).join("").replace(/\s+\S{0,15}$/, "")}…` : text);
  const subjectWithId = (id) => main.querySelector(`[data-id="${id}"]`);
  const selected = () => all(".item:has(.select :checked)");
  const subjectOf = ({ dataset }) => ({ seen: "", text: dataset.wording, actions: Object.values(KEYS).filter((action) => action !== "reopen").join(" "), ...dataset });
  const allows = (subject, action) => subject.actions.split(" ").includes(action);
  const helpFor = (action, subject) => (subject && !allows(subject, "reword") && allows(subject, "drop") && HELP_IF_CLOSED[action]) || HELP[action];
  const hasEffects = (plan) => plan.closed.length || plan.reopened.length || plan.removed_facts.length || plan.redacted;

  // Requests

  let queue = Promise.resolve();
  let queued = 0;
  let isOutOfDate = false;
  const pending = new Set(); // What has been sent, until the view shows the result.
  const landed = []; // Those of them that are written.

  // Requests run one at a time, so keys can be pressed faster than writes land. The last one reloads the view.
  function enqueue(task) {
    queued += 1;
    queue = queue
      .then(task)
      .then(() => (queued === 1 && isOutOfDate ? refresh() : null))
      .catch((error) => say(error.message, true))
      .finally(() => {
        queued -= 1;
        main.setAttribute("aria-busy", queued > 0);
      });
    main.setAttribute("aria-busy", true);
  }

  async function request(url, options) {
    try {
      // Under the page's own policy, `no-referrer`, some browsers send `Origin: null`.
      return await fetch(url, { ...options, referrerPolicy: "same-origin" });
    } catch {
      throw new Error("The viewer does not answer. Run `brain view` again, and open its new link.");
    }
  }

  async function post(operation, values) {
    const options = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(values) };
    const response = await request(new URL(operation, root), options);
    const text = await response.text();
    const reply = response.headers.get("content-type") === "application/json" ? JSON.parse(text) : { error: text };
    if (!response.ok) throw Object.assign(new Error(reply.error), { isStale: response.status === 409 });
    return reply;
  }

  // `choice` has the action, the commit on show when it was made, and subjects, a group or `all`.
  function decide({ subjects, ...choice }, more) {
    return post("decide", { ...choice, items: Object.fromEntries(subjects.map(({ id, seen }) => [id, seen])), ...more });
  }

  async function refresh() {
    const response = await request(location.href);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("main");
    if (!fresh) throw new Error("The view could not be reloaded. Open the link that `brain view` printed.");
    isOutOfDate = false;
    for (const key of landed.splice(0)) pending.delete(key);
    replaceWith(fresh, showState);
  }

  // What happened, and Undo

  // This view's writes, newest last. They are kept with the history entry, so Undo is still there after Back.
  const writes = (writable && history.state?.writes) || [];

  function say(text, failed = false) {
    outcome.className = failed ? "failed" : text ? "" : "idle";
    outcome.querySelector("span").replaceChildren(...text.split("`").map((part, index) => (index % 2 && failed ? element("code", {}, part) : part)));
    byId("dismiss").hidden = !text;
    byId("undo").hidden = !(text && writes.length);
    const last = writes.at(-1)?.summary ?? "";
    byId("undo").textContent = text.startsWith(last) ? "Undo" : "Undo earlier";
    byId("undo").title = last;
  }

  function report(decision) {
    isOutOfDate = true;
    if (!decision.commit) return say(decision.action === "keep" ? "That is not waiting in the inbox." : "Nothing changed.");
    const only = decision.items.length === 1 && decision.claims[0];
    const summary = `${DONE[decision.action]} ${only ? `“${clip(only.text)}”` : `${counted(decision.items.length, "item")}.`}`;
    writes.push({ commit: decision.commit, summary, ids: decision.items.slice(0, 1) });
    keep({ writes: writes.slice(-50) });
    const fell = decision.closed.length ? ` ${counted(decision.closed.length, "other claim")} fell with it.` : "";
    const back = decision.reopened.length ? ` Current again: ${counted(decision.reopened.length, "claim")}.` : "";
    say(summary + fell + back + (decision.action === "pin" ? " Agents get it first in a conversation." : ""));
  }

  let isUndoing = false;
  function undo() {
    if (isUndoing || (byId("undo").hidden && pending.size === landed.length)) return;
    isUndoing = true;
    const [written, isWriting] = [writes.length, pending.size > landed.length];
    enqueue(async () => {
      const last = writes.at(-1);
      try {
        // If the write that this was meant for has failed, do not take back the one before it.
        if (!last || (isWriting && writes.length === written)) return;
        const undone = await post("undo", { commit: last.commit }).catch((error) => {
          if (error.isStale) writes.pop();
          throw error;
        });
        writes.pop();
        say(undone.commit ? `Undone: ${last.summary}` : "That was already undone.");
        await refresh();
        const subject = subjectWithId(last.ids[0]);
        if (subject && isShown(subject)) focusOn(subject);
      } finally {
        isUndoing = false;
        keep({ writes: writes.slice(-50) });
      }
    });
  }

  function showState() {
    for (const button of all("[data-action]", main)) {
      const node = button.closest("[data-id]");
      if (!button.matches(".fix")) button.title = helpFor(button.dataset.action, node && subjectOf(node));
      else Object.assign(button, { ariaHasPopup: "dialog", ariaLabel: `Fix: ${clip(subjectOf(node).text)}`, title: "Reword (r), drop (d), pin (p), promote (s) or keep (k)" });
    }
    for (const item of all(".item")) item.classList.toggle("pending", pending.has(item.dataset.id));
    byId("selection").hidden = !selected().length;
    byId("selected").textContent = `${selected().length} selected`;
  }

  function select(items, checked) {
    for (const item of items) item.querySelector(".select input").checked = checked;
    showState();
  }

  // Acting

  // Dims the items, and moves the focus past them, so that the next key need not wait.
  function markPending(keys) {
    for (const key of keys) pending.add(key);
    select(selected().filter((item) => pending.has(item.dataset.id)), false);
    const order = stops();
    const index = order.findIndex((stop) => stop.contains(document.activeElement));
    if (!pending.has(order[index]?.dataset.id)) return;
    order.slice(index).find((stop) => !pending.has(stop.dataset.id))?.focus({ preventScroll: true });
  }

  function act(action, nodes, scope = {}) {
    const subjects = nodes.map(subjectOf).filter((subject) => allows(subject, action));
    const choice = { action, subjects, through: main.dataset.commit, ...scope };
    const keys = nodes.length ? subjects.map(({ id }) => id) : [scope.group ?? "all"];
    if (keys.some((key) => pending.has(key))) return;
    if (nodes.length && !subjects.length) return say(`That cannot be ${DONE[action].toLowerCase()}.`, true);
    if (action === "reword" && subjects.length > 1) return say("Reword one claim at a time.", true);
    // Nothing can fall with these two, so they need no preview.
    if (!writable || !["keep", "pin"].includes(action)) return open(choice);
    markPending(keys);
    enqueue(async () => {
      try {
        report(await decide(choice));
        landed.push(...keys);
      } catch (error) {
        isOutOfDate ||= error.isStale;
        say(error.message, true);
        for (const key of keys) pending.delete(key);
        showState();
      }
    });
  }

  // The dialog

  let shown = null; // The dialog's choice, the place that it was opened from, and its last preview.
  const drafts = new Map(); // What was typed for each claim and not saved.

  function open(choice) {
    const id = choice.subjects.length === 1 ? choice.subjects[0].id : null;
    const draft = drafts.get(id) ?? { wording: choice.subjects[0]?.wording ?? "", reason: "" };
    shown = { choice, id, from: placeOf(document.activeElement) };
    [fields.wording.value, fields.reason.value, fields.ended.checked] = [draft.wording, draft.reason, false];
    dialog.showModal();
    choose(choice.action);
  }

  function choose(action) {
    const { choice } = shown;
    choice.action = action;
    for (const button of all("[data-choice]")) {
      const name = button.dataset.choice;
      button.hidden = name !== action && !(shown.id && allows(choice.subjects[0], name));
      button.setAttribute("aria-pressed", name === action);
    }
    dialog.querySelector(".choices").hidden = !shown.id;
    for (const label of all("[data-for]")) label.hidden = label.dataset.for !== action;
    fields.ended.parentElement.hidden ||= choice.subjects.some((subject) => allows(subject, "reopen"));
    byId("decide-help").textContent = helpFor(action, shown.id && choice.subjects[0]) + (writable && action === "reword" ? " Enter saves." : "");
    byId("decide-error").textContent = "";
    showSubjects();
    edited();
    ({ reword: fields.wording, drop: fields.reason }[action] ?? fields.confirm).focus();
    if (writable && action === "drop") preview();
  }

  function showSubjects() {
    const { action, subjects, group } = shown.choice;
    const texts = subjects.length ? subjects.map(({ text }) => text) : [group ? "This whole group" : "The whole inbox"];
    byId("decide-subject").replaceChildren(...(texts.length > 1 ? list(`${capitalized(action)} ${counted(texts.length, "item")}:`, texts) : [element("p", {}, texts[0])]));
  }

  function list(heading, texts) {
    const lines = texts.map((text) => element("li", {}, text));
    const rest = element("details", { className: "more" }, element("summary", {}, `${texts.length - LISTED} more`), element("ul", {}, ...lines.slice(LISTED)));
    return texts.length ? [element("p", {}, heading), element("ul", {}, ...lines.slice(0, LISTED)), texts.length > LISTED ? rest : ""] : [];
  }

  function typed() {
    const drop = { reason: fields.reason.value.trim() || null, ended: fields.ended.checked };
    return { reword: { text: fields.wording.value }, drop }[shown.choice.action] ?? {};
  }

  // Voids the last preview.
  function edited() {
    const { action } = shown.choice;
    shown.plan = null;
    byId("decide-effects").replaceChildren();
    fields.confirm.textContent = !writable ? "Copy the command" : action === "reword" ? "Save" : capitalized(action);
    if (!writable) fields.command.value = brainCommand(shown.choice, typed());
  }

  function showPlan(plan) {
    const texts = (claims) => claims.map(({ text }) => text);
    shown.plan = plan;
    byId("decide-effects").replaceChildren(
      ...list("Would fall with it:", texts(plan.closed)),
      ...list("Would be current again:", texts(plan.reopened)),
      ...list("Still current, on other evidence:", texts(plan.survived)),
      ...list("Facts that the text no longer states, and that would go:", plan.removed_facts),
      ...list("With its secret redacted, it would read:", plan.redacted ? texts(plan.claims) : []),
      plan.action === "drop" && !plan.closed.length ? element("p", {}, "Nothing else would fall.") : "",
      ...list("Still current, and quoting the same words:", texts(plan.same_words)),
    );
    if (hasEffects(plan)) byId("decide-effects").scrollIntoView({ block: "nearest" });
  }

  const question = () => shown && JSON.stringify([shown.id, shown.choice.action, typed().text, typed().ended]);

  // Runs a request of the dialog's. If it fails, the dialog stays open with what was typed.
  function forDialog(task) {
    const [mine, asked] = [shown, question()];
    const isCurrent = () => shown === mine && question() === asked;
    enqueue(async () => {
      try {
        if (isCurrent()) await task(isCurrent);
      } catch (error) {
        if (shown !== mine) throw error;
        byId("decide-error").textContent = error.message + (error.isStale ? " Check it, and try again." : "");
        if (error.isStale) await catchUp(mine);
      } finally {
        mine.isSaving &&= task !== mine.save;
        fields.confirm.setAttribute("aria-busy", Boolean(shown?.isSaving));
      }
    });
  }

  async function catchUp(mine) {
    await refresh();
    const { choice } = mine;
    const now = choice.subjects.map(({ id }) => subjectWithId(id)).map((node) => node && subjectOf(node));
    if (shown !== mine) return;
    if (!now.every((subject) => subject && allows(subject, choice.action))) {
      byId("decide-error").textContent = "A claim has been closed or has left this view since it was shown, so nothing was done.";
      return edited();
    }
    Object.assign(choice, { subjects: now, through: main.dataset.commit });
    showSubjects();
    edited();
    if (choice.action === "drop") preview();
  }

  function preview() {
    byId("decide-effects").textContent = "Checking what would fall with it…";
    forDialog(async (isCurrent) => {
      const plan = await decide(shown.choice, { ...typed(), dry_run: true }).finally(() => isCurrent() && edited());
      if (isCurrent()) showPlan(plan);
    });
  }

  // Writes, unless there are effects that were not on show when the button was pressed.
  function save() {
    if (shown.isSaving) return;
    const [mine, seen, values] = [shown, shown.plan, typed()];
    const choice = { ...mine.choice };
    mine.isSaving = true;
    fields.confirm.setAttribute("aria-busy", true);
    byId("decide-error").textContent = "";
    mine.save = async (isCurrent) => {
      const plan = mine.plan ?? (await decide(choice, { ...values, dry_run: true }));
      if (!isCurrent()) return;
      if (!seen && hasEffects(plan)) {
        fields.confirm.textContent += " anyway";
        return showPlan(plan);
      }
      report(await decide(choice, { ...values, previewed: plan.head }));
      if (shown === mine) close();
      markPending(plan.items);
      landed.push(...plan.items);
      drafts.delete(mine.id);
    };
    forDialog(mine.save);
  }

  function close() {
    if (!shown) return;
    const { id, from, choice } = shown;
    if (id && (fields.reason.value || fields.wording.value !== (choice.subjects[0].wording ?? ""))) {
      drafts.set(id, { wording: fields.wording.value, reason: fields.reason.value });
    }
    shown = null;
    dialog.close();
    returnTo(from);
  }

  async function copy() {
    fields.command.select();
    const copied = await navigator.clipboard?.writeText(fields.command.value).then(() => true, () => false);
    byId("decide-effects").textContent = copied ? "Copied." : "The command is selected: copy it.";
  }

  // Events

  dialog.addEventListener("submit", (event) => {
    event.preventDefault();
    (writable ? save : copy)();
  });
  dialog.addEventListener("cancel", (event) => {
    event.preventDefault();
    close();
  });
  dialog.addEventListener("close", () => dialog.open || close());
  dialog.addEventListener("input", ({ target }) => {
    if (writable && target === fields.reason) return;
    edited();
    if (writable && target === fields.ended) preview();
  });
  dialog.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    // A held key must not confirm what it has just opened.
    if (event.repeat || event.target === fields.wording) event.preventDefault();
    if (!event.repeat && event.target === fields.wording) fields.confirm.click();
  });
  main.addEventListener("change", showState);

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (link?.closest(".item")) keep({ item: link.closest(".item").id });
    const button = event.target.closest("button");
    // By the second click of a double click, another item's button may be under the pointer.
    if (!button || event.detail > 1) return;
    const { action, choice, group } = button.dataset;
    if (choice) choose(choice);
    else if (button === fields.cancel) close();
    else if (button.id === "undo") undo();
    else if (button.id === "dismiss") say("");
    else if (button.id === "unselect") select(selected(), false);
    else if (group) act(action, [], { group });
    else if ("all" in button.dataset) act(action, [], { all: true });
    else if (button.closest("#selection")) {
      const items = selected();
      items[0].focus({ preventScroll: true });
      act(action, items);
    } else if (action) {
      button.focus({ preventScroll: true }); // Safari does not focus a button that is clicked.
      act(action, [button.closest("[data-id]")]);
    }
  });

  addEventListener("keydown", (event) => {
    const { key, target } = event;
    const isTyping = target.matches("input:not([type=checkbox]), textarea, select") || event.isComposing;
    if (isTyping || dialog.open || event.ctrlKey || event.metaKey || event.altKey || event.shiftKey) return;
    const item = target.closest(".item");
    const subject = target.closest(".claim, .tools")?.querySelector("[data-id]") ?? item;
    if (key === "ArrowDown" || key === "ArrowUp") {
      if (!move(key === "ArrowDown" ? 1 : -1)) return;
    } else if (key === " " && target === item) {
      if (!event.repeat) select([item], !selected().includes(item));
    } else if (event.repeat) return;
    else if (Object.hasOwn(KEYS, key) && selected().length) act(KEYS[key], selected());
    else if (Object.hasOwn(KEYS, key) && subject) act(KEYS[key], [subject]);
    else if (key === "u" && writable) undo();
    else if (key === "o" && item) item.querySelector(".turn-link")?.click();
    else if (key === "a" && target.closest(".group")) {
      const items = all(".item", target.closest(".group")).filter(isShown);
      select(items, !items.every((member) => selected().includes(member)));
    } else if (key === "Escape") select(selected(), false);
    else return;
    event.preventDefault();
  });

  addEventListener("beforeunload", (event) => {
    if (pending.size > landed.length || (shown && writable && fields.wording.value !== (shown.choice.subjects[0]?.wording ?? ""))) event.preventDefault();
  });
  addEventListener("pageshow", () => {
    byId(history.state?.item)?.focus({ preventScroll: true });
    showState();
    if (writes.length) say(writes.at(-1).summary);
  });
})();
