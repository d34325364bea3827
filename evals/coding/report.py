"""Compute and print the measures that need no judge. A report names labels by id and never quotes them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from brain import Memory
from brain.hooks.push import for_prompt
from brain.hooks.session_start import start_context
from brain.ops.workspace import Workspace
from brain.progress import Progress, track
from brain.search.model_choice import has_runtime, model_name
from brain.store.ledger import Unrecorded
from brain.text.own_output import claim_ids
from evals.cases import TurnAddress
from evals.coding.judge import JudgeScores
from evals.coding.labels import Contents, Label, Labels, cited_by, normalize_quote
from evals.tables import align_columns

_SEARCH_LIMIT, _TOP = 100, 10
_CONTEXT_TOKENS = 2700


@dataclass(frozen=True, slots=True)
class Unresolved:
    label: str
    session: str
    missing: str
    """`session` or `quote`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    keep: int
    kept: int
    missed: list[str]
    reversals: int
    clean: int
    """Judged by citations, which is a proxy. A reversal with unresolved evidence is not clean."""
    stale: dict[str, list[str]]
    """For each reversal, the claims that cite its old turn and not its new one."""
    questions: int
    """How many questions have evidence. The means are over these."""
    unanswerable: int
    search: str
    recall_at_10: float | None
    in_context: float | None
    pushed: float | None
    instructions: int
    """How many `keep` items are instructions."""
    instructions_at_start: int
    unresolved: list[Unresolved]
    judged: JudgeScores | None


def prepare_search(memory: Memory) -> str:
    """Fill the caches as a Dream would, and return the mode that default search then uses."""
    if model_name() is None or not has_runtime():
        return "lexical"
    with Workspace(memory.path) as workspace:
        workspace.searcher.embed()
    return "hybrid"


def measure(
    memory: Memory,
    labels: Labels,
    contents: Contents,
    mode: str,
    judged: JudgeScores | None,
    progress: Progress,
) -> Report:
    missed = [
        label.id
        for label in labels.keep
        if not any(contents.cites(claim, *label.evidence) for claim in contents.on_pages)
    ]
    stale = {label.id: ids for label in labels.reversals if (ids := _stale_claims(contents, label))}
    unresolved = [
        Unresolved(label.id, item.session, "quote" if item.session in contents.sessions else "session")
        for label in labels
        for item in label.evidence
        if not contents.turns[item]
    ]
    not_clean = {*stale, *(item.label for item in unresolved)}

    def share(question: Label, turns: set[TurnAddress]) -> float:
        return fmean(bool(contents.turns[item] & turns) for item in question.evidence)

    questions = [question for question in labels.questions if question.evidence]
    recall, in_context, pushed, cited = [], [], [], []
    for question in track(questions, "Asking", progress):
        hits = memory.search(question.text, limit=_SEARCH_LIMIT, area="sessions", mode=mode)[:_TOP]
        recall.append(share(question, {(hit.session or "", hit.turn or 0) for hit in hits}))
        context = normalize_quote(memory.context(question.text, budget=_CONTEXT_TOKENS, mode=mode).text)
        in_context.append(fmean(normalize_quote(item.quote) in context for item in question.evidence))
        pushed.append(share(question, _pushed_turns(memory, contents, question)))
        cited.append(share(question, cited_by(contents.claims)))
    instructions = [label for label in labels.keep if label.is_instruction]
    return Report(
        keep=len(labels.keep),
        kept=len(labels.keep) - len(missed),
        missed=missed,
        reversals=len(labels.reversals),
        clean=sum(label.id not in not_clean for label in labels.reversals),
        stale=stale,
        questions=len(questions),
        unanswerable=len(labels.questions) - len(questions),
        search=mode,
        recall_at_10=fmean(recall) if questions else None,
        in_context=fmean(in_context) if questions else None,
        pushed=sum(pushed) / sum(cited) if any(cited) else None,
        instructions=len(instructions),
        instructions_at_start=sum(_is_at_start(memory, contents, label) for label in instructions),
        unresolved=unresolved,
        judged=judged,
    )


def _is_at_start(memory: Memory, contents: Contents, label: Label) -> bool:
    """Whether a claim of a page or note in the start text cites the label's evidence."""
    printed = set(claim_ids(start_context(memory.path, _project_of(contents, label))))
    return any(
        claim.id in printed and contents.cites(claim, *label.evidence) for claim in contents.on_pages_or_notes
    )


def _project_of(contents: Contents, label: Label) -> str:
    """The project with the most evidence."""
    sessions = (contents.sessions.get(item.session) for item in label.evidence)
    projects = Counter(session.project for session in sessions if session and session.project)
    return max(projects, key=projects.__getitem__, default="")


def _stale_claims(contents: Contents, reversal: Label) -> list[str]:
    old, new = reversal.evidence
    return [
        claim.id
        for claim in contents.on_pages_or_notes
        if contents.cites(claim, old) and not contents.cites(claim, new)
    ]


def _pushed_turns(memory: Memory, contents: Contents, question: Label) -> set[TurnAddress]:
    """Turns cited by the claims that the hooks print, in the project with the most evidence."""
    folder = _project_of(contents, question)
    printed = set(claim_ids(start_context(memory.path, folder)))
    printed.update(claim_ids(for_prompt(memory.path, folder, question.text, Unrecorded(printed))))
    return cited_by(claim for claim in contents.claims if claim.id in printed)


def lines(report: Report) -> Iterator[str]:
    def mean(value: float | None) -> str:
        return "n/a" if value is None else f"{value:.2f}"

    search_note = f"{report.search} search; questions with evidence: {report.questions}"
    rows = [
        ("Kept", f"{report.kept} of {report.keep}", _id_list("missed", report.missed)),
        ("Reversals clean", f"{report.clean} of {report.reversals}", _id_list("stale", list(report.stale))),
        ("Recall@10", mean(report.recall_at_10), search_note),
        ("In context", mean(report.in_context), f"{_CONTEXT_TOKENS:,} tokens"),
        ("Pushed", mean(report.pushed), "by the start and prompt hooks"),
    ]
    if report.instructions:
        rows.append(
            ("Instructions at the start", f"{report.instructions_at_start} of {report.instructions}", "")
        )
    if judged := report.judged:
        sampled = f"of {judged.sampled}"
        rows += [
            ("Judged: kept and confirmed", f"{judged.confirmed} of {report.keep}", ""),
            (
                "Judged: said with other citations",
                f"{len(judged.said_otherwise)} of {report.keep}",
                _id_list("not said at all", judged.not_said),
            ),
            (
                "Judged: reversals clean",
                f"{judged.clean} of {report.reversals}",
                _id_list("stale", list(judged.stale)),
            ),
            ("Judged: claims true", f"{judged.sampled - len(judged.untrue)} {sampled}", ""),
            ("Judged: claims useful alone", f"{judged.sampled - len(judged.not_useful)} {sampled}", ""),
            ("Judged: claims true and useful", f"{judged.true_and_useful} {sampled}", f"seed {judged.seed}"),
        ]
    yield from align_columns(rows)
    yield ""
    yield "Kept and Reversals clean are proxies: they count what claims cite, not what they say."
    if report.unresolved:
        yield "This evidence is not in the memory. It counts as not found, and its reversal as not clean:"
    for item in report.unresolved:
        reason = "there is no session" if item.missing == "session" else "a quote is not in session"
        yield f"  {item.label}: {reason} {item.session}"


def _id_list(heading: str, ids: Sequence[str]) -> str:
    return f"{heading}: {', '.join(ids)}" if ids else ""
