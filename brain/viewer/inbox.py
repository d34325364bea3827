"""Lays out the inbox: the home, with the first items of each group, and a view for each whole group."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from brain.formats import layout
from brain.ops.inbox import listing
from brain.ops.inbox.backlog import Backlog
from brain.results import InboxGroup
from brain.results.inbox import OVERVIEW_ITEMS, SHORT_INBOX
from brain.viewer import urls
from brain.viewer.site import Site
from brain.wiki.claims import StoredClaim

_NOT_EXPORTED = ("failures", "rules")
"""These tell of this machine, of uncited sessions and of files that an export does not have."""


@dataclass
class InboxViews:
    site: Site

    @cached_property
    def _backlog(self) -> Backlog:
        return Backlog(self.site.tree)

    @cached_property
    def _groups(self) -> dict[str, InboxGroup]:
        """By URL key."""
        shown = (
            group for group in self._backlog.groups if self.site.is_live or group.name not in _NOT_EXPORTED
        )
        return {urls.key(group.name): group for group in shown}

    def urls(self) -> list[str]:
        return ["inbox.html", *(f"inbox/{key}.html" for key in self._groups)]

    def values(self, key: str | None = None) -> dict[str, Any]:
        """For the home, or for one group. A group that is gone is empty: its view stays open as it drains."""
        waiting = sum(len(group.ids) for group in self._groups.values())
        groups = {name: group for name, group in self._groups.items() if key in (None, name)}
        is_whole = key is not None or waiting <= SHORT_INBOX
        inbox = listing.describe(self._backlog, list(groups.values()), None if is_whole else OVERVIEW_ITEMS)
        return {
            "inbox": inbox,
            "items": {item.id: item for item in inbox.items},
            "groups": groups,
            "waiting": waiting,
            "is_home": key is None,
            "is_whole": is_whole,
        }


def version_of(stored: StoredClaim) -> str:
    """Changes when a claim is reworded, closed or reopened. A page sends it back, to show what it saw."""
    return layout.short_hash(f"{stored.claim.outdated or stored.claim.status} {stored.claim.text}", 8)


def wording_of(site: Site, stored: StoredClaim) -> str:
    """The text to edit. An export gives no wikilink's target, which may name a page that it leaves out."""
    wording = listing.wording_of(stored.claim)
    return wording if site.is_live or "[[" not in wording else site.text_of(stored)
