"""The variables that a nightly Dream needs to read, send and log in as a Dream run by hand does."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from brain.errors import UsageError
from brain.hosts import all_hosts, presets
from brain.settings import Settings, settings_file
from brain.text.secrets import redact
from dream.engines import COMMAND
from sandbox.clients import PROVIDERS
from sandbox.presets import find_preset

# An allowlist of whole names: any other variable may hold a secret.
_PATH_VARIABLES = re.compile(
    r"XDG_(CONFIG|STATE|CACHE|DATA)_HOME|HF_HOME|HF_HUB_CACHE|(ANTHROPIC|AZURE)\w*_CONFIG_DIR|CLOUDSDK_CONFIG"
    r"|(AWS|ANTHROPIC)_\w+_FILE|GOOGLE_APPLICATION_CREDENTIALS|SSL_CERT_FILE|NODE_EXTRA_CA_CERTS",
    re.ASCII,
)
_URL_VARIABLES = re.compile(
    r"[A-Z]\w*_BASE_URL|AWS_ENDPOINT_URL\w*|HF_ENDPOINT|(?i:(https?|all)_proxy)", re.ASCII
)
_OPTION_VARIABLES = re.compile(
    r"BRAIN_SEARCH_MODEL|HF_HUB_OFFLINE|(?i:no_proxy)"
    r"|(ANTHROPIC|OPENAI|AWS|GOOGLE|GCLOUD|CLOUD_ML)_(\w+_)?(MODEL|PROFILE|REGION|RESOURCE|SOCKET|ROLE_ARN)"
    r"|(ANTHROPIC|OPENAI|GOOGLE|GCLOUD)_(\w+_)?(PROJECT|ORGANIZATION|WORKSPACE|RULE|ACCOUNT)(_ID)?"
    r"|VERTEX_REGION_\w+|AZURE_(TENANT|CLIENT)_ID"
    r"|DO_NOT_TRACK|DISABLE_(TELEMETRY|ERROR_REPORTING)",
    re.ASCII,
)
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_MIN_KEY_LENGTH = 8
# Stands in for an address that holds a secret. No client accepts it; without it, a client would call its
# vendor.
_WITHHELD = "withheld"


def environment_for(engine: str | None) -> dict[str, str]:
    """The variables that a scheduled Dream needs to behave like one run by hand.

    Raises UsageError if the engine, by default the configured one, needs a variable that holds a secret.
    """
    settings = Settings.load()
    environment = {"PATH": _search_path()}
    if os.environ.get("BRAIN_CONFIG") or os.environ.get("XDG_CONFIG_HOME"):
        environment["BRAIN_CONFIG"] = str(settings_file().absolute())
    host_paths = [host.folder_variable for host in all_hosts()]
    host_paths += (preset.path_variables for preset in presets().values())
    host_options = [preset.option_variables for preset in presets().values()]
    paths = re.compile("|".join((_PATH_VARIABLES.pattern, *host_paths)), re.ASCII)
    choices = re.compile("|".join((_OPTION_VARIABLES.pattern, *host_options)), re.ASCII)
    for name, value in sorted(os.environ.items()):
        if not value:
            continue
        if paths.fullmatch(name):
            environment[name] = str(Path(os.path.expanduser(value)).absolute())  # noqa: PTH111
        elif choices.fullmatch(name) or (_URL_VARIABLES.fullmatch(name) and not _holds_secret(value)):
            environment[name] = value
        elif _URL_VARIABLES.fullmatch(name) and not name.lower().endswith("_proxy"):
            environment[name] = _WITHHELD
    for name, remedy in _required_variables(engine or settings.text("dream.engine"), settings):
        if os.environ.get(name) and environment.get(name, _WITHHELD) == _WITHHELD:
            raise UsageError(
                f"${name} may hold a secret, so no entry can carry it. Without it, the nightly Dream would "
                f"not have the endpoint and login that it has by hand. {remedy}"
            )
    return environment


def _required_variables(engine: str, settings: Settings) -> Iterator[tuple[str, str]]:
    """The variables that choose the engine's endpoint or login, each with advice on where else to set it."""
    if engine in PROVIDERS and not settings.text("model.base_url"):
        yield f"{engine.upper()}_BASE_URL", "Put the address in the setting model.base_url."
    if engine == COMMAND and settings.texts("command.run"):
        remedy = "Set it in a script that command.run names, and unset it here."
        yield from ((name, remedy) for name in sorted(os.environ) if _URL_VARIABLES.fullmatch(name))
    elif engine == COMMAND and (preset := settings.text("command.preset")):
        names, place = find_preset(preset).access_variables()
        yield from ((name, f"Put it in {place}, or unset it here to do without it.") for name in names)


def _holds_secret(url: str) -> bool:
    keys = (value for name, value in os.environ.items() if _SECRET_NAME.search(name))
    has_key = any(len(key) >= _MIN_KEY_LENGTH and key in url for key in keys)
    return has_key or any(mark in url for mark in "@?#") or redact(url) != url


def _search_path() -> str:
    """The current PATH, because a scheduler's own is too short to find Git and the engine's programs."""
    folders = (
        folder for folder in os.get_exec_path() if Path(folder).is_absolute() and Path(folder).is_dir()
    )
    return os.pathsep.join(dict.fromkeys((*folders, "/usr/bin", "/bin")))


def short_path() -> str:
    """The PATH reduced to the folders of programs that a Dream is known to run."""
    settings = Settings.load()
    commands = (settings.texts(key)[:1] for key in ("command.run", "command.review", "model.key_command"))
    agents = (preset.executable for preset in presets().values())
    programs = ("git", "node", *agents, *(program for command in commands for program in command))
    path = _search_path()
    used = {Path(location).parent for program in programs if (location := shutil.which(program, path=path))}
    needed = (folder for folder in path.split(os.pathsep) if Path(folder) in used)
    return os.pathsep.join(dict.fromkeys((*needed, "/usr/bin", "/bin")))
