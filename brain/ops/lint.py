"""The `lint` operation."""

from brain.gate.lint import lint as lint_tree
from brain.ops.definition import operation
from brain.ops.workspace import Workspace
from brain.results import Report


@operation("reads")
def lint(workspace: Workspace) -> Report:
    """Check every file, including uncommitted edits. Changes nothing."""
    workspace.require_whole("lint")
    with workspace.whole_tree() as tree:
        return lint_tree(tree, workspace.progress)
