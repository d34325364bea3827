"""The `decide` and `reword` operations. A call is one gated commit, with the change and its record."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from brain.errors import BrainError, NotFoundError, RefusedError, UsageError
from brain.formats import decisions, layout, markup
from brain.formats.decisions import ACTIONS, FINISHED, REASON_PREFIX, Decisions, Entry
from brain.formats.times import format_instant, today
from brain.gate import evidence, form
from brain.gate.edits import WritePolicy, claim_edits
from brain.gate.grounding.parsing import parse_text
from brain.logic.parser import parse_fact
from brain.ops import access
from brain.ops.confirm import dismiss_mark
from brain.ops.definition import operation
from brain.ops.inbox import runs
from brain.ops.inbox.backlog import Backlog, Item, page_of
from brain.ops.inbox.listing import actions_of
from brain.ops.list_claims import claim_info
from brain.ops.pin import set_pin
from brain.ops.promote import share_claim
from brain.ops.retract import close_claim
from brain.ops.sanitize import safe_text, was_redacted
from brain.ops.suggestions import claim_not_found
from brain.ops.workspace import Workspace
from brain.results import ClaimInfo, Decision
from brain.store.history import Message
from brain.text.english import root
from brain.text.words import counted, fold_space
from brain.text.words import words as words_in
from brain.truth.effects import effects_of
from brain.wiki import claims
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from brain.write.closings import update_history_sections
from brain.write.writer import Writer, normalize_and_check, open_writer

_REASON_CHARACTERS = 300
_NOTICE_ID = re.compile(r"(?:conflict|failure|rules)-[0-9a-f]{8}")


class StaleError(BrainError):
    """The decision is about something that has changed since it was shown."""


@operation("destroys")
def decide(
    workspace: Workspace,
    action: str,
    *items: str,
    group: str | None = None,
    all: bool = False,
    text: str | None = None,
    reason: str | None = None,
    ended: bool = False,
    through: str | None = None,
    dry_run: bool = False,
) -> Decision:
    """Take items out of the inbox: `keep`, `reword`, `drop`, `pin`, `promote` or `reopen` them.

    Name them by id, by `group`, or as `all`. A claim need not be in the inbox. `reword` takes the new `text`.
    `drop` retracts, with a `reason` that Dream is told, or as `ended` if the claim was once true. `reopen`
    makes an ended claim current again. With `through`, the `commit` of a listing, what later Dreams did stays
    in the inbox, and a named claim that they changed can only be kept.
    """
    return decide_if(
        lambda tree: None,
        workspace,
        action,
        *items,
        group=group,
        all=all,
        text=text,
        reason=reason,
        ended=ended,
        through=through,
        dry_run=dry_run,
    )


def decide_if(
    check: Callable[[Tree], None],
    workspace: Workspace,
    action: str,
    *items: str,
    group: str | None,
    all: bool,
    text: str | None,
    reason: str | None,
    ended: bool,
    through: str | None,
    dry_run: bool,
) -> Decision:
    """`decide`, unless `check` raises. It is given the tree that is about to change, under the lock."""
    access.require_owner(workspace.audience, f"inbox {action}")
    _check_arguments(action, items, group is not None, all, text, reason, ended)
    typed = fold_space(text or reason or "")
    words = safe_text(fold_space(safe_text(typed)))
    with _open(workspace, dry_run) as (tree, writer):
        check(tree)
        if words and tree.tombstones.phrases.found_in(words):
            raise BrainError("That text holds a phrase that was forgotten, so nothing was changed.")
        backlog = Backlog(tree, through)
        if items:
            chosen = list({item.id: item for item in (_find(backlog, action, key) for key in items)}.values())
        else:
            ids = backlog.items if group is None else backlog.group(group).ids
            chosen = [backlog.items[key] for key in ids if _allows(backlog.items[key], action)]
        if through and action != "keep":
            _refuse_later_changes(backlog, through, chosen)
        removed_facts = _apply(tree, action, chosen, words, ended)
        # Clearing the whole inbox does not say that an outdated claim holds.
        if action != "drop" and not all:
            for item in (item for item in chosen if item.stored):
                dismiss_mark(tree, item.id)
        _log(backlog, action, chosen)
        # Only `drop` leaves normalization anything to complete. It would clear the other actions' marks.
        policy = WritePolicy(
            "retract" if action == "drop" else action,
            lambda path: layout.holds_claims(path) or path in (layout.INBOX, layout.DELETIONS),
            restoring=action != "drop",
        )
        if findings := normalize_and_check(tree, policy):
            raise RefusedError(findings)
        ids, effects = tuple(item.id for item in chosen), effects_of(tree)
        if action == "reopen" and (
            closed := [info for info in _infos(tree, ids) if info.status != "current"]
        ):
            raise BrainError(
                f"Claim {closed[0].id} would close again, as {closed[0].status}, so nothing was changed. "
                f"`brain why {closed[0].id}` shows what it rests on."
            )
        result = Decision(
            action=action,
            items=ids,
            claims=_infos(tree, ids),
            closed=_infos(tree, [key for key in effects.closed if key not in ids]),
            reopened=_infos(tree, [key for key in effects.reopened if key not in ids]),
            survived=_infos(tree, [key for key in effects.survived if key not in effects.reopened]),
            same_words=_infos(tree, _sharing_words(tree, chosen) if action == "drop" else ()),
            removed_facts=removed_facts,
            redacted=was_redacted(typed, words),
            waiting=len(Backlog(tree).items),
            dry_run=dry_run,
        )
        return replace(result, commit=writer.commit(policy, _message(action, ids))) if writer else result


@operation("destroys")
def reword(workspace: Workspace, claim: str, text: str, *, dry_run: bool = False) -> Decision:
    """Put a claim in your own words, as an edit by hand does. It keeps its id and its citations.

    Code spans and wikilinks work, and the rest is plain text. Facts that it no longer states are removed.
    """
    return decide.handler(workspace, "reword", claim, text=text, dry_run=dry_run)


def _check_arguments(
    action: str,
    items: Sequence[str],
    has_group: bool,
    everything: bool,
    text: str | None,
    reason: str | None,
    ended: bool,
) -> None:
    if action not in ACTIONS:
        raise UsageError(f"{action!r} is not an action. Use one of: {', '.join(ACTIONS)}.")
    if bool(items) + has_group + everything != 1:
        raise UsageError("Name items by their ids, or one group, or all. `brain inbox --list` shows them.")
    if action == "reword" and (len(items) != 1 or text is None):
        raise UsageError("Name one claim, and give its new text.")
    if action != "reword" and text is not None:
        raise UsageError("Only `reword` takes a text.")
    if action != "drop" and (reason or ended):
        raise UsageError("Only `drop` takes a reason, or can say that a claim has ended.")
    if len(reason or "") > _REASON_CHARACTERS:
        raise UsageError(f"A reason may have at most {_REASON_CHARACTERS} characters.")


@contextlib.contextmanager
def _open(workspace: Workspace, dry_run: bool) -> Iterator[tuple[Tree, Writer | None]]:
    """A dry run takes no lock, since that would commit a person's edits."""
    with workspace.git() as git:
        if dry_run:
            with Tree.at_head(git, workspace.progress) as tree:
                yield tree, None
        else:
            with open_writer(git, workspace.progress) as writer:
                yield writer.tree, writer


def _find(backlog: Backlog, action: str, typed: str) -> Item:
    key = typed.strip().removeprefix("c:")
    item = backlog.items.get(key)
    if item is None and _NOTICE_ID.fullmatch(key):
        raise NotFoundError(f"{key} is no longer in the inbox.")
    if item is None:
        stored = claims.lookup(backlog.tree, key)
        if stored is None:
            raise claim_not_found(backlog.tree, typed)
        owners = (other for other in backlog.items.values() if stored in other.replaced)
        log_keys = [log_key for other in owners for log_key in other.log_keys if log_key[1] == stored.id]
        item = Item(stored.id, "", stored=stored, log_keys=log_keys)
    if not _allows(item, action):
        what = f"{key} is no claim"
        if item.stored:
            claim = item.stored.claim
            what = (
                f"Claim {key} is closed, as {claim.status}"
                if claim.closed
                else f"Claim {key} is {claim.status}"
            )
        raise UsageError(f"{what}, so it cannot be {ACTIONS[action]}.")
    return item


def _allows(item: Item, action: str) -> bool:
    return action in actions_of(item.stored)


def _refuse_later_changes(backlog: Backlog, through: str, chosen: list[Item]) -> None:
    tree, ids = backlog.tree, {item.id for item in chosen}
    if through == tree.commit:
        return
    listed = {commit.id for commit in backlog.commits}
    for commit in runs.unfinished_dreams(tree.git, tree.commit, backlog.decisions.finished):
        changes = {} if commit.id in listed else runs.changes_of(tree, commit).claims
        if changed := [key for key, change in changes.items() if key in ids and change != "confirmed"]:
            raise StaleError(
                f"A Dream has changed claim {changed[0]} since it was shown, so nothing was done."
            )


def _sharing_words(tree: Tree, chosen: list[Item]) -> list[str]:
    """The current claims with a quote that holds one of these claims' quotes, or is part of one."""
    quotes: dict[str, list[tuple[int, str]]] = {}
    for cited in (cited for item in chosen if item.stored for cited in item.stored.claim.citations):
        quotes.setdefault(cited.path, []).append((cited.turn, fold_space(cited.quote)))
    found = (
        other.id
        for path, dropped in quotes.items()
        for other in claims.citing(tree, path)
        if not (other.claim.closed or layout.is_summary(page_of(other)))
        for cited in other.claim.citations
        for turn, quote in dropped
        if (cited.path, cited.turn) == (path, turn)
        and (quote in fold_space(cited.quote) or fold_space(cited.quote) in quote)
    )
    return list(dict.fromkeys(found))


def _apply(tree: Tree, action: str, items: list[Item], words: str, ended: bool) -> tuple[str, ...]:
    """Change the claims. Returns the facts that a rewording removed."""
    for stored in (item.stored for item in items if item.stored):
        if action == "reword":
            return _reword(tree, stored, words)
        if action == "drop":
            _drop(tree, stored, words, ended)
        elif action == "pin":
            set_pin(tree, stored.id, pinned=True)
        elif action == "promote":
            share_claim(tree, stored.claim)
        elif action == "reopen":
            claims.update(tree, stored.claim.reopen())
    if action == "reopen":
        update_history_sections(tree, move_closed=False)
    return ()


def _drop(tree: Tree, stored: StoredClaim, reason: str, ended: bool) -> None:
    close_claim(tree, stored, format_instant(datetime.now(UTC)) if ended else None)
    if reason and (closed := claims.get(tree, stored.id)):
        start = f"{closed.claim.note} " if ended else REASON_PREFIX
        claims.update(tree, replace(closed.claim, note=start + markup.escape_inline(reason)))


def _reword(tree: Tree, stored: StoredClaim, words: str) -> tuple[str, ...]:
    def keep_code_and_links(match: re.Match[str]) -> str:
        return match[0] if match["code"] or match["link"] else markup.escape_inline(match[0])

    if not words:
        raise UsageError(f"The new text is empty. To withdraw the claim: brain inbox drop {stored.id}")
    text = markup.as_paragraph(markup.rewrite(words, keep_code_and_links, markup.escape_inline))
    if text == stored.claim.text:
        return ()
    claim, page = replace(stored.claim, text=text, by_hand=True, reviewed=False), page_of(stored)
    stale = tuple(
        fact
        for fact in claim.facts
        if evidence.stale_facts(tree, replace(claim, facts=(fact,)), page)
        or _negations(fact, text) > _negations(fact, stored.claim.text)
    )
    claims.update(tree, replace(claim, facts=tuple(fact for fact in claim.facts if fact not in stale)))
    for path, copy in claims.copies(tree, stored.id).items():
        if copy.text != text:
            raise BrainError(f"That text cannot be written into {path}. `brain lint` names any error there.")
    for edit in claim_edits(tree):
        if findings := [
            finding for block in edit.written for finding in form.broken_links(tree, edit, block)
        ]:
            raise RefusedError(findings)
    return stale


def _negations(fact: str, text: str) -> int:
    """How often the text names one of the fact's arguments just after a negation, as in "is not Redis"."""
    arguments = {root(word) for value in parse_fact(fact).args for word in words_in(str(value))}
    parsed = parse_text(markup.plain(text)).words
    return sum(
        word.root in arguments and any(other.negator for other in parsed[max(index - 3, 0) : index])
        for index, word in enumerate(parsed)
    )


def _log(backlog: Backlog, action: str, chosen: list[Item]) -> None:
    """Write the decision into inbox.md, and mark the runs that are done."""
    tree, by_run = backlog.tree, dict[str, list[str]]()
    for run, key in (log_key for item in chosen for log_key in item.log_keys):
        by_run.setdefault(run, []).append(key)
    entries = [Entry(today(), ACTIONS[action], run, tuple(keys)) for run, keys in by_run.items()]
    data = decisions.amend(tree.read(layout.INBOX), entries)
    decided = Decisions(data).items
    log_keys = (log_key for item in backlog.items.values() for log_key in item.log_keys)
    open_runs = {run for run, key in log_keys if key not in decided[run]}
    done = [run for run in map(runs.run_of, backlog.commits) if run not in open_runs] if entries else []
    finished = [Entry(today(), FINISHED, run, total=len(decided[run])) for run in done]
    tree.write(layout.INBOX, decisions.amend(data, finished))


def _infos(tree: Tree, ids: Sequence[str]) -> tuple[ClaimInfo, ...]:
    return tuple(claim_info(tree, stored) for key in ids if (stored := claims.get(tree, key)))


def _message(action: str, ids: Sequence[str]) -> Message:
    what = ids[0] if len(ids) == 1 else counted(len(ids), "item" if action == "keep" else "claim")
    return Message(f"{action.capitalize()} {what}")
