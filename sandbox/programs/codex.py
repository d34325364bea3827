"""Codex as a model.

No setting keeps Codex from reading the AGENTS.md in its home, so each run has a home of its own: the user's
configuration less what adds tools or instructions, and a link to their login.
"""

import json
import os
import re
import threading
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from sandbox.agent.model import ProviderError, Usage
from sandbox.agent.schemas import strict
from sandbox.programs.model import PROXIES, Failure, Outcome, Workspace, count, crashed, failure_for
from sandbox.programs.prompting import Request

_ARGUMENTS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only")
# Linked, not copied: Codex renews a login in place, and the old token then stops working.
_LINKED = ("auth.json", ".env", "installation_id", "managed_config.toml")
_DROPPED = {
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
_CONFINED = {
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
# A model's entry in the catalog brings tools that no setting turns off.
_NO_TOOLS: Mapping[str, object] = {
    "tool_mode": None,
    "apply_patch_tool_type": None,
    "multi_agent_version": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
# `codex exec` gives a failure no code, and puts most of them in words of its own.
_FAILURES: Mapping[Failure, str] = {
    "login": r"Not logged in|could not be refreshed|Missing environment variable",
    "overflow": r"input_too_large",
    "model": r"reason: max_output_tokens",
    "provider": r"usage limit|Quota exceeded|rate limit exceeded|upgrade to Plus|high demand|at capacity"
    r"|Connection failed|error sending request",
}


class Codex:
    executable: ClassVar[str] = "codex"
    login: ClassVar[str] = "codex login"

    def __init__(self, model: str | None) -> None:
        self._model = model
        self._catalog = ""
        self._lock = threading.Lock()

    def ask(self, request: Request, workspace: Workspace) -> Outcome:
        import tomlkit

        config = _confined(_user_config())
        config["model_instructions_file"] = workspace.write("system.md", request.system)
        variables = _make_home(workspace.folder / "home")
        with self._lock:
            if not self._catalog:
                workspace.write("home/config.toml", tomlkit.dumps(config))
                self._catalog = _catalog(workspace, variables)
        config["model_catalog_json"] = workspace.write("models.json", self._catalog)
        workspace.write("home/config.toml", tomlkit.dumps(config))
        arguments = [*_ARGUMENTS, *([f"--model={self._model}"] if self._model else [])]
        if request.schema is not None:
            schema = json.dumps(strict(request.schema))
            arguments += ("--output-schema", workspace.write("schema.json", schema))
        done = workspace.run((*arguments, "-"), request.prompt, variables)
        outcome = _outcome(done.stdout) or crashed(done)
        return replace(outcome, failure=_failure(outcome.text)) if outcome.failure else outcome

    @staticmethod
    def variables() -> tuple[list[str], str]:
        config, dotenv = _user_config(), _user_home() / ".env"
        names = ["CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "CODEX_OSS_BASE_URL", "OPENAI_BASE_URL", *PROXIES]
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


def _user_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").absolute()


def _user_config() -> dict[str, Any]:
    file = _user_home() / "config.toml"
    if os.environ.get("CODEX_HOME") and not file.parent.is_dir():
        raise ProviderError(f"$CODEX_HOME is {file.parent}, which is not a folder. Nothing was sent.")
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise ProviderError(f"Cannot read {file}: {error}. Fix it: nothing was sent.") from None


def _confined(user: Mapping[str, Any]) -> dict[str, Any]:
    """Keys that Brain does not know are kept: one of them may choose the endpoint."""
    store = user.get("cli_auth_credentials_store")
    if store == "keyring" or (store == "auto" and not (_user_home() / "auth.json").exists()):
        raise ProviderError(
            "Codex keeps its login in the system's keyring, where a confined run cannot find it. Set "
            f'cli_auth_credentials_store = "file" in {_user_home() / "config.toml"} and run `codex login`.'
        )
    config = {key: value for key, value in user.items() if key not in _DROPPED} | _CONFINED
    if isinstance(catalog := user.get("model_catalog_json"), str):
        config["model_catalog_json"] = str(_user_home() / Path(catalog).expanduser())
    features = user.get("features")
    config["features"] = {
        name: on
        for name, on in (features.items() if isinstance(features, dict) else ())
        if on is False or name == "respect_system_proxy"
    } | dict.fromkeys(_FEATURES_OFF, False)
    config["skills"] = {
        "include_instructions": False,
        "bundled": {"enabled": False},
        "config": [{"path": path, "enabled": False} for path in _skills()],
    }
    return config


def _skills() -> Iterator[str]:
    """Each is turned off by its path. Otherwise `$name` in a transcript puts that skill in the prompt."""
    seen = set()
    for root in (Path.home() / ".agents" / "skills", "/etc/codex/skills"):
        for folder, inner, files in os.walk(root, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                inner.clear()
            elif "SKILL.md" in files:
                yield str(Path(real, "SKILL.md"))
            seen.add(real)


def _make_home(home: Path) -> dict[str, str]:
    """Gives the variables that make Codex use it."""
    home.mkdir()
    for name in _LINKED:
        if (file := _user_home() / name).exists():
            try:
                (home / name).symlink_to(file)
            except OSError as error:
                raise ProviderError(f"Cannot make a link to {file}: {error.strerror}.") from None
    # With no exec server, Codex has nowhere to run a command or read a file.
    return {"CODEX_HOME": str(home), "CODEX_SQLITE_HOME": str(home), "CODEX_EXEC_SERVER_URL": "none"}


def _catalog(workspace: Workspace, variables: Mapping[str, str]) -> str:
    done = workspace.run(("debug", "models"), "", variables)
    try:
        catalog = json.loads(done.stdout)
        return json.dumps(catalog | {"models": [model | _NO_TOOLS for model in catalog["models"]]})
    except (ValueError, LookupError, TypeError):
        raise ProviderError(f"`codex debug models` failed: {crashed(done).text}") from None


def _outcome(output: str) -> Outcome | None:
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
                return Outcome(answer, _usage(event.get("usage")))
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                return Outcome(message, failure="unknown")
    return None


def _usage(usage: object) -> Usage:
    """Codex counts cached tokens in its input too."""
    read, written = count(usage, "cached_input_tokens"), count(usage, "cache_write_input_tokens")
    fresh = max(count(usage, "input_tokens") - read - written, 0)
    return Usage(fresh, count(usage, "output_tokens"), read, written)


def _failure(message: str) -> Failure:
    status = re.search(r"\bstatus:? (\d{3})\b", message)
    if status is None:
        for failure, words in _FAILURES.items():
            if re.search(words, message):
                return failure
    return failure_for(int(status[1]) if status else None, message)
