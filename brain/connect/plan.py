"""Plan the edits that connect a host to a memory, or disconnect it: the MCP server, hooks and skill."""

import contextlib
import json
import re
import sys
from functools import partial
from importlib.resources import files
from pathlib import Path

from brain.connect import entries, features, permissions
from brain.connect.edits import Edit, read_settings
from brain.connect.entries import Command, Handler, Handlers, JsonPaths
from brain.disk import make_private_folder, write_atomically
from brain.errors import UsageError
from brain.formats.layout import short_hash
from brain.hosts import Integration, OwnFile, integrations
from brain.store import hook_runs
from brain.store.paths import state_folder

_SKILL_NAME = "brain-memory"
_FLAGS = "descriptions in the list of skills"
_MARK = "installed-by: brain connect"


def plan_connect(host: str, memory: Path) -> list[Edit]:
    integration, program = _find_integration(host), brain_command(memory)
    server_file = integration.server_file()
    add_server = partial(entries.add_server, integration=integration, command=(*program, "mcp"))
    edits = []
    if integration.edits_settings:
        before = partial(_save_empty_paths, server_file, integration)
        edits.append(Edit(server_file, "the MCP server", add_server, before))
    if integration.feature_flags:
        edits.append(Edit(server_file, _FLAGS, partial(features.add_flags, flags=integration.feature_flags)))
    if integration.hooks_file:
        edits.append(_hooks_edit(host, integration, integration.hooks_file(), program))
    if integration.sandbox_rules_file:
        rules = permissions.sandbox_rules(program)
        edits.append(_rules_edit(integration.sandbox_rules_file(), rules))
    if own := integration.own_file:
        text = own.template().replace("{{reading_tools}}", json.dumps(permissions.READING_TOOLS))
        edits.append(_own_file_edit(host, own, text.replace("{{program}}", json.dumps(program))))
    if skill := skill_file(integration):
        edits.append(Edit(skill, "the skill", partial(_replace_own, _MARK, skill_text(host, program))))
    return edits


def plan_disconnect(host: str) -> list[Edit]:
    """Remove Brain's entries, whichever memory they name. That memory need not exist any more."""
    integration = _find_integration(host)

    def remove_server(file: Path, text: str) -> str:
        new = entries.remove_server(text, integration, _saved_empty_paths(file))
        return _drop_emptied_file(file, text, new)

    def remove_hooks(file: Path, added: list[str], text: str) -> str:
        keep = _saved_empty_paths(file)
        new = permissions.set_allow_rules(text, (), added, keep) if added else text
        return _drop_emptied_file(file, text, entries.set_hooks(new, {}, keep))

    def clear_records(file: Path) -> None:
        _save_added_rules(file, [])
        hook_runs.clear(host)

    file = integration.server_file()
    edits = [Edit(file, _FLAGS, features.remove_flags)] if integration.feature_flags else []
    if integration.edits_settings:
        edits.append(Edit(file, "the MCP server", partial(remove_server, file)))
    if integration.hooks_file:
        file = integration.hooks_file()
        remove = partial(remove_hooks, file, _added_rules(file))
        edits.append(Edit(file, _hooks_title(integration), remove, partial(clear_records, file)))
    if integration.sandbox_rules_file:
        edits.append(_rules_edit(integration.sandbox_rules_file(), ""))
    if integration.own_file:
        edits.append(_own_file_edit(host, integration.own_file, ""))
    if skill := skill_file(integration):
        edits.append(Edit(skill, "the skill", partial(_replace_own, _MARK, "")))
    return edits


def shell_warning(host: str) -> str | None:
    """Why the host gets no rule for Brain's commands, if it could have had one."""
    integration = _find_integration(host)
    if (integration.has_allow_list or integration.sandbox_rules_file) and (
        code := permissions.exposed_code()
    ):
        return (
            f"No rule allows Brain's shell commands, because an agent may be able to edit {code}. "
            "The MCP tools and hooks work, but run that code too. To fix both, install Brain outside your "
            "projects, as pipx does, and connect again."
        )
    return None


def generic_mcp_config(memory: Path) -> dict[str, object]:
    """The server's entry for any other MCP host, in the form that most of them read."""
    program, *arguments = brain_command(memory)
    return {"mcpServers": {entries.SERVER_NAME: {"command": program, "args": [*arguments, "mcp"]}}}


def skill_file(integration: Integration) -> Path | None:
    return integration.skills_folder() / _SKILL_NAME / "SKILL.md" if integration.skills_folder else None


def _find_integration(host: str) -> Integration:
    known = integrations()
    if host not in known:
        raise UsageError(
            f"Brain cannot set up {host!r}. Choose from {', '.join(known)}, or `other` for any host."
        )
    return known[host]


def brain_command(memory: Path) -> tuple[str, ...]:
    """A host's PATH may lack `brain`. -P stops Python importing a project's own folder named `brain`."""
    program = (sys.executable, "-P", "-m", "brain", "--memory", str(memory))
    for word in program:
        if re.search(r"[\x00-\x1f\ud800-\udfff]|\$\{", word):
            raise UsageError(f"A host's settings cannot hold {word!r}: it has `${{` or unprintable text.")
    return program


def _hooks_title(integration: Integration) -> str:
    return "the hooks, and permission to read the memory" if integration.has_allow_list else "the hooks"


def _hooks_edit(host: str, integration: Integration, file: Path, program: Command) -> Edit:
    rules = permissions.allow_rules(program) if integration.has_allow_list else []
    added = _added_rules(file)

    def change(text: str) -> str:
        text = entries.set_hooks(text, hook_handlers(host, integration, program))
        return permissions.set_allow_rules(text, rules, added) if rules else text

    def before_write() -> None:
        _save_empty_paths(file, integration)
        if rules:
            _save_added_rules(file, permissions.own_rules(read_settings(file), rules, added))
        hook_runs.clear(host)

    return Edit(file, _hooks_title(integration), change, before_write)


def _rules_edit(file: Path, new: str) -> Edit:
    what = "permission for Brain's reading commands to run outside the sandbox"
    return Edit(file, what, partial(_replace_own, permissions.RULES_MARK, new))


def _own_file_edit(host: str, own: OwnFile, new: str) -> Edit:
    return Edit(own.path(), own.what, partial(_replace_own, _MARK, new), partial(hook_runs.clear, host))


def hook_handlers(host: str, integration: Integration, program: Command) -> Handlers:
    handlers = {}
    for hook in integration.hooks:
        command = entries.shell_line((*program, "hook", hook.event, "--host", host))
        entry = {"type": "command", "command": command, **hook.options}
        handlers[hook.host_event, hook.event] = Handler(entry, hook.matcher)
    return handlers


def skill_text(host: str, program: Command) -> str:
    text = files("brain.connect").joinpath("skills", _SKILL_NAME, "SKILL.md").read_text(encoding="utf-8")
    return text.replace("{{agent}}", host).replace("{{program}}", entries.shell_line(program))


def _replace_own(mark: str, new: str, old: str) -> str:
    """A file without Brain's mark is the user's own, and is left alone."""
    return old if old and mark not in old else new


def _drop_emptied_file(file: Path, old: str, new: str) -> str:
    """Delete a file that `connect` created once it is empty. A link's target must remain valid JSON."""
    is_emptied = new == "{}\n" and new != old
    was_created = [] not in _saved_empty_paths(file)
    return "" if is_emptied and was_created and not file.is_symlink() else new


def _state_file(file: Path) -> Path:
    return state_folder() / "connected" / f"{short_hash(str(file), 16)}.json"


def _rules_record(file: Path) -> Path:
    return _state_file(file).with_suffix(".rules.json")


def _save_added_rules(file: Path, rules: list[str]) -> None:
    """Record which rules are Brain's: the user may have written the same ones."""
    if rules:
        make_private_folder(_rules_record(file).parent)
        write_atomically(_rules_record(file), json.dumps(rules).encode())
    else:
        _rules_record(file).unlink(missing_ok=True)


def _added_rules(file: Path) -> list[str]:
    try:
        return list(json.loads(_rules_record(file).read_bytes()))
    except (OSError, ValueError, TypeError):
        return []


def _save_empty_paths(file: Path, integration: Integration) -> None:
    """Record the user's empty objects before the first edit, so that `disconnect` leaves them in place."""
    text = read_settings(file)
    with contextlib.suppress(OSError, ValueError):
        if file.suffix == ".toml" or entries.has_json_entries(text, integration):
            return
        _state_file(file).unlink(missing_ok=True)
        if paths := entries.empty_paths(text, integration):
            make_private_folder(_state_file(file).parent)
            write_atomically(_state_file(file), json.dumps(paths).encode())


def _saved_empty_paths(file: Path) -> JsonPaths:
    try:
        return list(json.loads(_state_file(file).read_bytes()))
    except (OSError, ValueError, TypeError):
        return []
