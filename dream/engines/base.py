"""What the Dream loop needs of an engine."""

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
    """Engines differ only in how they fill a stage."""

    @property
    def name(self) -> str: ...

    def upkeep(self, tree: Tree) -> Sequence[Audience | None]:
        """For whom the wiki needs work though no session is waiting. None is all projects at once."""

    def batch(self, tree: Tree, scope: Scope, backlog: Sequence[SessionInfo]) -> list[Waiting]:
        """The sessions to take next."""

    def summarise(self, git: Git, batch: Sequence[Waiting], progress: Progress) -> Mapping[str, Exception]:
        """Read each session by itself, if this engine does. Gives the failures, by session."""

    def begin(self, tree: Tree, batch: Sequence[Waiting]) -> Stage: ...

    def fill(self, git: Git, stage: Stage, progress: Progress) -> list[Finding]:
        """Leave the stage ready to land. Gives what had to be left out of it."""
