"""The inbox and the decisions on it as lines of text, for the listing and for the review on a terminal."""

import shlex
from collections.abc import Iterator, Sequence

from brain.formats import layout
from brain.formats.decisions import ACTIONS
from brain.results import ClaimInfo, Decision, Inbox, InboxGroup, InboxItem, QuoteInContext
from brain.text.words import clip, clip_context, counted

_CONTEXT_CHARACTERS = 70
_QUOTE_CHARACTERS = 240
_LINE_CHARACTERS = 110
_OLD_CHARACTERS = 150
_OLD_SHOWN = 3
_CLAIMS_SHOWN = 10
_LABELS = {"changed": "Changed: ", "closed": "Closed: ", "reopened": "Current again: ", "replaced": "Now: "}


def heading(inbox: Inbox) -> str:
    if not inbox.waiting:
        return "The inbox is empty."
    days = " to ".join(dict.fromkeys(time[:10] for time in (inbox.since, inbox.until) if time))
    return f"{counted(inbox.waiting, 'item')} in the inbox" + (f", dreamt {days}." if days else ".")


def routine_line(inbox: Inbox) -> str:
    routine = inbox.routine
    counts = (
        (routine.summary_lines, "line of summaries", "lines of summaries"),
        (routine.record_lines, "line of the record of work", "lines of the record of work"),
        (routine.confirmed, "claim with more evidence", "claims with more evidence"),
        (routine.merged, "duplicate merged", "duplicates merged"),
    )
    listed = ", ".join(counted(*count) for count in counts if count[0])
    return listed and f"Not listed: {listed}."


def listing(inbox: Inbox, *, overview: bool, is_owner: bool) -> Iterator[str]:
    """An overview has the first items of the leading groups, and a line for each page."""
    yield heading(inbox)
    items = {item.id: item for item in inbox.items}
    for group in inbox.groups:
        shown = [items[key] for key in group.ids if key in items]
        if shown and not (overview and group.is_page):
            yield from ("", f"{group.title} ({len(group.ids):,})")
            for item in shown:
                yield f"  {item.id}  {title(item)}"
                yield from (f"      {line}" for line in details(item, whole=not overview))
                if item.evidence:
                    source, *words = quote_parts(item.evidence[0])
                    yield f"      {source}: {''.join(words)}"
            if len(shown) < len(group.ids):
                yield f"  {len(group.ids) - len(shown):,} more: brain inbox --group {_name(inbox, group)}"
    if overview and (on_pages := [group for group in inbox.groups if group.is_page]):
        yield from ("", f"On pages ({sum(len(group.ids) for group in on_pages):,})")
        for group in on_pages:
            line = f"{group.title} ({len(group.ids):,}): {items[group.ids[0]].text}"
            yield f"  {clip(line, _LINE_CHARACTERS)}"
        yield f"  One page: brain inbox --group {_name(inbox, on_pages[0])}. Everything: --all."
    if inbox.waiting and (routine := routine_line(inbox)):
        yield from ("", routine)
    if inbox.waiting and is_owner:
        yield from (
            "",
            "All of it is already in use. To act: brain inbox keep|reword|drop|pin|promote|reopen ID",
        )


def _name(inbox: Inbox, group: InboxGroup) -> str:
    """The shortest name that means only this group."""
    short = layout.name_of(group.name)
    rivals = [g for g in inbox.groups if short in (layout.name_of(g.name), layout.name_key(g.title))]
    return shlex.quote(short if rivals == [group] else group.name)


def title(item: InboxItem) -> str:
    return _LABELS.get(item.change, "") + item.text


def details(item: InboxItem, *, whole: bool) -> Iterator[str]:
    """What an item replaced or conflicts with."""
    if item.was:
        yield f"Was: {item.was}"
    shown = item.replaced if whole else item.replaced[:_OLD_SHOWN]
    yield from (f"Was: {old.text if whole else clip(old.text, _OLD_CHARACTERS)}" for old in shown)
    if more := len(item.replaced) - len(shown):
        yield f"It also closed {counted(more, 'other claim')}."
    yield from (f"{rival.id}  {rival.text}" for rival in item.rivals)
    if item.claim and item.claim.outdated:
        yield f"Outdated: {item.claim.outdated}. Keep it only if it still holds."
    if item.note:
        yield item.note
    if whole and "reopen" in item.actions:
        yield f"If it is still true: brain inbox reopen {item.id}"


def quote_parts(quote: QuoteInContext) -> tuple[str, str, str, str]:
    """Who said it and when, then the words before the quote, the quote, and the words after it."""
    before, after = clip_context(quote.before, quote.after, _CONTEXT_CHARACTERS)
    source = ", ".join(filter(None, (quote.speaker, (quote.time or "")[:10])))
    return source, before, f"«{clip(quote.quote, _QUOTE_CHARACTERS)}»", after


def has_consequences(decision: Decision) -> bool:
    return bool(decision.closed or decision.reopened or decision.removed_facts)


def needs_consent(plan: Decision) -> bool:
    return plan.action in ("drop", "promote") or has_consequences(plan)


def summary(decision: Decision) -> str:
    if not (decision.items and (decision.commit or decision.dry_run)):
        return "Nothing changed."
    verb = f"Would {decision.action}" if decision.dry_run else ACTIONS[decision.action].capitalize()
    what = decision.items[0] if len(decision.items) == 1 else counted(len(decision.items), "item")
    return f"{verb} {what}."


def decision_lines(decision: Decision) -> Iterator[str]:
    yield summary(decision)
    if decision.action != "keep" and (decision.commit or decision.dry_run):
        yield from _claim_lines(decision.claims)
    groups = {
        "Would fall with it:" if decision.dry_run else "Fell with it:": decision.closed,
        "Would be current again:" if decision.dry_run else "Current again:": decision.reopened,
        "Still current, on other evidence:": decision.survived,
        "Still current, and quoting the same words:": decision.same_words,
    }
    for label, claims in groups.items():
        yield from (label, *_claim_lines(claims)) if claims else ()
    if decision.removed_facts:
        yield f"Facts that the text no longer states, and that go: {', '.join(decision.removed_facts)}"
    if decision.redacted:
        yield "A secret in your text is redacted."
    if decision.dry_run and decision.action == "drop" and not has_consequences(decision):
        yield "Nothing else would fall."
    if decision.dry_run and decision.action == "promote":
        yield "Agents in every project would be given this."


def _claim_lines(claims: Sequence[ClaimInfo]) -> Iterator[str]:
    yield from (f"  {claim.id}  {claim.text}" for claim in claims[:_CLAIMS_SHOWN])
    if len(claims) > _CLAIMS_SHOWN:
        yield f"  and {len(claims) - _CLAIMS_SHOWN:,} more"
