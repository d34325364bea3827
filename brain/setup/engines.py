"""The Dream engines available on this machine, and the settings that select each. Nothing is contacted."""

import copy
import os
import shutil
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from brain.errors import UsageError
from brain.hosts import all_hosts, presets, title_of
from brain.settings import SETTINGS, Settings, Value
from dream.engine_names import COMMAND, ENGINES, OFFLINE
from sandbox import providers
from sandbox.clients import PROVIDERS

_VENDORS = {"anthropic": "Anthropic's API", "openai": "OpenAI's API"}
_OLLAMA_PORT = 11434


@dataclass(frozen=True, slots=True)
class EngineChoice:
    engine: str
    preset: str = ""
    """For the command engine. Empty means the user's own `command.run`."""
    address: str | None = None
    """For an API. None means the vendor's server, and empty means that the user must still give one."""
    model: str | None = None

    @property
    def flag(self) -> str:
        """The value of `--engine` that selects this choice."""
        return self.preset or self.engine


def available_engines(settings: Settings) -> list[EngineChoice]:
    """In menu order: the user's own agents, API keys, servers, then offline."""
    current = saved_engine(settings)
    choices = [EngineChoice(COMMAND, preset) for preset in _installed_presets()]
    if settings.texts("command.run"):
        choices.append(EngineChoice(COMMAND))
    if os.environ.get("ANTHROPIC_API_KEY"):
        choices.append(EngineChoice("anthropic", address=os.environ.get("ANTHROPIC_BASE_URL") or None))
    # With OPENAI_BASE_URL set, the key is for that server and must not be sent to OpenAI.
    if os.environ.get("OPENAI_API_KEY") and not os.environ.get("OPENAI_BASE_URL"):
        choices.append(EngineChoice("openai"))
    if current.engine in PROVIDERS:
        choices.append(current)
    in_settings = "" if current.engine in PROVIDERS else settings.text("model.base_url")
    servers = (in_settings, os.environ.get("OPENAI_BASE_URL"), _ollama_address())
    choices += (EngineChoice("openai", address=address) for address in servers if address)
    return list(dict.fromkeys((*choices, EngineChoice("openai", address=""), EngineChoice(OFFLINE))))


def _installed_presets() -> list[str]:
    return [host.name for host in all_hosts() if host.is_on_path()]


def _ollama_address() -> str | None:
    """OLLAMA_HOST may lack its scheme, host or port, or be 0.0.0.0 for a server on every interface."""
    address = os.environ.get("OLLAMA_HOST", "").strip().rstrip("/")
    if not address and not shutil.which("ollama"):
        return None
    if "://" not in address:
        host = f"localhost{address}" if address.startswith(":") or not address else address
        address = f"http://{host}" if ":" in host.rpartition("]")[2] else f"http://{host}:{_OLLAMA_PORT}"
    return f"{address.replace('//0.0.0.0', '//localhost')}/v1"


def saved_engine(settings: Settings) -> EngineChoice:
    engine = settings.text("dream.engine")
    if engine == COMMAND:
        return EngineChoice(COMMAND, "" if settings.texts("command.run") else settings.text("command.preset"))
    if engine in PROVIDERS:
        return EngineChoice(engine, address=providers.base_url(engine, settings))
    return EngineChoice(OFFLINE)


def engine_from_flags(name: str, model: str | None, address: str | None, settings: Settings) -> EngineChoice:
    """The choice that `--engine`, `--model` and `--base-url` describe."""
    if name not in (*ENGINES, *presets()):
        raise UsageError(f"There is no engine {name!r}. Choose from {', '.join((*presets(), *ENGINES))}.")
    if name in PROVIDERS:
        effective = Settings() if settings.text("dream.engine") in set(PROVIDERS) - {name} else settings
        return EngineChoice(name, address=address or providers.base_url(name, effective), model=model)
    if address or model:
        raise UsageError("--model and --base-url are for --engine anthropic or openai.")
    if name == OFFLINE or (name == COMMAND and settings.texts("command.run")):
        return EngineChoice(name)
    installed = _installed_presets()
    wanted = settings.text("command.preset") if name == COMMAND else name
    preset = wanted or next(iter(installed), "")
    if preset not in installed:
        missing = title_of(preset) or " or ".join(map(title_of, presets()))
        raise UsageError(f"{missing} is not on the PATH. Install it, or choose another --engine.")
    return EngineChoice(COMMAND, preset)


def setting_changes(choice: EngineChoice, settings: Settings) -> dict[str, Value | None]:
    """The settings to change; None removes one. The engine is last, so it never runs half set up."""
    wanted: dict[str, Value | None] = {}
    if choice.engine == COMMAND and choice.preset:
        if settings.texts("command.run"):
            wanted |= {"command.run": None, "command.review": None}
        wanted["command.preset"] = choice.preset
    if choice.engine in PROVIDERS:
        engine, address = settings.text("dream.engine"), settings.text("model.base_url")
        if engine in PROVIDERS:
            is_other_server = saved_engine(settings) != replace(choice, model=None)
        else:
            is_other_server = address not in ("", choice.address)
        if is_other_server:
            # Drop the old server's models, prices and key. The key must not go to the new server.
            wanted |= {key: None for key in SETTINGS if key.startswith("model.")}
        wanted["model.base_url"] = choice.address or None
        if choice.model:
            wanted["model.name"] = choice.model
    wanted["dream.engine"] = choice.engine
    return {
        key: value
        for key, value in wanted.items()
        if settings.value(key) != (SETTINGS[key].default if value is None else value)
    }


def settings_with(choice: EngineChoice, settings: Settings) -> Settings:
    """The settings with this choice applied. Nothing is saved."""
    table: dict[str, Any] = copy.deepcopy(dict(settings.table))
    for key, value in setting_changes(choice, settings).items():
        section, name = key.split(".")
        table.setdefault(section, {})[name] = SETTINGS[key].default if value is None else value
    return Settings(table)


def model_name(choice: EngineChoice, settings: Settings) -> str | None:
    return providers.model_name(choice.engine, None, settings_with(choice, settings))


def require_usable(choice: EngineChoice, settings: Settings) -> None:
    """Raises if a model, key or package is missing. Sends nothing."""
    if choice.engine in PROVIDERS:
        providers.models_for(choice.engine, None, settings_with(choice, settings))


def key_in_environment(choice: EngineChoice, settings: Settings) -> str | None:
    """The environment variable that would supply the engine's key, if any."""
    effective = settings_with(choice, settings)
    if choice.engine not in PROVIDERS or effective.texts("model.key_command"):
        return None
    variable = providers.key_variable(choice.engine, effective)
    return variable if os.environ.get(variable) or not choice.address else None


def describe_destination(choice: EngineChoice, settings: Settings) -> str:
    """Where a model engine sends the text, and on whose account."""
    if choice.preset:
        return f"your {title_of(choice.preset)}, and so to its provider, on your plan or key"
    if choice.engine == COMMAND:
        return "the program that the setting command.run names"
    server = f"the server at {_without_login(choice.address)}" if choice.address else _VENDORS[choice.engine]
    variable = key_in_environment(choice, settings)
    return f"{server}, with the key in ${variable}" if variable else server


def menu_label(choice: EngineChoice, settings: Settings) -> str:
    if choice.engine == OFFLINE:
        return "Offline: free and private, but keeps far less; a model can redo it later"
    if choice.preset:
        return f"Your {title_of(choice.preset)}, on your plan or key"
    if choice.address == "":
        return "An OpenAI-compatible server that you name, such as llama.cpp or vLLM"
    server = describe_destination(choice, settings)
    if choice.address and choice.address == _ollama_address():
        return f"Ollama: {server}"
    return server[0].upper() + server[1:]


def _without_login(address: str) -> str:
    try:
        parts = urlsplit(address)
    except ValueError:
        return address.rpartition("@")[2]
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()
