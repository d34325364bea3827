"""The engines that this machine has, and the settings that each needs. Finding them contacts nothing."""

import copy
import os
import shutil
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from brain.errors import UsageError
from brain.hosts import all_hosts, presets, title_of
from brain.settings import SETTINGS, Settings, Value
from dream.engines import COMMAND, ENGINES, OFFLINE
from sandbox import providers
from sandbox.clients import PROVIDERS

_VENDORS = {"anthropic": "Anthropic's API", "openai": "OpenAI's API"}
_OLLAMA_PORT = 11434


@dataclass(frozen=True, slots=True)
class EngineChoice:
    engine: str
    preset: str = ""
    """For the command engine. Empty is the user's own `command.run`."""
    address: str | None = None
    """For an API. None is the vendor's own server, and empty is one that the user has yet to name."""
    model: str | None = None

    @property
    def flag(self) -> str:
        """What `--engine` takes for it."""
        return self.preset or self.engine


def offers(settings: Settings) -> list[EngineChoice]:
    """The user's own agents, then API keys, then servers, then offline."""
    current = saved(settings)
    found = [EngineChoice(COMMAND, preset) for preset in _installed_presets()]
    if settings.texts("command.run"):
        found.append(EngineChoice(COMMAND))
    if os.environ.get("ANTHROPIC_API_KEY"):
        found.append(EngineChoice("anthropic", address=os.environ.get("ANTHROPIC_BASE_URL") or None))
    # A key that stands beside an address is that server's, and must not go to OpenAI.
    if os.environ.get("OPENAI_API_KEY") and not os.environ.get("OPENAI_BASE_URL"):
        found.append(EngineChoice("openai"))
    if current.engine in PROVIDERS:
        found.append(current)
    in_settings = "" if current.engine in PROVIDERS else settings.text("model.base_url")
    servers = (in_settings, os.environ.get("OPENAI_BASE_URL"), _ollama())
    found += (EngineChoice("openai", address=address) for address in servers if address)
    return list(dict.fromkeys((*found, EngineChoice("openai", address=""), EngineChoice(OFFLINE))))


def _installed_presets() -> list[str]:
    return [host.name for host in all_hosts() if host.is_on_path()]


def _ollama() -> str | None:
    """OLLAMA_HOST may lack its scheme, host or port, and names 0.0.0.0 for a server on every interface."""
    named = os.environ.get("OLLAMA_HOST", "").strip().rstrip("/")
    if not named and not shutil.which("ollama"):
        return None
    if "://" not in named:
        host = f"localhost{named}" if named.startswith(":") or not named else named
        named = f"http://{host}" if ":" in host.rpartition("]")[2] else f"http://{host}:{_OLLAMA_PORT}"
    return f"{named.replace('//0.0.0.0', '//localhost')}/v1"


def saved(settings: Settings) -> EngineChoice:
    engine = settings.text("dream.engine")
    if engine == COMMAND:
        return EngineChoice(COMMAND, "" if settings.texts("command.run") else settings.text("command.preset"))
    if engine in PROVIDERS:
        return EngineChoice(engine, address=providers.base_url(engine, settings))
    return EngineChoice(OFFLINE)


def named(name: str, model: str | None, address: str | None, settings: Settings) -> EngineChoice:
    """The engine that the flags ask for."""
    if name not in (*ENGINES, *presets()):
        raise UsageError(f"There is no engine {name!r}. Choose from {', '.join((*presets(), *ENGINES))}.")
    if name in PROVIDERS:
        own = Settings() if settings.text("dream.engine") in set(PROVIDERS) - {name} else settings
        return EngineChoice(name, address=address or providers.base_url(name, own), model=model)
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


def changes(offer: EngineChoice, settings: Settings) -> dict[str, Value | None]:
    """The settings that would differ. None removes one. The engine is last, so it never runs half set."""
    wanted: dict[str, Value | None] = {}
    if offer.engine == COMMAND and offer.preset:
        if settings.texts("command.run"):
            wanted |= {"command.run": None, "command.review": None}
        wanted["command.preset"] = offer.preset
    if offer.engine in PROVIDERS:
        engine, address = settings.text("dream.engine"), settings.text("model.base_url")
        if engine in PROVIDERS:
            moved = saved(settings) != replace(offer, model=None)
        else:
            moved = address not in ("", offer.address)
        if moved:
            # One server's key, models and prices mean nothing to another, and its key must not go there.
            wanted |= {key: None for key in SETTINGS if key.startswith("model.")}
        wanted["model.base_url"] = offer.address or None
        if offer.model:
            wanted["model.name"] = offer.model
    wanted["dream.engine"] = offer.engine
    return {
        key: value
        for key, value in wanted.items()
        if settings.value(key) != (SETTINGS[key].default if value is None else value)
    }


def settings_with(offer: EngineChoice, settings: Settings) -> Settings:
    """The settings as they would be. Nothing is saved."""
    table: dict[str, Any] = copy.deepcopy(dict(settings.table))
    for key, value in changes(offer, settings).items():
        section, name = key.split(".")
        table.setdefault(section, {})[name] = SETTINGS[key].default if value is None else value
    return Settings(table)


def model_of(offer: EngineChoice, settings: Settings) -> str | None:
    return providers.model_name(offer.engine, None, settings_with(offer, settings))


def check(offer: EngineChoice, settings: Settings) -> None:
    """Raises if a model, key or package is missing. Sends nothing."""
    if offer.engine in PROVIDERS:
        providers.models_for(offer.engine, None, settings_with(offer, settings))


def key_in_environment(offer: EngineChoice, settings: Settings) -> str | None:
    """The variable from which the engine would take its key, if it would take it from one."""
    own = settings_with(offer, settings)
    if offer.engine not in PROVIDERS or own.texts("model.key_command"):
        return None
    variable = providers.key_variable(offer.engine, own)
    return variable if os.environ.get(variable) or not offer.address else None


def destination(offer: EngineChoice, settings: Settings) -> str:
    """Where a model engine sends the text, and on whose account."""
    if offer.preset:
        return f"your {title_of(offer.preset)}, and so to its provider, on your plan or key"
    if offer.engine == COMMAND:
        return "the program that the setting command.run names"
    place = f"the server at {_without_login(offer.address)}" if offer.address else _VENDORS[offer.engine]
    variable = key_in_environment(offer, settings)
    return f"{place}, with the key in ${variable}" if variable else place


def label(offer: EngineChoice, settings: Settings) -> str:
    if offer.engine == OFFLINE:
        return "Offline: free and private, but keeps far less; a model can redo it later"
    if offer.preset:
        return f"Your {title_of(offer.preset)}, on your plan or key"
    if offer.address == "":
        return "An OpenAI-compatible server that you name, such as llama.cpp or vLLM"
    place = destination(offer, settings)
    if offer.address and offer.address == _ollama():
        return f"Ollama: {place}"
    return place[0].upper() + place[1:]


def _without_login(address: str) -> str:
    try:
        parts = urlsplit(address)
    except ValueError:
        return address.rpartition("@")[2]
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()
