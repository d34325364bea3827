"""Codex: its logs, settings files and hooks, and the preset that runs it as Dream's model."""

import json
import os
import re
import threading
import tomllib
from collections.abc import Iterator, Mapping, Sequence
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

_ARGUMENTS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only")
# Linked, not copied: Codex renews a login in place, and the old token then stops working.
_LINKED_FILES = ("auth.json", ".env", "installation_id", "managed_config.toml")
_DROPPED_SETTINGS = {
    *("mcp_servers", "hooks", "notify", "plugins", "marketplaces", "apps", "projects", "memories"),
    *("instructions", "developer_instructions", "model_instructions_file", "personality"),
    *("default_permissions", "permissions", "sqlite_home", "log_dir", "rollout_trace", "features"),
}
_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "shell_snapshot", "view_image", "image_generation", "sleep_tool"),
    *("apps", "plugins", "tool_suggest", "hooks", "memories", "goals", "browser_use", "computer_use"),
    *("daemon_auto_start", "unbounded_connection_retries"),
    # With no tools to send, this sends the instructions twice.
    "incremental_tools",
)
_ISOLATION_SETTINGS = {
    "approval_policy": "never",
    "web_search": "disabled",
    "agents": {"enabled": False},
    "tools": {"experimental_request_user_input": {"enabled": False}, "update_plan": {"enabled": False}},
    "history": {"persistence": "none"},
    "project_root_markers": [],
    "project_doc_max_bytes": 0,
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "include_collaboration_mode_instructions": False,
    "check_for_update_on_startup": False,
}
# A model's catalog entry enables tools that no setting turns off.
_NO_TOOLS: Mapping[str, object] = {
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
# `codex exec` reports no error codes, and rewords most providers' errors.
_FAILURE_PATTERNS: Mapping[Failure, str] = {
    "login": r"Not logged in|could not be refreshed|Missing environment variable",
    "overflow": r"input_too_large",
    "model": r"reason: max_output_tokens",
    "provider": r"usage limit|Quota exceeded|rate limit exceeded|upgrade to Plus|high demand|at capacity"
    r"|Connection failed|error sending request",
}


class CodexPreset(Preset):
    """Each run gets a temporary Codex home, because no setting stops Codex reading the AGENTS.md in its home.

    That home has a link to the user's login, and their configuration without any tools or instructions.
    """

    executable = "codex"
    login_command = "codex login"
    path_variables = "CODEX_CA_CERTIFICATE"
    option_variables = "CODEX_OSS_PORT"

    def __init__(self, model: str | None) -> None:
        super().__init__(model)
        self._catalog = ""
        self._lock = threading.Lock()

    def ask(self, call: PresetCall) -> Outcome:
        import tomlkit

        config = _isolated_config(_user_config())
        config["model_instructions_file"] = call.write("system.md", call.system)
        env = _make_home(call.folder / "home")
        with self._lock:
            if not self._catalog:
                call.write("home/config.toml", tomlkit.dumps(config))
                self._catalog = _catalog_without_tools(call, env)
        config["model_catalog_json"] = call.write("models.json", self._catalog)
        call.write("home/config.toml", tomlkit.dumps(config))
        arguments = [*_ARGUMENTS, *([f"--model={self.model}"] if self.model else [])]
        if call.schema is not None:
            schema = json.dumps(call.strict_schema())
            arguments += ("--output-schema", call.write("schema.json", schema))
        process = call.run((*arguments, "-"), call.prompt, env)
        outcome = _parse_events(process.stdout) or crash_outcome(process)
        return _classify_failure(outcome) if outcome.failure else outcome

    @staticmethod
    def access_variables() -> tuple[list[str], str]:
        config, dotenv = _user_config(), HOST.folder() / ".env"
        names = [
            "CODEX_API_KEY",
            "CODEX_ACCESS_TOKEN",
            "CODEX_OSS_BASE_URL",
            "OPENAI_BASE_URL",
            *PROXY_VARIABLES,
        ]
        match config:
            case {"model_provider": str(chosen), "model_providers": dict(providers)} if chosen in providers:
                provider = providers[chosen]
                names += (provider.get("env_key", ""), *provider.get("env_http_headers", {}).values())
        if "bedrock" in str(config.get("model_provider")):
            names += ("AWS_SECRET_ACCESS_KEY", "AWS_BEARER_TOKEN_BEDROCK")
        text = dotenv.read_text(encoding="utf-8", errors="replace") if dotenv.is_file() else ""
        # Codex ignores its own variables in that file.
        stored = re.findall(r"(?m)^\s*(?:export\s+)?(?!CODEX_)(\w+)\s*=", text)
        place = f"{dotenv} (Codex's own key goes in `codex login --with-api-key`)"
        return [name for name in names if name not in stored], place


def _user_config() -> dict[str, Any]:
    file = HOST.folder() / "config.toml"
    if HOST.custom_folder() and not file.parent.is_dir():
        raise PresetError(f"$CODEX_HOME is {file.parent}, which is not a folder. Nothing was sent.")
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise PresetError(f"Cannot read {file}: {error}. Fix it: nothing was sent.") from None


def _isolated_config(user: Mapping[str, Any]) -> dict[str, Any]:
    """The user's configuration without tools or instructions. Unknown keys stay: one may set the URL."""
    store = user.get("cli_auth_credentials_store")
    if store == "keyring" or (store == "auto" and not (HOST.folder() / "auth.json").exists()):
        raise PresetError(
            "Codex keeps its login in the system's keyring, where an isolated run cannot find it. Set "
            f'cli_auth_credentials_store = "file" in {HOST.folder() / "config.toml"} and run `codex login`.'
        )
    config = {key: value for key, value in user.items() if key not in _DROPPED_SETTINGS} | _ISOLATION_SETTINGS
    if isinstance(catalog := user.get("model_catalog_json"), str):
        config["model_catalog_json"] = str(HOST.folder() / Path(catalog).expanduser())
    features = user.get("features")
    config["features"] = {
        name: enabled
        for name, enabled in (features.items() if isinstance(features, dict) else ())
        if enabled is False or name == "respect_system_proxy"
    } | dict.fromkeys(_FEATURES_OFF, False)
    config["skills"] = {
        "include_instructions": False,
        "bundled": {"enabled": False},
        "config": [{"path": path, "enabled": False} for path in _skill_files()],
    }
    return config


def _skill_files() -> Iterator[str]:
    """Every installed skill. Unless each is disabled, `$name` in a transcript adds it to the prompt."""
    seen = set()
    for root in (Path.home() / ".agents" / "skills", "/etc/codex/skills"):
        for folder, subfolders, files in os.walk(root, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                subfolders.clear()
            elif "SKILL.md" in files:
                yield str(Path(real, "SKILL.md"))
            seen.add(real)


def _make_home(home: Path) -> dict[str, str]:
    """Create a temporary Codex home, and return the variables that select it."""
    home.mkdir()
    for name in _LINKED_FILES:
        if (file := HOST.folder() / name).exists():
            try:
                (home / name).symlink_to(file)
            except OSError as error:
                raise PresetError(f"Cannot make a link to {file}: {error.strerror}.") from None
    # With no exec server, Codex has nowhere to run a command or read a file.
    return {"CODEX_HOME": str(home), "CODEX_SQLITE_HOME": str(home), "CODEX_EXEC_SERVER_URL": "none"}


def _catalog_without_tools(call: PresetCall, env: Mapping[str, str]) -> str:
    process = call.run(("debug", "models"), "", env)
    try:
        catalog = json.loads(process.stdout)
        return json.dumps(catalog | {"models": [model | _NO_TOOLS for model in catalog["models"]]})
    except (ValueError, LookupError, TypeError):
        raise PresetError(f"`codex debug models` failed: {crash_outcome(process).text}") from None


def _parse_events(output: str) -> Outcome | None:
    answer = ""
    for line in output.split("\n"):
        try:
            event = json.loads(line)
        except ValueError:
            continue
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                answer = text
            case {"type": "turn.completed"}:
                return Outcome(answer, _tokens(event.get("usage")))
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                return Outcome(message, failure="unknown")
    return None


def _tokens(usage: object) -> tuple[int, ...]:
    """Token counts for `Outcome`. Codex includes cached tokens in its input count."""
    read, written = token_count(usage, "cached_input_tokens"), token_count(usage, "cache_write_input_tokens")
    fresh = max(token_count(usage, "input_tokens") - read - written, 0)
    return fresh, token_count(usage, "output_tokens"), read, written


def _classify_failure(outcome: Outcome) -> Outcome:
    if status := re.search(r"\bstatus:? (\d{3})\b", outcome.text):
        return outcome._replace(failure="api", status=int(status[1]))
    for failure, pattern in _FAILURE_PATTERNS.items():
        if re.search(pattern, outcome.text):
            return outcome._replace(failure=failure)
    return outcome._replace(failure="api")


def _is_trusted(settings: Mapping[str, Any], path: Sequence[str | int]) -> bool:
    """Whether the user has trusted a hook as it is now, and left it on. Codex files that by its position."""
    event, group, _, handler = path
    name = re.sub(r"(?<=.)(?=[A-Z])", "_", str(event)).lower()
    hooks = _user_config().get("hooks")
    states = hooks.get("state") if isinstance(hooks, dict) else None
    for key, state in states.items() if isinstance(states, dict) else ():
        file = key.removesuffix(f":{name}:{group}:{handler}")
        if isinstance(state, dict) and os.path.realpath(file) == os.path.realpath(_hooks_file()):
            entry = settings["hooks"][event][group]
            current = _hook_hash(name, entry.get("matcher"), entry["hooks"][handler])
            return state.get("trusted_hash") == current and state.get("enabled") is not False
    return False


def _hook_hash(event: str, matcher: object, handler: Mapping[str, object]) -> str:
    """The hash that Codex records on trusting a hook: that of its definition, with the defaults filled in."""
    import hashlib

    given = {key: value for key, value in handler.items() if value is not None}
    definition = {"event_name": event, "hooks": [{"async": False, "timeout": 600} | given]}
    matching = {} if matcher is None else {"matcher": matcher}
    text = json.dumps(definition | matching, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _hooks_file() -> Path:
    return HOST.folder() / "hooks.json"


HOST: Host = Host(
    name="codex",
    title="Codex",
    default_folder=".codex",
    folder_variable="CODEX_HOME",
    logs=("sessions", "archived_sessions", "AGENTS.md", "memories/MEMORY.md"),
    reader="brain.importers.readers.codex",
    shell_variables=("CODEX_THREAD_ID", "CODEX_SANDBOX"),
    integration=Integration(
        server_file=lambda: HOST.folder() / "config.toml",
        server_key="mcp_servers",
        hooks_file=_hooks_file,
        hooks=(
            Hook("SessionStart", "session-start", {"timeout": 10}),
            Hook("SessionStart", "catch-up", {"timeout": 600, "async": True}),
            Hook("SubagentStart", "subagent-start", {"timeout": 10}),
            Hook("UserPromptSubmit", "user-prompt", {"timeout": 10}),
            Hook("PreToolUse", "pre-tool", {"timeout": 10}, "Bash|apply_patch"),
            Hook("PreCompact", "pre-compact", {"timeout": 10}),
            # Codex allows this hook 3 s at most.
            Hook("SessionEnd", "session-end", {"timeout": 3}),
        ),
        hook_format=ContextFormat(PreToolUse="pre-tool", SubagentStart="subagent-start"),
        runs_hook=_is_trusted,
        sandbox_rules_file=lambda: HOST.folder() / "rules" / "brain.rules",
        # By default Codex lists skills by name alone, so its model cannot tell when to use one.
        feature_flags={"omit_skill_descriptions": False},
        # All Codex homes share ~/.agents, so a custom home gets its own copy of the skill.
        skills_folder=lambda: (HOST.custom_folder() or Path.home() / ".agents") / "skills",
        next_step="Codex runs new hooks only once you have reviewed and trusted them: type /hooks there.",
    ),
    preset=CodexPreset,
)
