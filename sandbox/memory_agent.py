"""The memory agent, which searches the memory for another agent, and the check of an agent's citations."""

import re
from dataclasses import dataclass
from typing import Annotated

from brain.errors import BrainError, NotFoundError
from brain.formats import layout
from brain.ops.context.evidence import Evidence
from brain.ops.context.operation import context
from brain.ops.workspace import Workspace
from brain.results import Cited, Verdict
from brain.store.guess_filter import is_guess
from brain.text.words import clip, fold_space
from brain.wiki import claims
from brain.wiki.tree import Tree
from sandbox.agent.budget import Budget
from sandbox.agent.loop import Agent, subagent_errors
from sandbox.agent.model import Model, Tool
from sandbox.agent.tools import tool
from sandbox.agent.trace import Trace
from sandbox.exploring.paths import locate, turn_at
from sandbox.exploring.read_tools import read_tools
from sandbox.prompts import prompt

_BRACKETS = re.compile(r"(?<!\[)\[([^\[\]\n]{1,600})\](?!\])")
_CLAIM = re.compile(r"c:(\w+)")
_TURN = re.compile(r"(.+?)\s?#t(\d{1,9})")
_LINE = re.compile(r"(.+\.md):(\d{1,9})")
_CLAIM_COMMENT = re.compile(r"<!-- c:(\w+)")
_FOOTNOTE = re.compile(r"cite:\d+")
_VERDICT_PREFIX = re.compile(r"[\s*_#]*(unknown|false premise)[*_]*\s*:", re.IGNORECASE)
_MAX_REPAIRS = 2
_QUOTE_CHARACTERS = 200
_UNCITED = "It cites nothing. Cite your evidence, or begin with `Unknown:`."

_STEPS = 16


@dataclass(frozen=True, slots=True)
class CheckedReply:
    text: str
    verdict: Verdict
    citations: tuple[Cited, ...]
    faults: tuple[str, ...]

    @property
    def with_faults(self) -> str:
        return "\n".join((self.text, *(f"Not verified: {fault}" for fault in self.faults)))


def run_with_citation_check(agent: Agent, prompt: str, tree: Tree) -> CheckedReply:
    """Run the agent, sending bad citations back to be fixed. If any remain, the verdict is `unverified`."""
    reply = check_citations(tree, agent.run(prompt))
    for _ in range(_MAX_REPAIRS):
        if reply.faults:
            faults = "\n".join(f"- {fault}" for fault in reply.faults)
            reply = check_citations(
                tree, agent.run(f"Your reply was not accepted:\n{faults}\nGive all of it again.")
            )
    return reply


def check_citations(tree: Tree, text: str) -> CheckedReply:
    """Resolve every citation in `text`, and mark those that fail as `[unresolved: ...]`."""
    cited: dict[str, Cited] = {}
    faults: list[str] = []

    def check_brackets(brackets: re.Match[str]) -> str:
        before = len(faults)
        for mark in _split_marks(brackets[1]):
            try:
                cited[mark] = _resolve(tree, mark)
            except BrainError as error:
                faults.append(f"[{mark}]: {error}")
        return brackets[0] if len(faults) == before else f"[unresolved: {brackets[1]}]"

    marked, verdict = _BRACKETS.sub(check_brackets, text.strip()), _claimed_verdict(text)
    if not (cited or faults or verdict == "unknown"):
        faults.append(_UNCITED)
    return CheckedReply(marked, "unverified" if faults else verdict, tuple(cited.values()), tuple(faults))


def _claimed_verdict(text: str) -> Verdict:
    prefix = _VERDICT_PREFIX.match(text)
    if prefix is None:
        return "answered"
    return "unknown" if prefix[1].lower() == "unknown" else "false premise"


def _split_marks(bracketed: str) -> list[str]:
    """The citations in one pair of brackets, which may hold several, or other text."""

    def is_mark(text: str) -> bool:
        return any(form.fullmatch(text) for form in (_CLAIM, _TURN, _LINE, _FOOTNOTE))

    parts = [part.strip() for part in re.split(r"[,;]", bracketed)]
    if not all(map(is_mark, parts)) and is_mark(bracketed.strip()):
        return [bracketed.strip()]
    return list(filter(is_mark, parts))


def _resolve(tree: Tree, mark: str) -> Cited:
    if match := _CLAIM.fullmatch(mark):
        return _resolve_claim(tree, mark, match[1])
    if match := _TURN.fullmatch(mark):
        return _resolve_turn(tree, mark, locate(tree, match[1]), int(match[2]))
    if match := _LINE.fullmatch(mark):
        path, number = locate(tree, match[1]), int(match[2])
        lines = (tree.read(path) or b"").decode(errors="replace").split("\n")
        if not (0 < number <= len(lines) and lines[number - 1].strip()):
            raise NotFoundError(f"{path} has nothing on line {number}.")
        # A line is evidence only while the turn or claim on it is.
        if layout.is_transcript(path) and (turn := turn_at(tree, path, number)):
            return _resolve_turn(tree, mark, path, turn)
        if (comment := _CLAIM_COMMENT.search(lines[number - 1])) and claims.get(tree, comment[1]):
            _resolve_claim(tree, mark, comment[1])
        return Cited(mark=mark, path=path, quote=_short_quote(lines[number - 1]))
    raise NotFoundError("That number means something only inside its page. Cite the claim's id.")


def _resolve_claim(tree: Tree, mark: str, claim_id: str) -> Cited:
    stored = claims.get(tree, claim_id)
    if stored is None:
        raise NotFoundError("There is no such claim.")
    if stored.claim.closed in ("retracted", "unsupported"):
        raise NotFoundError(f"That claim is {stored.claim.closed}, so it is not evidence.")
    if is_guess(tree, stored.id):
        raise NotFoundError("That claim was guessed, so it is not evidence.")
    citation = next(iter(stored.claim.citations), None)
    session = tree.session(citation.path) if citation else None
    return Cited(
        mark=mark,
        path=next(filter(layout.is_page, stored.files), stored.files[0]),
        session=session.id if session else None,
        turn=citation.turn if citation else None,
        claim=stored.id,
        quote=_short_quote(citation.quote if citation else stored.claim.text),
    )


def _resolve_turn(tree: Tree, mark: str, path: str, number: int) -> Cited:
    session = tree.session(path)
    turn = session.turn(number) if session else None
    if session is None or turn is None:
        raise NotFoundError(f"There is no turn {number} in {path}.")
    if not turn.live:
        raise NotFoundError("That turn was withdrawn, so it is not evidence.")
    evidence = Evidence(tree).at(path, number)
    if evidence is None or any(entry.covers(session.id, number, None) for entry in tree.deletions):
        raise NotFoundError("That turn was retracted, so it is not evidence.")
    return Cited(mark=mark, path=path, session=session.id, turn=number, quote=_short_quote(evidence.text))


def _short_quote(text: str) -> str:
    return clip(fold_space(text), _QUOTE_CHARACTERS)


def run_memory_agent(
    tree: Tree, need: str, evidence: str, model: Model, budget: Budget, trace: Trace
) -> CheckedReply:
    """Run the memory agent. It starts from `evidence`, the text that `context` gave."""
    system = f"{prompt('recall')}\n\n{prompt('citing')}"
    agent = Agent(model, system, read_tools(tree), budget.child(steps=_STEPS), trace, "recall")
    return run_with_citation_check(agent, f"{evidence}\n\nWhat is needed: {need}", tree)


def recall_tool(workspace: Workspace, tree: Tree, model: Model, budget: Budget, trace: Trace) -> Tool:
    """A tool with which another agent calls the memory agent, which spends from that agent's `budget`."""

    def recall(need: Annotated[str, "What you need to know."]) -> str:
        """Have another agent search the whole memory, and report with citations. Slower than `search`."""
        evidence = context(workspace, need).text
        with subagent_errors("The memory agent"):
            return run_memory_agent(tree, need, evidence, model, budget, trace).with_faults

    return tool(recall)
