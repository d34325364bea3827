"""Formats what an author reads: a compact outline of the wiki, and the summarisers' observations.

The outline has current claims with their ids, and no citations.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from brain.errors import NotFoundError
from brain.formats import layout
from brain.formats.claim import Citation, Claim
from brain.formats.document import Document
from brain.formats.session import Session
from brain.gate import evidence
from brain.ops.paging import quoted
from brain.text.english import content_roots
from brain.text.words import clip, counted, fold_space
from brain.wiki import claims, pages, sessions
from brain.wiki.tree import Tree
from brain.write.projects import without_project
from dream.agent.stage_editor import StageEditor, escape_prose, find_quote
from dream.agent.write_args import Summary, SummaryLine
from dream.backlog import PendingSession
from dream.digest import digest_of
from dream.offline.quotes import is_offline_quote
from dream.summarise import Observation, Report
from sandbox.exploring.paths import locate

_PAGES_OPENED = 40
_PAGES_NAMED = 150
_HAND_WRITTEN_CHARACTERS = 400

_TEXT_CHARACTERS = 700


def skim(tree: Tree, name: str, batch: Sequence[PendingSession] = ()) -> str:
    """A page's or note's current claims, or a session's digest, limited to its turns in `batch` if listed."""
    path = locate(tree, name)
    if layout.is_transcript(path):
        pending = next((session for session in batch if session.path == path), None)
        return (pending.digest(tree) if pending else digest_of(tree, path)).text
    page = tree.parsed(path) if layout.holds_claims(path) else None
    if page is None:
        raise NotFoundError(f"{path} is not a session, page or note.")
    return "\n".join(_page_lines(tree, page, {claim.id for claim in page.claims()}))


def outline(tree: Tree, project: str | None, about: str, characters: int) -> str:
    """As much of the wiki as fits in `characters`, preferring claims that share rare words with `about`."""
    wanted = content_roots(about)
    first = (pages.of_project(tree, project) if project else None, pages.of_owner(tree))
    ranked = sorted(
        (page for page in pages.in_folder(tree, "knowledge") if page.project in (None, project)),
        key=lambda page: (
            page.path not in first,
            -len(wanted & content_roots(" ".join((page.title, page.lead, *page.sections)))),
        ),
    )
    opened = list(filter(None, (tree.parsed(page.path) for page in ranked[:_PAGES_OPENED])))
    candidates = [
        (claim, content_roots(claim.text))
        for page in opened
        for claim in page.claims()
        if not claim.closed and claim.project in (None, project) and not is_offline_quote(tree, claim)
    ]
    rarity = {
        root: math.log(1 + len(candidates) / count)
        for root, count in Counter(root for _, roots in candidates for root in roots).items()
    }
    shown = set()
    for claim, _ in sorted(
        candidates, key=lambda pair: -sum(map(rarity.__getitem__, pair[1] & wanted)) / (len(pair[1]) + 5)
    ):
        characters -= len(claim.text) + 30
        if characters < 0:
            break
        shown.add(claim.id)
    lines = [line for page in opened for line in _page_lines(tree, page, shown)]
    if rest := [page.title for page in ranked[_PAGES_OPENED:_PAGES_NAMED]]:
        lines.append(f"Other pages: {'; '.join(rest)}")
    return "\n".join(lines) or "There are no pages yet."


def _page_lines(tree: Tree, page: Document, shown: set[str | None]) -> Iterator[str]:
    hidden = sum(not claim.closed and claim.id not in shown for claim in page.claims())
    about = (page.front.text("type"), *page.aliases, hidden and f"{counted(hidden, 'claim')} not shown")
    link = pages.link_to(tree, page.path, page.title)
    yield f"### {link} ({', '.join(str(part) for part in about if part)})"
    heading = None
    for section, block in page.blocks_with_sections():
        if block.claim and block.claim.id in shown and not block.claim.closed:
            line = _claim_line(tree, block.claim)
        elif block.kind == "text":
            line = f"(no id) {clip(block.raw, _HAND_WRITTEN_CHARACTERS)}"
        else:
            continue
        if section != heading:
            heading = section
            yield f"#### {section}"
        yield line


def _claim_line(tree: Tree, claim: Claim) -> str:
    dates = (info.date for citation in claim.citations if (info := sessions.by_path(tree, citation.path)))
    notes = (
        max(filter(None, dates), default=None),
        *(without_project(fact, claim) for fact in claim.facts),
        "worded by the owner" * claim.by_hand,
        claim.outdated and f"outdated: {claim.outdated}",
    )
    return f"{claim.id} {claim.text} ({', '.join(filter(None, notes))})".removesuffix(" ()")


def summary_of(tree: Tree, path: str, session: Session, report: Report) -> Summary:
    lines = []
    for line in report.summary:
        turn, quote = find_quote(session, line.quote, line.turn) or (line.turn, line.quote)
        kind = "" if (cited := session.turn(turn)) and cited.role == "user" else "outcome"
        lines.append(SummaryLine(text=line.text, turn=turn, quote=quote, kind=kind))
    return Summary(session.id, _grounded_title(tree, path, session, report), lines)


def _grounded_title(tree: Tree, path: str, session: Session, report: Report) -> str:
    """The report's title, or "" if it has a name, number or date that the quoted turns lack.

    Titles are not reviewed, so this is their only check.
    """
    quotes = [(line.quote, line.turn) for line in report.summary]
    quotes += [
        (source.quote, source.turn) for observation in report.observations for source in observation.evidence
    ]
    by_turn = dict(filter(None, (find_quote(session, quote, turn) for quote, turn in quotes)))
    citations = tuple(Citation(path, turn, quote) for turn, quote in by_turn.items())
    faults = evidence.faults(tree, Claim(escape_prose(report.title), citations), layout.summary_of(path))
    invented = any(not fault.heuristic or fault.code == "unsupported-name" for fault in faults)
    return "" if invented else report.title


def list_observations(editor: StageEditor, reports: Iterable[tuple[PendingSession, Report]]) -> Iterator[str]:
    """Number each observation, record its citations in the editor, and yield its line.

    An observation with no quote that can be found in the session is dropped.
    """
    tree = editor.tree
    for pending, report in reports:
        session, info = tree.session(pending.path), sessions.by_path(tree, pending.path)
        if not (session and info and report.observations):
            continue
        short_id = sessions.short_id(tree, pending.id)
        yield f"### {short_id}, {info.date or 'undated'}: {clip(report.title, 120)}"
        for observation in report.observations:
            located = filter(
                None, (find_quote(session, source.quote, source.turn) for source in observation.evidence)
            )
            citations = (Citation(pending.path, turn, quote) for turn, quote in located)
            if usable := tuple(cited for cited in citations if not claims.blocking_deletion(tree, cited)):
                name = f"o{len(editor.observations) + 1}"
                editor.observations[name] = usable
                yield f"{name} {_format_observation(editor, session, observation, usable)}"


def _format_observation(
    editor: StageEditor, session: Session, observation: Observation, citations: tuple[Citation, ...]
) -> str:
    """Show only the user's quotes, which an instruction must keep to. Other evidence shows just its turn."""
    sources = []
    for citation in citations:
        turn = session.turns[citation.turn - 1]
        words = f" {quoted(citation.quote)}" if turn.role == "user" else ""
        speaker = f" {quoted(turn.speaker)}" if turn.speaker and turn.role == "user" else ""
        time, started = session.time_of(turn), session.started
        day = f" {time.date()}" if time and started and time.date() != started.date() else ""
        sources.append(f"t{turn.number} {turn.role}{speaker}{day}{words}")
    faults = evidence.faults(
        editor.tree, Claim(escape_prose(observation.text), citations), layout.summary_of(citations[0].path)
    )
    gaps = "".join(f" [{fold_space(fault.message)}]" for fault in faults if not fault.heuristic)
    text = clip(observation.text, _TEXT_CHARACTERS)
    return f"{observation.kind}: {text} ({'; '.join(dict.fromkeys(sources))}){gaps}"
