"""Record the user's agreement to background Dreams, with the environment that they will run in."""

import os
from pathlib import Path

from brain.errors import UsageError
from brain.settings import Settings
from brain.setup import engines
from brain.store import background_dream
from dream import schedule
from dream.engine_names import check_engine

# What a scheduler gives its jobs unasked. A keyring that model.key_command reads needs the session's bus.
_LOGIN_VARIABLES = (
    *("HOME", "USER", "LOGNAME", "LANG", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
    *("SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "PATHEXT", "COMSPEC", "TEMP"),
)


def environment(settings: Settings) -> dict[str, str]:
    """The environment for background Dreams. Raises UsageError if the engine needs a secret from this one."""
    check_engine(settings.text("dream.engine"))
    if variable := engines.key_in_environment(engines.saved_engine(settings), settings):
        raise UsageError(
            f"A background Dream cannot get the key in ${variable}. Give it a command that prints the key: "
            """`brain config set model.key_command '["cat", "FILE"]'`."""
        )
    login = {name: os.environ[name] for name in _LOGIN_VARIABLES if os.environ.get(name)}
    return login | schedule.environment_for(None)


def turn_on(root: Path) -> None:
    """The caller must know that the owner is asking, not an agent."""
    settings = Settings.load()
    background_dream.store_agreement(root, settings, environment(settings))
