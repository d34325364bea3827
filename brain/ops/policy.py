"""The `set_policy` and `set_private` operations, which change a memory's brain.toml."""

from dataclasses import asdict

from brain.errors import FormatError, UsageError
from brain.formats import layout
from brain.formats.deletions import mask_name
from brain.formats.encoding import Encoding
from brain.formats.policy import Policy
from brain.formats.scope import is_private
from brain.gate.edits import WritePolicy
from brain.ops import access, copy_registry
from brain.ops.audience import project_named
from brain.ops.definition import PathLike, operation
from brain.ops.projects.tracking import load_projects
from brain.ops.workspace import Workspace
from brain.results import Privacy
from brain.settings import Value, edit_toml
from brain.store.history import Message
from brain.text.decoding import clean
from brain.text.words import fold_space
from brain.write.projects import write_private
from brain.write.writer import open_writer

POLICY_DEFAULTS: dict[str, Value] = {
    key: value for key, value in asdict(Policy()).items() if key != "private"
}

_WRITE_POLICY = WritePolicy("config", lambda path: path == layout.POLICY)


@operation("destroys")
def set_policy(workspace: Workspace, key: str, value: Value) -> str | None:
    """Set a key of brain.toml. Returns the commit, or None if the key already had that value."""
    workspace.require_owner_if_private("config set")
    if key not in POLICY_DEFAULTS:
        raise UsageError(f"{key!r} is not a policy key. Choose from {', '.join(POLICY_DEFAULTS)}.")
    value = fold_space(clean(value)) if isinstance(value, str) else value
    with workspace.git() as git, open_writer(git, workspace.progress) as writer:
        encoding, text = Encoding.read(writer.tree.read(layout.POLICY) or b"")
        data = encoding.encode(edit_toml(text, key if key == "owner" else f"policy.{key}", value))
        try:
            Policy.parse(data)
        except FormatError as error:
            raise UsageError(str(error)) from None
        writer.tree.write(layout.POLICY, data)
        return writer.land(_WRITE_POLICY, Message(f"Set {key} in {layout.POLICY}"))


@operation("destroys")
def set_private(workspace: Workspace, project: PathLike, private: bool = True) -> Privacy:
    """Keep what is said in a project from agents anywhere else, even those that ask for all projects."""
    if not private:
        access.require_owner(workspace.audience, "project private --undo")
    name = project_named(workspace, project)
    if name is None:
        raise UsageError(
            "That folder is not a project. What is said there is never shown to a project unasked."
        )
    with workspace.git() as git:
        with open_writer(git, workspace.progress) as writer:
            known, marked = load_projects(writer.tree), set(writer.tree.policy.private)
            others = {other for other in marked if known.canonical(other) != name} - {mask_name(name)}
            write_private(writer.tree, marked | {name} if private else others)
            if not private and is_private(name, writer.tree.policy):
                raise UsageError(f"{name} lies in a private folder. `brain project list` shows which.")
            commit = writer.land(
                _WRITE_POLICY, Message(f"Mark a project {'private' if private else 'not private'}")
            )
        if commit:
            copy_registry.mark_stale(git.root)
    return Privacy(project=name, private=private, commit=commit)
