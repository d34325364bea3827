"""The agent programs (hosts) that Brain knows: one file in this folder for each.

A host's file defines `HOST`, a `Host`. Discovery, import, `connect`, `setup`, `doctor`, the hooks and Dream's
presets all derive from those objects, so adding a host means adding a file here. Name the file after the
host, with `_` for `-`.

Most commands load every host's file, to detect an agent's shell. Keep slow imports inside functions.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol

from brain.errors import BrainError

if TYPE_CHECKING:
    from subprocess import CompletedProcess


class Host(NamedTuple):
    """Everything particular to one host. Only the first three fields are required."""

    name: str
    """As typed in commands, such as `claude-code`."""
    title: str
    """As shown in messages, such as `Claude Code`."""
    default_folder: str
    """The host's own folder, relative to the home folder."""
    folder_variable: str = ""
    """The environment variable that moves that folder."""
    subfolder: str = ""
    """Where the folder is below the variable's value, if the variable names a parent."""
    logs: tuple[str, ...] = ()
    """Globs for logs and memory files in the folder. Nothing else is read: it also holds credentials."""
    log_folders: Callable[[], Iterable[Path]] | None = None
    """Where those globs apply, if not in the folder alone. See `app_data`, `editor_data` and `xdg_data`."""
    logs_in_projects: bool = False
    """Whether the globs also apply in the folder of each project that the memory knows."""
    reader: str = ""
    """The module that parses JSON logs (see `importers.transcripts.Format`), which may be the host's own."""
    file_readers: "tuple[FileReader, ...]" = ()
    """Readers of logs that are not JSON, or not complete in one file."""
    database_reader: str = ""
    """The module that reads the host's SQLite database (see `importers.databases.DatabaseFormat`)."""
    databases: tuple[str, ...] = ()
    """Globs for the end of that database's path. In a folder, no other database is opened."""
    unread_stores: Callable[[], Iterable[tuple[Path, str]]] = tuple
    """Finds history in a form that Brain cannot read, and gives the cause."""
    side_files: tuple[str, ...] = ()
    """Globs for the ends of paths of files and folders that lie among the logs and hold no history.

    A last part such as `!chats` or `!chats|*.db` matches every other name.
    """
    shell_variables: tuple[str, ...] = ()
    """Environment variables that the host sets in the shell that it gives a model."""
    editor_variables: tuple[str, ...] = ()
    """The same, but an editor may also set these in its user's terminal, so they count only without one."""
    integration: "Integration | None" = None
    """How `brain connect` sets the host up."""
    preset: "type[Preset] | None" = None
    """How Dream runs the host as its model."""

    def custom_folder(self) -> Path | None:
        """The folder, if the environment has moved it."""
        value = os.environ.get(self.folder_variable)
        return Path(os.path.expanduser(value), self.subfolder).absolute() if value else None  # noqa: PTH111

    def folder(self) -> Path:
        return self.custom_folder() or Path.home() / self.default_folder

    def is_on_path(self) -> bool:
        """Whether the program of the host's preset is installed."""
        import shutil

        return bool(self.preset and shutil.which(self.preset.executable))


class FileReader(NamedTuple):
    """A reader that is chosen by a file's path, and opens the file itself."""

    module: str
    """It implements `importers.transcripts.FileFormat`."""
    paths: tuple[str, ...]
    """Globs for the ends of its files' paths, such as `tasks/*/ui_messages.json`."""
    siblings: Callable[[Path], Iterable[Path]] = lambda path: ()
    """The other files that it reads with a file. A change to one makes the next import read it again."""
    opening: str = ""
    """The words that its files start with, by which a renamed copy is known."""


def app_data() -> Path:
    """The platform's folder for the data of desktop applications."""
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    if sys.platform == "win32":
        return folder_from("APPDATA", "AppData/Roaming")
    return folder_from("XDG_CONFIG_HOME", ".config")


def xdg_data() -> Path:
    """The XDG data folder, which many terminal programs use on every platform."""
    return folder_from("XDG_DATA_HOME", ".local/share")


def folder_from(variable: str, default: str) -> Path:
    """The folder that a variable names, or else `default` in the home folder. XDG ignores relative paths."""
    folder = Path(os.environ.get(variable, ""))
    return folder if folder.is_absolute() else Path.home() / default


def editor_data() -> list[Path]:
    """The `User` folders of VS Code, its forks and their remote servers, which hold extensions' data."""
    editors = ("Code", "Code - Insiders", "Code - OSS", "VSCodium", "Cursor", "Windsurf")
    servers = (".vscode-server", ".vscode-server-insiders", ".cursor-server", ".windsurf-server")
    return [
        *(app_data() / editor / "User" for editor in editors),
        *(Path.home() / server / "data" / "User" for server in servers),
    ]


class Hook(NamedTuple):
    """One hook that `brain connect` installs."""

    host_event: str
    """The host's name for the event, such as `SessionStart`."""
    event: str
    """The argument of `brain hook`, such as `session-start`."""
    options: Mapping[str, object]
    """More fields of the handler's entry, such as its timeout."""
    matcher: str = ""
    """The host's pattern for the tools that the hook runs before. Default: no restriction."""


class HookFormat(Protocol):
    """Translates hook input and output for a host that does not use the default format.

    By default the input has `session_id`, `transcript_path`, `cwd`, `source`, `agent_id`, `prompt`,
    `tool_name` and `tool_input`, and the reply is plain text.
    """

    def parse_input(self, fields: dict[str, Any]) -> Mapping[str, object]:
        """The host's JSON object, with the default field names."""

    def format_reply(self, event: str, text: str) -> str:
        """What to print so that `text` reaches the model."""


class ContextFormat:
    """The default input, with replies as JSON that only adds context: it can neither block nor approve."""

    def __init__(self, **host_events: str) -> None:
        """The keywords are the host's events that need such a reply, and the values are Brain's."""
        self._host_events = {event: host_event for host_event, event in host_events.items()}

    def parse_input(self, fields: dict[str, Any]) -> Mapping[str, object]:
        return fields

    def format_reply(self, event: str, text: str) -> str:
        import json

        if event not in self._host_events:
            return text
        output = {"hookEventName": self._host_events[event], "additionalContext": text}
        return json.dumps({"hookSpecificOutput": output})


class OwnFile(NamedTuple):
    """A whole file that `brain connect` writes. It must contain `installed-by: brain connect`."""

    path: Callable[[], Path]
    what: str
    """Its purpose, for the list of changes."""
    template: Callable[[], str]
    """`{{program}}` stands for Brain's command and `{{reading_tools}}` for those MCP tools, as JSON lists."""


class Integration(NamedTuple):
    """Where `brain connect` puts the MCP server, hooks and skill. Paths depend on the environment."""

    server_file: Callable[[], Path]
    """The JSON or TOML file that lists MCP servers, or else `own_file`."""
    server_key: str = "mcpServers"
    """The top-level key of that list."""
    server_options: Mapping[str, object] = {}
    """More fields of the server's entry, besides `command` and `args`."""
    hooks_file: Callable[[], Path] | None = None
    """The JSON file that lists hooks. It may be the server's file."""
    hooks: tuple[Hook, ...] = ()
    hook_format: HookFormat | None = None
    runs_hook: Callable[[Mapping[str, Any], Sequence[str | int]], bool] = lambda settings, path: True
    """Given that file's content, whether the host is willing to run the handler at a path below `hooks`."""
    has_allow_list: bool = False
    """Whether that file takes Claude Code's `permissions.allow`, which lets an agent read with no prompt."""
    sandbox_rules_file: Callable[[], Path] | None = None
    """A file of Brain's own for Codex's rules, which let its commands run outside the sandbox."""
    feature_flags: Mapping[str, bool] = {}
    """Values for the table `features` of a TOML server file, where the user has set none."""
    has_plugin: Callable[[], bool] = lambda: False
    """Whether Brain's plugin is enabled in the host. It does the work of `connect`."""
    own_file: OwnFile | None = None
    skills_folder: Callable[[], Path] | None = None
    instructions_file: str = "AGENTS.md"
    """The file of a project that the host loads by itself."""
    next_step: str = ""
    """What the user must still do in the host after connecting, if anything."""

    @property
    def edits_settings(self) -> bool:
        """False if `own_file` is a plugin that adds the server and calls the hooks by itself."""
        return not (self.own_file and self.own_file.path() == self.server_file())


Failure = Literal["login", "provider", "overflow", "model", "api", "unknown"]
"""Why a preset's run failed. `api` is a provider's error, to be classified by its HTTP status and message."""


class Outcome(NamedTuple):
    """The result of one run of a preset's program."""

    text: str
    """The answer, or the program's error message."""
    tokens: tuple[int, ...] = ()
    """Uncached input, output, cache-read and cache-write tokens. Empty if the program reported none."""
    failure: Failure | None = None
    status: int | None = None
    """The HTTP status of an `api` failure, if there was one."""


class PresetError(BrainError):
    """The user's settings for a host cannot be followed, so nothing was sent."""


class PresetCall(Protocol):
    """One request to a preset, with a private temporary folder to run it in."""

    system: str
    prompt: str
    schema: Mapping[str, Any] | None
    """The JSON Schema of the answer, if it is structured."""
    folder: Path

    def strict_schema(self) -> Mapping[str, Any]:
        """`schema` in the form that OpenAI's strict mode requires."""

    def write(self, name: str, text: str) -> str:
        """Write a file in the folder, and return its path."""

    def run(self, arguments: Sequence[str], stdin: str, env: Mapping[str, str]) -> "CompletedProcess[str]":
        """Run the program in an empty folder, with `env` added to the environment."""


class Preset:
    """Runs a host's program headless as a model, without the host's own tools, hooks or instructions."""

    executable: ClassVar[str]
    login_command: ClassVar[str]
    path_variables: ClassVar[str] = ""
    """A regular expression for variables that name the program's files. A nightly Dream inherits them."""
    option_variables: ClassVar[str] = ""
    """The same for the program's other variables that can hold no secret."""

    def __init__(self, model: str | None) -> None:
        self.model = model

    def ask(self, call: PresetCall) -> Outcome:
        """Run the program once. May be called from several threads, and may raise `PresetError`."""
        raise NotImplementedError

    @staticmethod
    def access_variables() -> tuple[list[str], str]:
        """The variables that would choose the program's endpoint or login, and where else to put them."""
        raise NotImplementedError


PROXY_VARIABLES = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")
_CRASH_CHARACTERS = 360


def crash_outcome(process: "CompletedProcess[str]") -> Outcome:
    """The outcome of a run that ended without printing its report."""
    from brain.text.secrets import redact

    output = re.sub(r"(?m)^WARNING.*", "", process.stderr).strip() or process.stdout.strip()
    message = f"{redact(output)[-_CRASH_CHARACTERS:]} (exit status {process.returncode})"
    return Outcome(message, failure="unknown")


def token_count(usage: object, field: str) -> int:
    """A count from a program's usage report, or 0 if it is missing or malformed."""
    value = usage.get(field) if isinstance(usage, dict) else None
    return max(value, 0) if isinstance(value, int) else 0


def all_hosts() -> Iterator[Host]:
    """Every host, in order of name. A host's file is loaded only when the iteration reaches it."""
    # Not pkgutil, which is slow to import.
    files = sorted(file for folder in __path__ for file in os.listdir(folder))  # noqa: PTH208
    for file in files:
        if file.endswith(".py") and file[0].isalpha():
            yield import_module(f"{__name__}.{file.removesuffix('.py')}").HOST


def find_host(name: str) -> Host | None:
    return next((host for host in all_hosts() if host.name == name), None)


def integrations() -> dict[str, Integration]:
    """The hosts that `brain connect` can set up, by name."""
    return {host.name: host.integration for host in all_hosts() if host.integration}


def presets() -> dict[str, type[Preset]]:
    """The hosts that Dream can run as a model, by name."""
    return {host.name: host.preset for host in all_hosts() if host.preset}


def title_of(name: str) -> str:
    host = find_host(name)
    return host.title if host else name
