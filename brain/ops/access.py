"""What an agent may not do. Operations check it, so the CLI, MCP and a `Memory.within` view all obey.

The owner has no audience, and passes every check.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from brain.errors import BrainError

if TYPE_CHECKING:
    from brain.formats.policy import Policy
    from brain.formats.scope import Audience


def hidden_projects(audience: Audience | None, policy: Policy) -> list[str]:
    """The private projects that an agent cannot see."""
    return [name for name in policy.private if name != audience.project] if audience else []


def require_owner(audience: Audience | None, command: str) -> None:
    """Refuse any agent. For commands that let agents see more."""
    if audience:
        raise BrainError(
            f"`brain {command}` is the owner's to run, not an agent's. "
            "Ask the owner to run it in their own terminal."
        )


def require_own_project(audience: Audience | None, project: str | None) -> None:
    """Refuse an agent that would write for another project, whose agents would then be given its words."""
    if audience and project != audience.project:
        raise BrainError(
            "An agent remembers only for the project that it works in, so nothing was stored. "
            "Leave out the project, or ask the owner to run this in their own terminal."
        )


def require_owner_if_private(audience: Audience | None, policy: Policy, command: str) -> None:
    """Refuse an agent if any project is private. For commands that could expose such a project."""
    if audience and policy.private:
        raise BrainError(
            f"`brain {command}` could open a private project to other agents, so it is the owner's to run. "
            "Ask the owner to run it in their own terminal."
        )


def require_whole(audience: Audience | None, policy: Policy, command: str) -> None:
    """Refuse an agent that cannot see every project. For commands that work on the whole memory."""
    if hidden_projects(audience, policy):
        raise BrainError(
            f"`brain {command}` works on the whole memory, which has a private project that this agent "
            "cannot see. Ask the owner to run it in their own terminal."
        )
