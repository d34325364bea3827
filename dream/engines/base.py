"""The `Engine` protocol, and the write, check and repair cycle that the agent engines share."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from brain.errors import Finding
from brain.formats.scope import Audience
from brain.progress import Progress
from brain.store.git import Git
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree
from dream.orient import Scope, Waiting
from dream.staging.stage import Stage


class Engine(Protocol):
    """What the Dream loop needs from an engine. Engines differ only in how they fill a stage."""

    @property
    def name(self) -> str: ...

    def upkeep(self, tree: Tree) -> Sequence[Audience | None]:
        """The audiences that have work although no session is waiting. None means all projects at once."""

    def batch(self, tree: Tree, scope: Scope, backlog: Sequence[SessionInfo]) -> list[Waiting]:
        """The sessions to dream next."""

    def summarise(self, git: Git, batch: Sequence[Waiting], progress: Progress) -> Mapping[str, Exception]:
        """Summarise each session separately, if this engine does so. Returns the failures by session id."""

    def begin(self, tree: Tree, batch: Sequence[Waiting]) -> Stage: ...

    def fill(self, git: Git, stage: Stage, progress: Progress) -> list[Finding]:
        """Make the stage ready to land. Returns a finding for everything that was left out."""
