"""Read and write the user's settings. They live outside every memory, so a clone cannot supply any."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from brain.disk import make_private_folder, write_atomically
from brain.errors import FormatError, UsageError

Value = str | int | float | bool | list[str]

PATTERNS = "redact.patterns"
TRIAL_SHARE = "trial.withhold"
LOCAL_SERVER = (
    "For Ollama or any other OpenAI-compatible server, the engine is openai, "
    "with the settings model.base_url and model.name."
)


# Named tuples, since every command loads this module and dataclasses are slow to define.
class Setting(NamedTuple):
    default: Value
    meaning: str
    choices: tuple[str, ...] = ()
    """The allowed values; empty if any value is allowed."""


SETTINGS: Mapping[str, Setting] = {
    "memory": Setting(
        "", "The memory to use when none is named and you are not in one. The first `init` sets it."
    ),
    "trusted": Setting([], "Memories that are used when you work inside them. `init` adds to it."),
    "import.tool_chars": Setting(2000, "Characters kept of each tool call and result; 0 keeps all."),
    "import.exclude_paths": Setting([], "Files and folders that are never imported. `*` matches any text."),
    "import.exclude_projects": Setting([], "Projects whose sessions are never imported."),
    PATTERNS: Setting([], "Regular expressions whose matches are redacted, as secrets are."),
    "search.model": Setting("Xenova/all-MiniLM-L6-v2", "The embedding model: a hub name, a folder, or off."),
    "search.dream_passages": Setting(3000, "The most passages that one Dream embeds."),
    "code.check": Setting(
        True, "Whether Dream and the hooks check claims against their projects' checkouts."
    ),
    "dream.engine": Setting(
        "offline", "The engine that `brain dream` uses.", ("offline", "anthropic", "openai", "command")
    ),
    "dream.batch_chars": Setting(500_000, "Characters of digest that one batch covers."),
    "dream.parallel": Setting(4, "How many summaries or reviews a model works on at once."),
    "model.name": Setting("", "The model. The anthropic engine has a default."),
    "model.reviewer": Setting("", "The model that reviews. Default: the same, with a fresh context."),
    "model.summariser": Setting("", "A cheaper model for session summaries. Default: the working model."),
    "model.max_output": Setting(
        0, "The most tokens of one reply, thinking included. 0 fits it to the model."
    ),
    "model.input_price": Setting(0.0, "US dollars per million input tokens, instead of the list price."),
    "model.output_price": Setting(0.0, "US dollars per million output tokens, instead of the list price."),
    "model.base_url": Setting(
        "", "The server. Else $ANTHROPIC_BASE_URL or $OPENAI_BASE_URL, else the vendor's."
    ),
    "model.key_variable": Setting("", "The variable that holds the key, if not the vendor's usual one."),
    "model.key_command": Setting([], "A command that prints the key, for runs without your environment."),
    "command.preset": Setting("", "For the command engine: the coding agent to run, such as claude-code."),
    "command.run": Setting([], "Your own agent's command, instead of a preset."),
    "command.review": Setting([], "The command that reviews."),
    "budget.run_tokens": Setting(2_000_000, "Tokens that one run may spend, cached ones included."),
    "budget.run_steps": Setting(400, "Requests that one run may make."),
    "budget.run_seconds": Setting(3600, "How long one run may take."),
    "budget.day_tokens": Setting(4_000_000, "Tokens that this memory may spend in a day."),
    "budget.day_steps": Setting(800, "Requests in a day."),
    "budget.day_seconds": Setting(7200, "Running time in a day."),
    TRIAL_SHARE: Setting(
        0.0, "The share of conversations that start without pages, project notes and last conversations."
    ),
    "trial.salt": Setting("", "Decides which conversations those are. A new one begins a new trial."),
}


def settings_file() -> Path:
    if named := os.environ.get("BRAIN_CONFIG"):
        return Path(named)
    folder = os.environ.get("XDG_CONFIG_HOME") or (os.name == "nt" and os.environ.get("APPDATA"))
    return Path(folder or Path.home() / ".config") / "brain" / "config.toml"


class Settings(NamedTuple):
    table: Mapping[str, object] = {}

    @classmethod
    def load(cls) -> "Settings":
        file = settings_file()
        try:
            return cls(tomllib.loads(file.read_text(encoding="utf-8-sig")))
        except FileNotFoundError:
            return cls()
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise FormatError(f"{file} is not TOML in UTF-8: {error}. Fix it, or delete it.") from None

    def value(self, key: str) -> Value:
        stored = _look_up(self.table, key.split("."))
        default = SETTINGS[key].default
        if stored is None:
            return default
        if isinstance(stored, str | int | float | list) and _has_type_of(stored, default):
            if key == TRIAL_SHARE and not _is_share(stored):
                raise FormatError(f"{settings_file()}: {key} must be from 0 to 1, not {stored!r}.")
            return stored
        raise FormatError(f"{settings_file()}: {key} must be {_type_name(default)}, not {stored!r}.")

    def text(self, key: str) -> str:
        return str(self.value(key))

    def number(self, key: str) -> int:
        value = self.value(key)
        assert isinstance(value, int)
        return value

    def share(self, key: str) -> float:
        value = self.value(key)
        assert isinstance(value, int | float)
        return value

    def texts(self, key: str) -> list[str]:
        value = self.value(key)
        assert isinstance(value, list)
        return list(value)


def _look_up(table: object, parts: list[str]) -> object:
    """Look up a dotted key. An exact match wins over one in another case or with `-` for `_`."""
    if not parts or not isinstance(table, Mapping):
        return None if parts else table
    keys = (parts[0], *(key for key in table if key.lower().replace("-", "_") == parts[0]))
    return next((value for key in keys if (value := _look_up(table.get(key), parts[1:])) is not None), None)


def _has_type_of(value: object, default: Value) -> bool:
    if isinstance(default, list):
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    if isinstance(value, int | float) and value < 0:
        return False
    return type(value) is type(default) or (isinstance(default, float) and type(value) is int)


def _is_share(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1


def _type_name(default: Value) -> str:
    names = {
        bool: "true or false",
        int: "a whole number",
        float: "a number",
        list: 'a list such as ["a", "b"]',
    }
    return names.get(type(default), "text")


def choice_error(key: str, value: Value, choices: Sequence[str] = ()) -> str | None:
    """The error message if a setting with fixed choices has some other value; otherwise None."""
    setting = SETTINGS[key]
    choices = choices or setting.choices
    if not choices or value in (setting.default, *choices):
        return None
    return (
        f"The setting {key} is {value!r}, but must be one of {', '.join(choices)}. "
        f"Change it with `brain config set {key} NAME`.{f' {LOCAL_SERVER}' if key == 'dream.engine' else ''}"
    )


def compile_patterns(patterns: Iterable[str]) -> tuple[re.Pattern[str], ...]:
    """Compile redaction patterns. Errors give a pattern's number, since its text may itself be secret."""
    compiled = []
    for number, pattern in enumerate(patterns, 1):
        try:
            compiled.append(re.compile(pattern, re.MULTILINE))
        except (re.error, OverflowError, RecursionError) as error:
            cause = f"is not a regular expression: {error}"
        else:
            if "\b" in pattern:
                cause = "holds a backspace, which is what \\b means in double quotes; use single ones"
            elif compiled[-1].fullmatch(""):
                cause = "matches empty text"
            else:
                continue
        raise FormatError(f"Pattern {number} of {PATTERNS} in {settings_file()} {cause}. Fix or remove it.")
    return tuple(compiled)


def parse_value(key: str, text: str, default: Value) -> Value:
    """Parse a command-line value as the type of the setting's default."""
    if isinstance(default, str):
        return text
    try:
        value: Value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    if not _has_type_of(value, default):
        raise UsageError(f"{key} must be {_type_name(default)}, not {text!r}.")
    if key == TRIAL_SHARE and not _is_share(value):
        raise UsageError(f"{key} must be from 0 to 1, not {text!r}.")
    if key == PATTERNS and isinstance(value, list):
        try:
            compile_patterns(value)
        except FormatError as error:
            raise UsageError(f"Nothing was changed. {error}") from None
    return value


def edit_toml(text: str, key: str, value: Value | None) -> str:
    """The TOML with a dotted key set, or removed if `value` is None. Comments and other keys are kept."""
    import tomlkit

    document = tomlkit.parse(text)
    *parents, last = key.split(".")
    table: dict[str, object] = document
    for parent in parents:
        inner = table.setdefault(parent, tomlkit.table())
        if not isinstance(inner, dict):
            raise FormatError(f"`{parent}` is not a table, so {key} cannot be set. Remove that line.")
        table = inner
    if value is None:
        table.pop(last, None)
    else:
        table[last] = value
    return tomlkit.dumps(document)


def store_setting(key: str, value: Value | None, *, append: bool = False) -> None:
    """Set a key, or remove it if `value` is None. With `append`, add a list's items to the stored list."""
    from filelock import FileLock

    file = settings_file().resolve()
    make_private_folder(file.parent)
    with FileLock(file.with_suffix(".lock"), mode=0o600):
        current = Settings.load()
        if append and isinstance(value, list):
            value = list(dict.fromkeys((*current.texts(key), *value)))
        text = edit_toml(file.read_text(encoding="utf-8-sig") if file.exists() else "", key, value)
        try:
            # Under an ASCII locale, a path's UTF-8 arrives as escaped bytes.
            data = text.encode(errors="surrogateescape").decode().encode()
        except UnicodeError:
            raise UsageError(f"{key} must be text in UTF-8, not {value!r}.") from None
        write_atomically(file, data, scratch=file.with_suffix(".tmp"), private=True)
