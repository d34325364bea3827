"""Renders each of the viewer's URLs from its Jinja template, for both the server and the static export."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib import resources
from itertools import islice
from typing import Any, TypeVar

import jinja2

from brain.errors import BrainError, NotFoundError
from brain.formats import layout
from brain.formats.claim import Citation
from brain.logic.syntax import Atom, Goal, Variable
from brain.logic.terms import Fact
from brain.ops.inbox.listing import actions_of
from brain.ops.log_and_diff import operation_of
from brain.ops.timeline import periods_of
from brain.ops.why import claim_proof, proof_of
from brain.results import Conflict, Period
from brain.text.words import clip, counted
from brain.truth.conflicts import find_conflicts
from brain.truth.dependents import Dependents
from brain.viewer import browse, changes, formatting, graph, inbox, search, transcript, urls
from brain.viewer.paging import Paged, split_url
from brain.viewer.site import Site
from brain.wiki import claims, sessions
from brain.wiki.claims import StoredClaim

_TOP_LEVEL_VIEWS = ("index", "proofs", "conflicts", "graph", "search")
_GROUP_LISTS = {"days.html": "day", "branches.html": "branch", "files.html": "file"}
_DETAIL_URL = re.compile(r"([a-z]+)/([a-z0-9-]+)\.html")
_T = TypeVar("_T")

_FACTS_PER_RELATION = 200

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'"
)
WRITABLE_POLICY = f"{CONTENT_SECURITY_POLICY}; connect-src 'self'"


def _or_not_found(value: _T | None) -> _T:
    if value is None:
        raise NotFoundError("The memory has nothing at this address. It may have been renamed or forgotten.")
    return value


class Renderer:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._groups = cache(partial(browse.all_groups, site))
        self._inbox = inbox.InboxViews(site)
        self._dependents = Dependents(site.world)

    def all_urls(self) -> Iterator[str]:
        """The URL of every file in an export."""
        site = self._site
        yield from (*(f"{name}.html" for name in _TOP_LEVEL_VIEWS), *static_files(), "data/graph.js")
        yield from self._inbox.urls()
        yield from map(urls.file_url, (*site.documents, *site.sessions))
        yield from (f"timeline/{urls.key(path)}.html" for path in site.documents if layout.is_page(path))
        groups = (group.url for kind in browse.ENTRY_KINDS for group in self._groups(kind).values())
        for url in ("sessions.html", "changes.html", *_GROUP_LISTS, *groups):
            yield from Paged(url, _or_not_found(self._long_list(url))[1]).urls()
        yield from (f"claim/{claim_id}.html" for claim_id in sorted(site.claim_ids))
        yield from (f"fact/{key}.html" for key in self._facts)
        for commit in site.commits.values():
            parts = _part_numbers(len(changes.deltas_of(site, commit)[0]))
            yield from (f"change/{commit.id}-{part}.html" for part in parts)
        yield "data/search.js"

    def render(self, url: str, query: str = "") -> bytes:
        site = self._site
        if url in static_files():
            return static_files()[url]
        if url == "data/graph.js":
            return render_data_script("brainGraph", graph.graph(site))
        if url == "data/search.js" and site.search is None:
            named = (*self._groups("branch").values(), *self._groups("file").values())
            return render_data_script("brainSearch", search.static_index(site, named))
        first_url, number = split_url(url)
        if long_list := self._long_list(first_url, query):
            template, items, values = long_list
            root = urls.TO_ROOT if "/" in url else ""
            return render_template(template, root, site=site, paged=Paged(first_url, items, number), **values)
        lists: dict[str, Callable[[], dict[str, Any]]] = {
            "inbox.html": self._inbox.values,
            "index.html": self._index,
            "proofs.html": self._proofs,
            "conflicts.html": lambda: {"conflicts": self._conflicts},
            "graph.html": dict,
        }
        if url in lists:
            return render_template(url.removesuffix(".html"), "", site=site, **lists[url]())
        kind, key = _or_not_found(_DETAIL_URL.fullmatch(url)).groups()
        views: dict[str, Callable[[str], dict[str, Any]]] = {
            "inbox": self._inbox.values,
            "page": self._page,
            "session": self._session,
            "timeline": self._timeline,
            "claim": self._claim,
            "fact": lambda fact: {"proof": proof_of(site.world, _or_not_found(self._facts.get(fact)))},
            "change": self._change,
        }
        return render_template(kind, urls.TO_ROOT, site=site, **_or_not_found(views.get(kind))(key))

    def _long_list(self, url: str, query: str = "") -> tuple[str, Sequence[object], dict[str, Any]] | None:
        """If `url` is a list that comes in pages: its template, its items and the template's other values."""
        site = self._site
        if url == "sessions.html":
            rows = [browse.Row(info) for info in reversed(site.sessions.values())]
            return "sessions", rows, {"months": self._groups("month").values()}
        if url == "changes.html":
            return "changes", list(site.commits.values()), {}
        if url == "search.html":
            entries, capped = search.search_results(site, query)
            return "search", entries, {"query": query, "capped": capped}
        if kind := _GROUP_LISTS.get(url):
            return "groups", list(self._groups(kind).values()), {"kind": kind}
        if (match := _DETAIL_URL.fullmatch(url)) and match[1] in browse.ENTRY_KINDS:
            group = _or_not_found(self._groups(match[1]).get(match[2]))
            return "group", group.newest_first, {"group": group}
        return None

    @cached_property
    def _conflicts(self) -> list[Conflict]:
        return find_conflicts(self._site.world)

    @cached_property
    def _derived(self) -> list["DerivedRelation"]:
        return derived_relations(self._site)

    @cached_property
    def _facts(self) -> dict[str, str]:
        return {urls.fact_key(fact): fact for relation in self._derived for fact in relation.facts}

    def _index(self) -> dict[str, Any]:
        site = self._site
        groups: dict[str, list[object]] = {name: [] for name in layout.PAGE_GROUPS.values()}
        notes = []
        for page in sorted(site.documents.values(), key=lambda page: (-page.claims, page.title)):
            if layout.is_note(page.path):
                notes.append(page)
            else:
                groups[layout.PAGE_GROUPS.get(page.type, layout.PAGE_GROUPS[None])].append(page)
        dreams = (commit for commit in site.commits.values() if operation_of(commit) == "dream")
        return {
            "groups": {name: members for name, members in groups.items() if members},
            "notes": sorted(notes, key=lambda note: note.path),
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
        page = _or_not_found(site.documents.get(site.paths.get(key, "")))
        document = _or_not_found(site.tree.parsed(page.path))
        cited = {citation.path for claim in document.claims() for citation in claim.citations}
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
        info = _or_not_found(site.sessions.get(site.paths.get(key, "")))
        session = _or_not_found(site.tree.session(info.path))
        return {
            "info": info,
            "session": session,
            "summary": site.tree.parsed(layout.summary_of(info.path)),
            "blocks": list(transcript.arrange(site, info.path, session)),
            "groups": browse.of_session(site, info.path),
        }

    def _timeline(self, key: str) -> dict[str, Any]:
        site = self._site
        path = _or_not_found(site.documents.get(site.paths.get(key, ""))).path
        return {
            "path": path,
            "periods": _periods(site, path),
            "dated": _dated_claims(site, path),
        }

    def _claim(self, claim_id: str) -> dict[str, Any]:
        stored = _or_not_found(self._site.claim(claim_id))
        tree = self._site.tree
        retracted = (
            entry for entry in tree.deletions if (entry.action, entry.claim) == ("retracted", claim_id)
        )
        values = {
            "stored": stored,
            "dependents": self._dependents.of(stored),
            "replaced": claims.replaced_by(tree, claim_id),
            "retracted_on": max((entry.date for entry in retracted), default=None),
        }
        try:
            return values | {"proof": claim_proof(self._site.world, stored), "error": None}
        except BrainError as error:
            return values | {"proof": None, "error": str(error)}

    def _change(self, key: str) -> dict[str, Any]:
        site = self._site
        commit_id, _, number = key.partition("-")
        commit = _or_not_found(site.commits.get(commit_id))
        deltas, touched = changes.deltas_of(site, commit)
        parts = _part_numbers(len(deltas))
        part = _or_not_found(next((candidate for candidate in parts if str(candidate) == number), None))
        shown = deltas[(part - 1) * changes.FILES_PER_VIEW : part * changes.FILES_PER_VIEW]
        latest = [browse.Row(info) for path, info in reversed(site.sessions.items()) if path in touched]
        return {
            "commit": commit,
            "files": list(map(partial(changes.file_change, site), shown)),
            "total": len(deltas),
            "touched": len(touched),
            "sessions": latest[: changes.SESSIONS_PER_VIEW] if part == 1 else [],
            "part": part,
            "part_numbers": parts,
        }


def _part_numbers(files: int) -> range:
    return range(1, max(files - 1, 0) // changes.FILES_PER_VIEW + 2)


@dataclass(frozen=True, slots=True)
class DerivedRelation:
    relation: str
    facts: list[str]
    total: int = 0
    error: str | None = None


def derived_relations(site: Site) -> list[DerivedRelation]:
    """Each relation for which rules derive facts, or the error if it cannot be evaluated."""
    world, relations = site.world, []
    try:
        heads = sorted({rule.head.signature for program in world.programs for rule in program.rules})
    except BrainError as error:
        return [DerivedRelation("The rules cannot run", [], error=str(error))]
    for head in heads:
        names = [f"V{index}" for index in range(head.arity)]
        try:
            answers = world.answer(Goal((Atom(head.name, tuple(map(Variable, names))),)))
        except BrainError as error:
            relations.append(DerivedRelation(str(head), [], error=str(error)))
            continue
        facts = (str(Fact(head.name, tuple(answer[name] for name in names))) for answer in answers)
        if answers:
            relations.append(
                DerivedRelation(str(head), list(islice(facts, _FACTS_PER_RELATION)), len(answers))
            )
    return relations


def _periods(site: Site, path: str) -> list[Period]:
    """When each fact about a page held. Empty if the rules fail, which the conflicts view reports."""
    with contextlib.suppress(BrainError):
        # With a parenthesis, the title would be parsed as an atom.
        return periods_of(site.world, site.documents[path].title.replace("(", " "))
    return []


def _dated_claims(site: Site, path: str) -> list[tuple[str, StoredClaim]]:
    """A page's claims by start date, else first citation date. Undated claims have "" and sort last."""
    rows = site.tree.rows("SELECT id FROM {db}.claims WHERE {seen} AND path = ? ORDER BY rowid", path)
    found = filter(None, (site.claim(claim_id) for (claim_id,) in rows))
    dated = [((stored.claim.since or site.date_of(stored))[:10], stored) for stored in found]
    return sorted(dated, key=lambda pair: (not pair[0], pair[0]))


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("brain.viewer"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    modules = {"urls": urls, "changes": changes, "formatting": formatting, "search": search, "layout": layout}
    templates.globals.update(
        modules,
        kind_of=graph.kind_of,
        actions_of=actions_of,
        version_of=inbox.version_of,
        wording_of=inbox.wording_of,
        writable_policy=WRITABLE_POLICY,
        operation_of=operation_of,
        policy=CONTENT_SECURITY_POLICY,
        counted=counted,
        clip=clip,
        Citation=Citation,
    )
    return templates


@cache
def static_files() -> dict[str, bytes]:
    folder = resources.files("brain.viewer") / "static"
    return {f"static/{file.name}": file.read_bytes() for file in folder.iterdir() if file.is_file()}


def render_error(title: str, message: str, root: str) -> bytes:
    """An error page. It does not read the memory."""
    return render_template("notice", root, title=title, message=message)


def render_template(template: str, root: str, **values: object) -> bytes:
    html = _templates().get_template(f"{template}.html").render(root=root, view=template, **values)
    return html.encode(errors="replace")


def render_data_script(name: str, value: object) -> bytes:
    """Wrap data in a script, since a page opened from a `file:` URL cannot fetch JSON."""
    data = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return f"window.{name} = {data};\n".encode(errors="replace")
