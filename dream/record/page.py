"""Writes the work sections of a project's page from the records of its latest sessions.

A line's id is derived from its subject, so the line is stable while the record supports it, and stays away
once a person deletes it. A line says only what every session that it cites shows, so it holds if one is
forgotten. An outdated line is still true of its sessions, and moves to the summary of one of them.
"""

import contextlib
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

from brain.errors import FormatError
from brain.formats import layout, markup
from brain.formats.blocks import Block
from brain.formats.claim import Citation, Claim
from brain.formats.document import Document
from brain.formats.layout import project_short_name
from brain.formats.work import Entry, is_inside, project_steps
from brain.text.words import fold_space
from brain.wiki import claims, pages, work
from brain.wiki.sessions import by_path as session_at
from brain.wiki.tree import Tree
from dream.record import commands
from dream.record.commands import Failure, Records, Run
from dream.record.lines import (
    BRANCHES,
    branch_link,
    checked_claim,
    hand_written_text,
    quoted,
    recorded_line,
    sort_of,
)

_SECTIONS = {"command": "Commands", "place": "Where the work happens", "error": "Recurring errors"}
_MAX_LINES = {"command": 8, "place": 4, "error": 4}
_EARLIER = "Once on the project's page"
_SESSIONS_READ = 60
_SESSIONS_CITED = 3
_OFTEN = 3
"""The number of sessions from which a line says "often"."""
_MAX_BRANCHES = 8
_MIN_PLACE_SHARE = 0.25


def project_page(tree: Tree, project: str) -> Document | None:
    """The project's page, or a new one. Adopts a matching page that an agent wrote without a `project`."""
    if path := pages.of_project(tree, project):
        return tree.document(path)
    name = project_short_name(project)
    unbound = (
        info for info in pages.in_folder(tree, "knowledge") if info.type == "project" and not info.project
    )
    for page in filter(None, (tree.document(info.path) for info in unbound)):
        names = {layout.name_key(alias.rpartition("/")[2]) for alias in (page.title, *page.aliases)}
        cited = (session_at(tree, citation.path) for claim in page.claims() for citation in claim.citations)
        if (
            layout.name_key(name) in names
            and {info.project for info in cited if info} == {project}
            and not page.problems
        ):
            page.set_field("project", project)
            tree.save(page)
            return page
    return pages.new_page(tree, name, "project", project)


def update_project_page(tree: Tree, project: str) -> None:
    """Rewrite the work sections. The page is created once there is something to put in them."""
    page = project_page(tree, project)
    if page is None or page.problems:
        return
    records = {path: work.entries(tree, path) for path in work.latest(tree, project, _SESSIONS_READ)}
    roots = {path: session.root if (session := tree.lazy_session(path)) else project for path in records}
    runs, writer = commands.runs_in(records, roots), _PageLines(tree, page, project, roots)
    offered = {
        "command": map(writer.command, commands.usual_commands(records, runs)),
        "place": map(writer.place, _places(records)),
        "error": map(writer.error, commands.recurring_errors(records, runs)),
    }
    wanted = {sort: list(islice(filter(None, lines), _MAX_LINES[sort])) for sort, lines in offered.items()}
    before = page.to_bytes()
    # Leave a page alone if its layout cannot be edited safely.
    with contextlib.suppress(FormatError), page.editing():
        _rewrite(tree, page, wanted, list(_branch_links(records)))
    if page.to_bytes() != before:
        tree.save(page)


def _rewrite(tree: Tree, page: Document, wanted: dict[str, list[Claim]], links: Sequence[str]) -> None:
    hand_written = cache(lambda: hand_written_text(tree, page.path))
    ids = {claim.id for lines in wanted.values() for claim in lines}
    own = [
        claim
        for claim in page.claims()
        if sort_of(claim) in _SECTIONS and not (claim.by_hand or claim.pinned)
    ]
    # The gate refuses to let a page lose half its claims at once, so the next Dream removes the rest.
    old = tree.base.parsed(page.path)
    staying = len(ids | {claim.id for claim in page.claims()})
    room = staying - (min(len(old.claims()) if old else 0, tree.policy.page_claims) + 1) // 2
    leaving = [claim for claim in own if claim.id not in ids][: max(room, 0)]
    for sort, section in _SECTIONS.items():
        existing = [
            block.claim.id
            for under, block in page.blocks_with_sections()
            if under == section and block.claim in own and block.claim
        ]
        # Leave alone a line that a person has moved or reworded.
        placed = [
            claim for claim in wanted[sort] if claim.id in existing or page.claim(claim.id or "") is None
        ]
        if [claim.id for claim in placed] != [claim_id for claim_id in existing if claim_id in ids]:
            for claim in placed:
                page.remove(claim.id or "")
                page.add(claim, section)
    listed = [
        block for under, block in page.blocks_with_sections() if under == BRANCHES and _is_branch_link(block)
    ]
    if [block.prose for block in listed] != links:
        for block in (block for block in listed if block.raw.strip() not in hand_written()):
            page.remove_at(page.position_of(block))
        for link in (link for link in links if f"- {link}" not in hand_written()):
            page.add_link(link, BRANCHES)
    for claim in leaving:
        if _move_to_summary(tree, claim):
            page.remove(claim.id or "")
    for heading in page.empty_sections():
        if heading.prose in (*_SECTIONS.values(), BRANCHES) and heading.raw.strip() not in hand_written():
            page.remove_at(page.position_of(heading))


def _move_to_summary(tree: Tree, claim: Claim) -> bool:
    """Move an outdated line to a summary. Returns whether it can now be removed from the page."""
    if claims.get(tree.base, claim.id or "") is None:
        return True
    for path in (layout.summary_of(citation.path) for citation in claim.citations):
        summary = tree.document(path)
        if summary and not summary.problems and not claims.is_deleted_from(tree, claim.id or "", path):
            if summary.claim(claim.id or "") is None:
                summary.add(claim, _EARLIER)
                tree.save(summary)
            return True
    return False


def _is_branch_link(block: Block) -> bool:
    links = markup.links(block.prose) if block.kind == "links" else []
    return len(links) == 1 and layout.is_transcript(f"{links[0].target}.md")


def _branch_links(records: Records) -> Iterator[str]:
    used = [(entry, path) for path, entries in records.items() for entry in entries if entry.kind == "branch"]
    last: dict[str, tuple[Entry, str]] = {}
    for entry, path in sorted(used, key=lambda pair: pair[0].time or "", reverse=True):
        last.setdefault(entry.value, (entry, path))
    for entry, path in islice(last.values(), _MAX_BRANCHES):
        label = f"{entry.value}, last session {entry.time[:10] if entry.time else 'undated'}"
        if link := branch_link(path, entry, label):
            yield link


def _places(records: Records) -> Iterator[tuple[str, dict[str, Entry]]]:
    """The folders in which the most sessions changed files, each with one changed file per session."""
    folders: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
    for path, entries in records.items():
        for entry in entries:
            if (
                entry.kind == "changed"
                and is_inside(entry.value)
                and (folder := posixpath.dirname(entry.value))
            ):
                folders[folder].setdefault(path, entry)
    weight = commands.recency_weights(records)
    scores = {folder: sum(map(weight.__getitem__, changes)) for folder, changes in folders.items()}
    for folder in sorted(scores, key=lambda folder: -scores[folder]):
        often = scores[folder] >= _MIN_PLACE_SHARE * max(scores.values())
        if often and len(folders[folder]) >= commands.min_sessions(records):
            yield folder, folders[folder]


class _PageLines:
    def __init__(self, tree: Tree, page: Document, project: str, roots: Mapping[str, str | None]) -> None:
        self._tree, self._page, self._project, self._roots = tree, page, project, roots
        self._name = markup.escape_inline(project_short_name(project))

    def command(self, runs: Sequence[Run]) -> Claim | None:
        command, folder = runs[0].command, runs[0].folder
        sessions = {run.transcript for run in runs}
        alone = self._single_command_runs(runs)
        purposes = Counter(note for note, _ in {(run.entry.note, run.transcript): 0 for run in alone} if note)
        purpose = next(
            (note for note, count in purposes.most_common(1) if count >= min(len(sessions), 2)), ""
        )
        shown = [run for run in alone if run.entry.note == purpose] if purpose else runs
        cited = list({run.transcript: run for run in shown}.values())[:_SESSIONS_CITED]
        where = "" if folder == "." else f" in {markup.code(folder)}"
        example = min((run.full_command for run in cited), key=len)
        formatted = markup.code(f"{command} …" if example else command) + where
        formatted += f", such as {markup.code(example)}" if example else ""
        label = "often run" if len(sessions) >= _OFTEN else "run"
        texts = [f"Command {label} in the {self._name} project: {formatted}"]
        texts = [f"{texts[0]} ({quoted(purpose)})", *texts] if purpose else texts
        quotes = [Citation(run.transcript, run.entry.turn, command) for run in cited]
        return self._line("command", f"{command}\n{folder}", texts, quotes, sessions)

    def _single_command_runs(self, runs: Sequence[Run]) -> list[Run]:
        """The runs of a single command. A purpose given for several commands belongs to none of them."""
        return [run for run in runs if len(project_steps(run.entry.value, self._roots[run.transcript])) == 1]

    def place(self, place: tuple[str, dict[str, Entry]]) -> Claim | None:
        folder, changes = place
        quotes = [Citation(path, entry.turn, entry.value) for path, entry in changes.items()][
            :_SESSIONS_CITED
        ]
        label = "often changed" if len(changes) >= _OFTEN else "changed"
        text = f"In the {self._name} project, files in {markup.code(f'{folder}/')} were {label}"
        return self._line("place", folder, [text], quotes, changes)

    def error(self, failures: Sequence[Failure]) -> Claim | None:
        error = failures[0].error.value
        command = Counter(failure.run.command for failure in failures).most_common(1)[0][0]
        failures = [failure for failure in failures if failure.run.command == command]
        tried = Counter(text for failure in failures for text in {run.command: 0 for run in failure.remedies})
        remedy = next((text for text, count in tried.most_common(1) if count > 1), None)
        fixed = [failure for failure in failures if any(run.command == remedy for run in failure.remedies)]
        if len(fixed or failures) < 2:
            return None
        quotes = []
        for failure in (fixed or failures)[: 2 if fixed else _SESSIONS_CITED]:
            path = failure.run.transcript
            quotes += [
                Citation(path, failure.run.entry.turn, command),
                Citation(path, failure.error.turn, error.removesuffix("…")),
            ]
            remedies = [run for run in failure.remedies if run.command == remedy]
            after = (remedies[-1], failure.passed) if remedies else ()
            quotes += [Citation(path, run.entry.turn, run.command) for run in after if run]
        text = (
            f"In the {self._name} project, {markup.code(command)} failed more than once with {quoted(error)}"
        )
        text += f", and passed after {markup.code(remedy)} was run" if remedy else ""
        sessions = [failure.run.transcript for failure in failures]
        return self._line("error", f"{error}\n{remedy}", [text], quotes, sessions)

    def _line(
        self,
        sort: str,
        subject: str,
        texts: Sequence[str],
        quotes: Sequence[Citation],
        sessions: Iterable[str],
    ) -> Claim | None:
        """The existing line for this subject, or else the first wording that passes the gate."""
        tree, path = self._tree, self._page.path

        def id_for(transcript: str) -> str:
            return Claim("\n".join((self._project, sort, subject, transcript))).fresh_id()

        # Tie a single-session line's id to that session, so deleting it does not block the subject forever.
        alone = {quote.path for quote in quotes} == {quotes[0].path}
        claim_id = id_for(quotes[0].path if alone else "")
        related = (claim_id, *map(id_for, sessions))
        if any(claims.is_deleted_from(tree, other_id, path) for other_id in related):
            return None
        if any((own := self._page.claim(other_id)) and own.by_hand for other_id in related[1:]):
            return None
        if stored := claims.get(tree, claim_id):
            return None if stored.claim.closed else stored.claim
        cited = [replace(quote, quote=fold_space(quote.quote)) for quote in quotes]
        forms = (replace(recorded_line(sort, text, cited, self._project), id=claim_id) for text in texts)
        return next(filter(None, (checked_claim(tree, form, path) for form in forms)), None)
