"""The `set_policy` operation, which changes a key of a memory's brain.toml."""

from dataclasses import asdict

from brain.errors import FormatError, UsageError
from brain.formats import layout
from brain.formats.encoding import Encoding
from brain.formats.policy import Policy
from brain.gate.edits import WritePolicy
from brain.ops.definition import operation
from brain.ops.workspace import Workspace
from brain.settings import Value, edit_toml
from brain.store.history import Message
from brain.text.decoding import clean
from brain.text.words import fold_space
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
        raise UsageError(f"{key!r} is no part of the policy, which has {', '.join(POLICY_DEFAULTS)}.")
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
