"""The one renderer: an address in, a file's bytes out. The server and the export both ask it."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, TypeVar

from brain.errors import BrainError, NotFoundError
from brain.formats import layout
from brain.ops.reasoning.querying import proof_of
from brain.results import Conflict
from brain.truth.conflicts import find_conflicts
from brain.viewer import addresses, changes, finding, graph, reasons
from brain.viewer.site import Site
from brain.viewer.templating import fill, script, static_files
from brain.viewer.turns import turns_of
from brain.wiki import claims, sessions

_LISTS = ("index", "sessions", "changes", "proofs", "conflicts", "graph", "search")
_ADDRESS = re.compile(r"([a-z]+)/([a-z0-9-]+)\.html")
_T = TypeVar("_T")


def _required(found: _T | None) -> _T:
    if found is None:
        raise NotFoundError("The memory has nothing at this address. It may have been renamed or forgotten.")
    return found


class Renderer:
    def __init__(self, site: Site) -> None:
        self._site = site

    def addresses(self) -> Iterator[str]:
        """Everything that an export holds."""
        site = self._site
        yield from (*(f"{name}.html" for name in _LISTS), *static_files(), "data/graph.js")
        yield from map(addresses.of_file, (*site.documents, *site.sessions))
        yield from (f"timeline/{addresses.key(path)}.html" for path in site.documents if layout.is_page(path))
        yield from (f"month/{month}.html" for month in self._months)
        yield from (f"claim/{claim_id}.html" for claim_id in sorted(site.claim_ids))
        yield from (f"fact/{key}.html" for key in self._facts)
        for commit in site.commits.values():
            parts = _parts(len(changes.deltas_of(site, commit)[0]))
            yield from (f"change/{commit.id}-{part}.html" for part in parts)
        yield "data/search.js"

    def render(self, address: str, query: str = "") -> bytes:
        site = self._site
        if address in static_files():
            return static_files()[address]
        if address == "data/graph.js":
            return script("brainGraph", graph.graph(site))
        if address == "data/search.js" and site.search is None:
            return script("brainEntries", list(finding.entries(site)))
        lists: dict[str, Callable[[], dict[str, Any]]] = {
            "index.html": self._index,
            "sessions.html": lambda: {"months": self._months},
            "changes.html": dict,
            "proofs.html": self._proofs,
            "conflicts.html": lambda: {"conflicts": self._conflicts},
            "graph.html": dict,
            "search.html": lambda: {"query": query, "entries": list(finding.found(site, query))},
        }
        if address in lists:
            return fill(address.removesuffix(".html"), "", site=site, **lists[address]())
        kind, key = _required(_ADDRESS.fullmatch(address)).groups()
        views: dict[str, Callable[[str], dict[str, Any]]] = {
            "page": self._page,
            "session": self._session,
            "timeline": self._timeline,
            "month": lambda month: {"month": month, "sessions": _required(self._months.get(month))},
            "claim": self._claim,
            "fact": lambda fact: {"proof": proof_of(site.world, _required(self._facts.get(fact)))},
            "change": self._change,
        }
        return fill(kind, addresses.UP, site=site, **_required(views.get(kind))(key))

    @cached_property
    def _conflicts(self) -> list[Conflict]:
        return find_conflicts(self._site.world)

    @cached_property
    def _derived(self) -> list[reasons.Derived]:
        return reasons.derived(self._site)

    @cached_property
    def _facts(self) -> dict[str, str]:
        return {addresses.fact_key(fact): fact for each in self._derived for fact in each.facts}

    @cached_property
    def _months(self) -> dict[str, list[sessions.SessionInfo]]:
        months: dict[str, list[sessions.SessionInfo]] = {}
        for path, info in reversed(self._site.sessions.items()):
            months.setdefault(addresses.month_key(path), []).append(info)
        return months

    def _index(self) -> dict[str, Any]:
        site = self._site
        groups: dict[str, list[object]] = {name: [] for name in layout.PAGE_GROUPS.values()}
        notes = []
        for page in sorted(site.documents.values(), key=lambda each: (-each.claims, each.title)):
            if layout.is_note(page.path):
                notes.append(page)
            else:
                groups[layout.PAGE_GROUPS.get(page.type, layout.PAGE_GROUPS[None])].append(page)
        dreams = (each for each in site.commits.values() if changes.operation_of(each) == "dream")
        return {
            "groups": {name: members for name, members in groups.items() if members},
            "notes": sorted(notes, key=lambda each: each.path),
            "pages": len(site.documents) - len(notes),
            "claims": claims.count_current(site.tree),
            "sessions": sessions.count(site.tree),
            "waiting": len(sessions.waiting(site.tree)),
            "conflicts": len(self._conflicts),
            "dream": next(dreams, None),
        }

    def _proofs(self) -> dict[str, Any]:
        rows = self._site.tree.rows("SELECT id FROM {db}.claims WHERE {seen} AND conditional")
        return {
            "derived": self._derived,
            "concluded": [self._site.claim(id_) for (id_,) in sorted(set(rows))],
        }

    def _page(self, key: str) -> dict[str, Any]:
        site = self._site
        page = _required(site.documents.get(site.paths.get(key, "")))
        document = _required(site.tree.parsed(page.path))
        cited = {each.path for claim in document.claims() for each in claim.citations}
        return {
            "page": page,
            "document": document,
            "backlinks": graph.backlinks(site, page.path),
            "evidence": sorted(
                (site.sessions[path] for path in cited if path in site.sessions),
                key=lambda info: (-(info.moment or 0), info.path),
            ),
        }

    def _session(self, key: str) -> dict[str, Any]:
        site = self._site
        info = _required(site.sessions.get(site.paths.get(key, "")))
        session = _required(site.tree.session(info.path))
        return {
            "info": info,
            "session": session,
            "summary": site.tree.parsed(layout.summary_of(info.path)),
            "turns": turns_of(site, info.path, session),
        }

    def _timeline(self, key: str) -> dict[str, Any]:
        site = self._site
        path = _required(site.documents.get(site.paths.get(key, ""))).path
        return {
            "path": path,
            "periods": reasons.periods(site, path),
            "dated": reasons.dated_claims(site, path),
        }

    def _claim(self, claim_id: str) -> dict[str, Any]:
        held = _required(self._site.claim(claim_id))
        try:
            return {"held": held, "proof": proof_of(self._site.world, claim_id), "error": None}
        except BrainError as error:
            return {"held": held, "proof": None, "error": str(error)}

    def _change(self, key: str) -> dict[str, Any]:
        site = self._site
        commit_id, _, number = key.partition("-")
        commit = _required(site.commits.get(commit_id))
        deltas, touched = changes.deltas_of(site, commit)
        parts = _parts(len(deltas))
        part = _required(next((each for each in parts if str(each) == number), None))
        shown = deltas[(part - 1) * changes.FILES_A_VIEW : part * changes.FILES_A_VIEW]
        latest = [info for path, info in reversed(site.sessions.items()) if path in touched]
        return {
            "commit": commit,
            "files": list(map(partial(changes.file_change, site), shown)),
            "total": len(deltas),
            "touched": len(touched),
            "sessions": latest[: changes.SESSIONS_A_VIEW] if part == 1 else [],
            "part": part,
            "parts_of": parts,
        }


def _parts(files: int) -> range:
    return range(1, max(files - 1, 0) // changes.FILES_A_VIEW + 2)
