"""Claude Code as a model. It reads the user's own settings, so its endpoint, login and model are theirs."""

import json
import os
import re
from pathlib import Path
from typing import Any, ClassVar

from brain.text.secrets import redact
from sandbox.agent.model import ProviderError, Usage
from sandbox.programs.model import PROXIES, Failure, Outcome, Workspace, count, crashed, failure_for
from sandbox.programs.prompting import Request

_ARGUMENTS = (
    *("--print", "--output-format", "json", "--no-session-persistence"),
    # No CLAUDE.md, skills, plugins, hooks or MCP servers. `--bare` would drop a subscription's login too.
    *("--safe-mode", "--setting-sources", "user", "--strict-mcp-config", "--disable-slash-commands"),
    *("--tools", "", "--permission-mode", "dontAsk"),
    # An answer that does not fit the schema is handed back to the model, at the price of the whole prompt.
    *("--max-turns", "3"),
)
_VARIABLES = {
    # Otherwise `@path` in a transcript puts that file in the prompt, even with no tools.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_ADVISOR_TOOL": "1",
    # No later run could read the cached prompt, and writing it costs more than sending it.
    "DISABLE_PROMPT_CACHING": "1",
}
_CONFINED = {"outputStyle": "default", "language": "", "disableAllHooks": True}
_REPEATED = ("model", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_ACCESS = re.compile(r"ANTHROPIC_\w*(BASE_URL|KEY|TOKEN|HEADERS)|CLAUDE_CODE_(OAUTH_\w*TOKEN|\w+_PASSPHRASE)")
_CLOUD = re.compile(r"CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY|ANTHROPIC_\w+)")
_CLOUD_KEYS = ("AWS_SECRET_ACCESS_KEY", "AWS_BEARER_TOKEN_BEDROCK", "AZURE_CLIENT_SECRET")


class ClaudeCode:
    executable: ClassVar[str] = "claude"
    login: ClassVar[str] = "claude auth login"

    def __init__(self, model: str | None) -> None:
        self._model = model

    def ask(self, request: Request, workspace: Workspace) -> Outcome:
        arguments = [
            *_ARGUMENTS,
            *("--settings", workspace.write("settings.json", json.dumps(_settings()))),
            *("--system-prompt-file", workspace.write("system.md", request.system)),
        ]
        if self._model:
            arguments.append(f"--model={self._model}")
        if request.schema is not None:
            arguments += ("--json-schema", json.dumps(request.schema))
        # A relative folder would be looked for in the empty one.
        named = os.environ.get("CLAUDE_CONFIG_DIR")
        folder = {"CLAUDE_CONFIG_DIR": str(_user_folder())} if named and not Path(named).is_absolute() else {}
        done = workspace.run(arguments, request.prompt, _VARIABLES | folder)
        result = _result(done.stdout)
        return _outcome(result) if result else crashed(done)

    @staticmethod
    def variables() -> tuple[list[str], str]:
        stored = _user_settings().get("env", {})
        in_cloud = any(_CLOUD.fullmatch(name) and on for name, on in {**os.environ, **stored}.items())
        names = [*(name for name in sorted(os.environ) if _ACCESS.fullmatch(name)), *PROXIES]
        names += _CLOUD_KEYS if in_cloud else ()
        return [name for name in names if name not in stored], f"`env` in {_settings_file()}"


def _settings() -> dict[str, Any]:
    """These outrank the user's settings, whose `env` outranks the process's environment.

    Headless, Claude Code silently skips a settings file with one invalid value, and would then call the
    vendor in place of the user's gateway. So what chooses the endpoint, login and model is repeated here.
    """
    user = _user_settings()
    repeated = {key: user[key] for key in _REPEATED if isinstance(user.get(key), str)}
    return {**repeated, **_CONFINED, "env": user.get("env", {}) | _VARIABLES}


def _settings_file() -> Path:
    return _user_folder() / "settings.json"


def _user_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").absolute()


def _user_settings() -> dict[str, Any]:
    file = _settings_file()
    try:
        settings = json.loads(file.read_text(encoding="utf-8-sig").strip() or "{}")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise ProviderError(f"Cannot read {file}: {redact(str(error))}. Fix it: nothing was sent.") from None
    if not isinstance(settings, dict) or not isinstance(settings.get("env", {}), dict):
        raise ProviderError(f"{file} and its `env` must be JSON objects. Fix it: nothing was sent.")
    return settings


def _result(output: str) -> dict[str, Any] | None:
    """With the user's `verbose` setting, the result ends a list of every message."""
    for line in reversed(output.split("\n")):
        try:
            match json.loads(line):
                case ({"type": "result"} as result) | [*_, {"type": "result"} as result]:
                    return dict(result)
        except ValueError:
            continue
    return None


def _outcome(result: dict[str, Any]) -> Outcome:
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    usage = Usage(*(count(result.get("usage"), name) for name in names))
    if result.get("structured_output") is not None:
        return Outcome(json.dumps(result["structured_output"], ensure_ascii=False), usage)
    text = str(result.get("result") or " ".join(map(str, result.get("errors") or ())))
    return Outcome(text, usage, _failure(result, text) if result.get("is_error") else None)


def _failure(result: dict[str, Any], text: str) -> Failure:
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
    return failure_for(result.get("api_error_status"), text)
