"""Resolves the summarisers' quotes to turns, and formats their observations for the author."""

from collections.abc import Iterable, Iterator

from brain.formats import layout
from brain.formats.claim import Citation, Claim
from brain.formats.session import Session
from brain.gate import evidence
from brain.ops.paging import quoted
from brain.text.words import clip, fold_space
from brain.wiki import claims, sessions
from brain.wiki.tree import Tree
from dream.agent.stage_editor import StageEditor, escape_prose, find_quote
from dream.agent.write_args import Summary, SummaryLine
from dream.backlog import PendingSession
from dream.summarise import Observation, Report

_TEXT_CHARACTERS = 700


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
    for waiting, report in reports:
        session, info = tree.session(waiting.path), sessions.by_path(tree, waiting.path)
        if not (session and info and report.observations):
            continue
        short_id = sessions.short_id(tree, waiting.id)
        yield f"### {short_id}, {info.date or 'undated'}: {clip(report.title, 120)}"
        for observation in report.observations:
            located = filter(
                None, (find_quote(session, source.quote, source.turn) for source in observation.evidence)
            )
            citations = (Citation(waiting.path, turn, quote) for turn, quote in located)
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
