"""What the summarisers observed, with each quote found in its turn, as the author is shown it."""

from collections.abc import Iterable, Iterator

from brain.formats import layout
from brain.formats.claim import Citation, Claim
from brain.formats.session import Session
from brain.gate import evidence
from brain.ops.paging import quoted
from brain.text.words import clip, fold_space
from brain.wiki import claims, sessions
from brain.wiki.tree import Tree
from dream.agent.quotes import find_quote
from dream.agent.shapes import Summary, SummaryLine
from dream.agent.workbench import Workbench, prose
from dream.orient import Waiting
from dream.summarise import Observation, Report

_TEXT_CHARACTERS = 700


def summary_of(tree: Tree, path: str, session: Session, report: Report) -> Summary:
    lines = []
    for line in report.summary:
        turn, quote = find_quote(session, line.quote, line.turn) or (line.turn, line.quote)
        kind = "" if (said := session.turn(turn)) and said.role == "user" else "outcome"
        lines.append(SummaryLine(text=line.text, turn=turn, quote=quote, kind=kind))
    return Summary(session.id, _grounded_title(tree, path, session, report), lines)


def _grounded_title(tree: Tree, path: str, session: Session, report: Report) -> str:
    """Empty if it has a name, number or date that the report's quoted turns lack. No reviewer sees it."""
    quotes = [(line.quote, line.turn) for line in report.summary]
    quotes += [(each.quote, each.turn) for seen in report.observations for each in seen.evidence]
    found = dict(filter(None, (find_quote(session, quote, turn) for quote, turn in quotes)))
    citations = tuple(Citation(path, turn, quote) for turn, quote in found.items())
    faults = evidence.faults(tree, Claim(prose(report.title), citations), layout.summary_of(path))
    invented = any(not fault.heuristic or fault.code == "unsupported-name" for fault in faults)
    return "" if invented else report.title


def list_observations(bench: Workbench, reports: Iterable[tuple[Waiting, Report]]) -> Iterator[str]:
    """Numbers each observation, and notes its citations on the bench. One with no true quote is dropped."""
    tree = bench.tree
    for waiting, report in reports:
        session, info = tree.session(waiting.path), sessions.by_path(tree, waiting.path)
        if not (session and info and report.observations):
            continue
        short_id = sessions.short_id(tree, waiting.id)
        yield f"### {short_id}, {info.date or 'undated'}: {clip(report.title, 120)}"
        for observation in report.observations:
            found = filter(
                None, (find_quote(session, each.quote, each.turn) for each in observation.evidence)
            )
            citations = (Citation(waiting.path, turn, quote) for turn, quote in found)
            if usable := tuple(each for each in citations if not claims.blocking_deletion(tree, each)):
                name = f"o{len(bench.observations) + 1}"
                bench.observations[name] = usable
                yield f"{name} {_described(bench, session, observation, usable)}"


def _described(bench: Workbench, session: Session, seen: Observation, citations: tuple[Citation, ...]) -> str:
    """A person's quotes are shown, since an instruction must keep to them. Others show only their turn."""
    sources = []
    for citation in citations:
        turn = session.turns[citation.turn - 1]
        words = f" {quoted(citation.quote)}" if turn.role == "user" else ""
        speaker = f" {quoted(turn.speaker)}" if turn.speaker and turn.role == "user" else ""
        time, started = session.time_of(turn), session.started
        day = f" {time.date()}" if time and started and time.date() != started.date() else ""
        sources.append(f"t{turn.number} {turn.role}{speaker}{day}{words}")
    faults = evidence.faults(
        bench.tree, Claim(prose(seen.text), citations), layout.summary_of(citations[0].path)
    )
    gaps = "".join(f" [{fold_space(fault.message)}]" for fault in faults if not fault.heuristic)
    return f"{seen.kind}: {clip(seen.text, _TEXT_CHARACTERS)} ({'; '.join(dict.fromkeys(sources))}){gaps}"
