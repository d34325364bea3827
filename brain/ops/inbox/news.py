"""The few lines of news with which a Dream ends."""

from collections.abc import Iterator
from dataclasses import replace

from brain.formats.scope import Audience
from brain.ops.inbox import runs
from brain.ops.inbox.backlog import Backlog, Item
from brain.results import DreamResult
from brain.store.git import Git
from brain.text.words import clip, counted
from brain.wiki import pages
from brain.wiki.claims import StoredClaim
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree

_LINES = 4
_PER_GROUP = 2
_PAGES_NAMED = 3
_WIDTH = 150


def with_news(git: Git, result: DreamResult, audience: Audience | None) -> DreamResult:
    """The result with the news of its commits that the audience may see."""
    if not result.commit:
        return result
    with Tree.at_head(git) as tree:
        backlog = Backlog(scoped_to(tree, audience))
        own_runs = {runs.run_of(commit) for commit in backlog.commits if commit.id in result.commits}
        items = [item for item in backlog.items.values() if any(run in own_runs for run, _ in item.log_keys)]
        news = tuple(_news(backlog, [item for item in items if item.stored]))
        if not (items or audience):
            news = ("Only summaries and other routine lines: nothing new for `brain inbox`.",)
        return replace(result, news=news, inbox=len(backlog.items))


def _news(backlog: Backlog, items: list[Item]) -> Iterator[str]:
    """The first items of each group, in the inbox's order, and then where the rest are."""
    by_group: dict[str, list[Item]] = {}
    for item in items:
        by_group.setdefault(item.group, []).append(item)
    first = [item for group in by_group.values() for item in group[:_PER_GROUP]]
    shown = items if len(items) <= _LINES else first[:_LINES]
    yield from (_line(backlog.tree, item) for item in shown)
    titles = {group.name: group.title for group in backlog.groups}
    rest = {titles[name]: sum(item not in shown for item in group) for name, group in by_group.items()}
    if places := [f"{title} ({count:,})" for title, count in rest.items() if count]:
        others = len(places) - _PAGES_NAMED
        more = f" and on {counted(others, 'other page')}" if others > 0 else ""
        yield f"More in {', '.join(places[:_PAGES_NAMED])}{more}."


def _line(tree: Tree, item: Item) -> str:
    def text(stored: StoredClaim, width: int = _WIDTH) -> str:
        return clip(pages.plain_text(tree, stored.claim.text, stored.files[0]), width)

    assert item.stored
    if item.replaced:
        return f"Reversed: {text(item.replaced[0], _WIDTH // 2)} Now: {text(item.stored)}"
    added = "New instruction" if item.group == "instructions" else "New"
    label = added if item.change == "added" else item.change.capitalize()
    return f"{label}: {text(item.stored)}"
