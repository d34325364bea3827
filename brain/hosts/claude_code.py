"""Claude Code: its logs, settings files and hooks, and the preset that runs it as Dream's model."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from brain.hosts import (
    PROXY_VARIABLES,
    ContextFormat,
    Failure,
    Hook,
    Host,
    Integration,
    Outcome,
    Preset,
    PresetCall,
    PresetError,
    crash_outcome,
    token_count,
)

PLUGIN = "brain@brain"
"""The plugin's name and its marketplace's, as in `.claude-plugin/marketplace.json`."""

_ARGUMENTS = (
    *("--print", "--output-format", "json", "--no-session-persistence"),
    # No CLAUDE.md, skills, plugins, hooks or MCP servers. `--bare` would drop a subscription's login too.
    *("--safe-mode", "--setting-sources", "user", "--strict-mcp-config", "--disable-slash-commands"),
    *("--tools", "", "--permission-mode", "dontAsk"),
    # An answer that does not fit the schema is retried, which costs the whole prompt again.
    *("--max-turns", "3"),
)
_ENV = {
    # Otherwise `@path` in a transcript puts that file in the prompt, even with no tools.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_ADVISOR_TOOL": "1",
    # No later run could read the cached prompt, and writing it costs more than sending it.
    "DISABLE_PROMPT_CACHING": "1",
}
_ISOLATION_SETTINGS = {"outputStyle": "default", "language": "", "disableAllHooks": True}
_COPIED_SETTINGS = ("model", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_ACCESS_VARIABLES = r"ANTHROPIC_\w*(BASE_URL|KEY|TOKEN|HEADERS)|CLAUDE_CODE_(OAUTH_\w*TOKEN|\w+_PASSPHRASE)"
_CLOUD_VARIABLES = r"CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY|ANTHROPIC_\w+)"
_CLOUD_KEYS = ("AWS_SECRET_ACCESS_KEY", "AWS_BEARER_TOKEN_BEDROCK", "AZURE_CLIENT_SECRET")


class ClaudeCodePreset(Preset):
    """Claude Code reads the user's settings, so the endpoint, login and model are the user's usual ones."""

    executable = "claude"
    login_command = "claude auth login"
    path_variables = r"CLAUDE\w*_CONFIG_DIR|CLAUDE_CODE_CLIENT_(CERT|KEY)"
    option_variables = r"CLAUDE_CODE_(USE_\w+|SKIP_\w+_AUTH|DISABLE_NONESSENTIAL_TRAFFIC)"

    def ask(self, call: PresetCall) -> Outcome:
        arguments = [
            *_ARGUMENTS,
            *("--settings", call.write("settings.json", json.dumps(_run_settings()))),
            *("--system-prompt-file", call.write("system.md", call.system)),
        ]
        if self.model:
            arguments.append(f"--model={self.model}")
        if call.schema is not None:
            arguments += ("--json-schema", json.dumps(call.schema))
        env = dict(_ENV)
        # A relative path would be resolved in the call's empty working folder.
        if (folder := os.environ.get(HOST.folder_variable)) and not Path(folder).is_absolute():
            env[HOST.folder_variable] = str(HOST.folder())
        process = call.run(arguments, call.prompt, env)
        result = _find_result(process.stdout)
        return _parse_result(result) if result else crash_outcome(process)

    @staticmethod
    def access_variables() -> tuple[list[str], str]:
        stored = _user_settings().get("env", {})
        in_cloud = any(
            re.fullmatch(_CLOUD_VARIABLES, name) and value for name, value in {**os.environ, **stored}.items()
        )
        names = [
            *(name for name in sorted(os.environ) if re.fullmatch(_ACCESS_VARIABLES, name)),
            *PROXY_VARIABLES,
        ]
        names += _CLOUD_KEYS if in_cloud else ()
        return [name for name in names if name not in stored], f"`env` in {_settings_file()}"


def _run_settings() -> dict[str, Any]:
    """The settings for one run. They override the user's, whose `env` overrides the environment.

    Headless, Claude Code silently skips a settings file with one invalid value, and would then call the
    vendor in place of the user's gateway. So the endpoint, login and model settings are copied here.
    """
    user = _user_settings()
    copied = {key: user[key] for key in _COPIED_SETTINGS if isinstance(user.get(key), str)}
    return {**copied, **_ISOLATION_SETTINGS, "env": user.get("env", {}) | _ENV}


def _settings_file() -> Path:
    return HOST.folder() / "settings.json"


def _user_settings() -> dict[str, Any]:
    from brain.text.secrets import redact

    file = _settings_file()
    try:
        settings = json.loads(file.read_text(encoding="utf-8-sig").strip() or "{}")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise PresetError(f"Cannot read {file}: {redact(str(error))}. Fix it: nothing was sent.") from None
    if not isinstance(settings, dict) or not isinstance(settings.get("env", {}), dict):
        raise PresetError(f"{file} and its `env` must be JSON objects. Fix it: nothing was sent.")
    return settings


def _setting(key: str) -> object:
    """One of the user's settings, or None if the file is not plain JSON, as Claude Code requires."""
    try:
        return _user_settings().get(key)
    except PresetError:
        return None


def _has_plugin() -> bool:
    plugins = _setting("enabledPlugins")
    return isinstance(plugins, dict) and plugins.get(PLUGIN) is True


def _find_result(output: str) -> dict[str, Any] | None:
    """The result object in the output. With the `verbose` setting, it is the last item of a list."""
    for line in reversed(output.split("\n")):
        try:
            match json.loads(line):
                case ({"type": "result"} as result) | [*_, {"type": "result"} as result]:
                    return dict(result)
        except ValueError:
            continue
    return None


def _parse_result(result: dict[str, Any]) -> Outcome:
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    usage = tuple(token_count(result.get("usage"), name) for name in names)
    if result.get("structured_output") is not None:
        return Outcome(json.dumps(result["structured_output"], ensure_ascii=False), usage)
    text = str(result.get("result") or " ".join(map(str, result.get("errors") or ())))
    failure = _classify_failure(result) if result.get("is_error") else None
    return Outcome(text, usage, failure, result.get("api_error_status"))


def _classify_failure(result: dict[str, Any]) -> Failure:
    if result.get("stop_reason") == "refusal":
        return "model"
    if result.get("subtype") in ("error_max_turns", "error_max_structured_output_retries"):
        return "model"
    match result.get("api_error"):
        case "no_credential":
            return "login"
        case "connection_failed":
            return "provider"
        case "max_output_tokens":
            return "model"
    return "api"


class _Format(ContextFormat):
    def parse_input(self, fields: dict[str, Any]) -> Mapping[str, object]:
        if fields.get("hook_event_name") != "PermissionRequest":
            return fields
        # `cwd` follows the model's `cd`. Like the MCP server, keep to where the conversation began.
        return fields | {"cwd": os.environ.get("CLAUDE_PROJECT_DIR", "")}

    def format_reply(self, event: str, text: str) -> str:
        if event != "permission":
            return super().format_reply(event, text)
        output = {"hookEventName": "PermissionRequest", "decision": {"behavior": text}}
        return json.dumps({"hookSpecificOutput": output})


HOST: Host = Host(
    name="claude-code",
    title="Claude Code",
    default_folder=".claude",
    folder_variable="CLAUDE_CONFIG_DIR",
    logs=("projects", "CLAUDE.md"),
    reader="brain.importers.readers.claude_code",
    shell_variables=("CLAUDE_CODE_CHILD_SESSION",),
    editor_variables=("CLAUDECODE",),
    integration=Integration(
        server_file=lambda: (HOST.custom_folder() or Path.home()) / ".claude.json",
        server_options={"type": "stdio"},
        instructions_file="CLAUDE.md",
        hooks_file=_settings_file,
        hooks=(
            Hook("SessionStart", "session-start", {"timeout": 10}),
            Hook("SessionStart", "catch-up", {"timeout": 600, "async": True}),
            Hook("SubagentStart", "subagent-start", {"timeout": 10}),
            Hook("UserPromptSubmit", "user-prompt", {"timeout": 10}),
            Hook("PreToolUse", "pre-tool", {"timeout": 10}, "Bash|PowerShell|Edit|Write|NotebookEdit"),
            Hook("PermissionRequest", "permission", {"timeout": 10}, "Read|Grep"),
            Hook("PreCompact", "pre-compact", {"timeout": 10}),
            Hook("SessionEnd", "session-end", {"timeout": 3}),
        ),
        hook_format=_Format(PreToolUse="pre-tool", SubagentStart="subagent-start"),
        runs_hook=lambda settings, path: settings.get("disableAllHooks") is not True,
        has_allow_list=True,
        has_plugin=_has_plugin,
        skills_folder=lambda: HOST.folder() / "skills",
    ),
    preset=ClaudeCodePreset,
)
