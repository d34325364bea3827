"""Strips details from Dream's results and errors when the calling agent may not see a private project."""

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
from dream.backlog import BacklogFilter
from dream.engine_names import OFFLINE

NOT_SHOWN = "The reason could quote a private project. The owner can run the command to see it."


@contextlib.contextmanager
def hide_private_errors(git: Git, audience: Audience | None, projects: Sequence[str]) -> Iterator[bool]:
    """Yield whether a project is hidden. If so, errors lose their text, which could quote a session."""
    if not (audience and access.hidden_projects(audience, read_policy(git))):
        yield False
        return
    # Check against the agent's view, so that the error lists only projects that the agent may see.
    with Tree.at_head(git) as tree:
        visible = scoped_to(tree, audience._replace(all_projects=True))
        BacklogFilter.of(OFFLINE, None, None, projects).require_projects(visible)
    try:
        yield True
    except Exception:
        raise BrainError(f"Dream failed. {NOT_SHOWN}") from None


def findings_as_count(findings: Sequence[Finding]) -> list[Finding]:
    """Replace findings, which could name any project, with one finding that counts them."""
    message = f"{counted(len(findings), 'finding')} not shown to an agent, as a project is private."
    remedy = "The owner can run `brain doctor`."
    return [Finding(layout.POLICY, 1, "not-shown", message, remedy)] if findings else []


def counts_only(result: DreamResult) -> DreamResult:
    """The result without page names, findings and reasons. A budget's reason stays: it is only figures."""
    return replace(
        result,
        pages=tuple("(not shown)" for _ in result.pages),
        left_out=(),
        warnings=tuple(findings_as_count((*result.left_out, *result.warnings))),
        set_aside=tuple(replace(entry, session="a session", reason=NOT_SHOWN) for entry in result.set_aside),
        stopped=result.stopped if result.cap or not result.stopped else NOT_SHOWN,
    )
