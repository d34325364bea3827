"""What an agent is told of a Dream that also covers a private project that the agent is not given."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from brain.errors import BrainError, Finding
from brain.formats import layout
from brain.formats.scope import Audience
from brain.ops import access
from brain.results import DreamResult
from brain.store.git import Git
from brain.text.words import counted
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree
from brain.write.writer import read_policy
from dream.engines import OFFLINE
from dream.fleet.results import FleetResult
from dream.orient import Scope

_NOT_SHOWN = "The reason could quote a private project. The owner can run the command to see it."


@contextlib.contextmanager
def hiding_errors(git: Git, audience: Audience | None, projects: Sequence[str]) -> Iterator[bool]:
    """Yields whether a project is hidden. If so, errors lose their text, which can quote a session."""
    if not (audience and access.hidden_projects(audience, read_policy(git))):
        yield False
        return
    # Checked against the agent's view, so that the error lists only the projects that it may name.
    with Tree.at_head(git) as tree:
        visible = scoped_to(tree, audience._replace(all_projects=True))
        Scope.of(OFFLINE, None, None, projects).require_projects(visible)
    try:
        yield True
    except Exception:
        raise BrainError(f"Dream failed. {_NOT_SHOWN}") from None


def count_of(findings: Sequence[Finding]) -> list[Finding]:
    """One finding in place of those that may name any project."""
    message = f"{counted(len(findings), 'finding')} not shown to an agent, as a project is private."
    remedy = "The owner can run `brain doctor`."
    return [Finding(layout.POLICY, 1, "not-shown", message, remedy)] if findings else []


def counts_only(result: DreamResult) -> DreamResult:
    """Without page names, findings and reasons. A budget's reason is kept, as it holds only figures."""
    return replace(
        result,
        pages=tuple("(not shown)" for _ in result.pages),
        left_out=(),
        warnings=tuple(count_of((*result.left_out, *result.warnings))),
        set_aside=tuple(replace(entry, session="a session", reason=_NOT_SHOWN) for entry in result.set_aside),
        stopped=result.stopped if result.cap or not result.stopped else _NOT_SHOWN,
    )


def without_reasons(result: FleetResult) -> FleetResult:
    """Any memory of a fleet may have a private project."""
    members = (
        replace(member, reason=_NOT_SHOWN) if member.reason and not member.cap else member
        for member in result.memories
    )
    return replace(result, memories=tuple(members))
