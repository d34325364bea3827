"""Installs a nightly Dream in cron, systemd or launchd. An entry never contains a key."""

import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from brain.disk import absolute, make_private_folder
from brain.errors import BrainError, UsageError
from brain.formats import layout
from brain.hosts import all_hosts, presets
from brain.settings import Settings, settings_file
from brain.store.paths import DREAM_LOG
from brain.text.secrets import redact
from dream.engine_names import COMMAND, check_engine
from sandbox.clients import PROVIDERS
from sandbox.presets import find_preset

KINDS = ("cron", "systemd", "launchd")

# The log's folder is a cache and may be gone. Without `-p`, mkdir cannot recreate an unmounted memory.
_LOGGING_SCRIPT = f'[ -d "$0" ] || mkdir -m 700 "$0" || exit; exec >>"$0/{DREAM_LOG}" 2>&1; date; exec "$@"'
_MAX_CRON_LINE = 990
_TIMEOUT_SECONDS = 60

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


class SchedulerError(BrainError):
    """The scheduler's program is missing, or failed."""


@dataclass(frozen=True, slots=True)
class Job:
    memory: Path
    hour: int
    minute: int
    command: tuple[str, ...]
    environment: Mapping[str, str]


def log_path(memory: Path) -> Path:
    return memory / layout.LOCAL / DREAM_LOG


def job_for(memory: Path, at: str, engine: str | None) -> Job:
    if sys.platform == "win32":
        raise UsageError("Windows has none of these schedulers. Have Task Scheduler run `brain dream`.")
    time = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", at)
    if not time:
        raise UsageError(f"--at takes a time of day such as 03:30, not {at!r}.")
    if engine is not None:
        check_engine(engine)
    memory = absolute(memory)
    # -P keeps Python from importing a folder named `brain` in the scheduler's working directory.
    dream = (sys.executable, "-P", "-m", "brain", "--memory", str(memory), "dream")
    command = ("/bin/sh", "-c", _LOGGING_SCRIPT, str(memory / layout.LOCAL), *dream)
    environment = environment_for(engine)
    for text in (*command, *environment.values()):
        if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", text):
            raise UsageError(f"No scheduler can hold {text!r}: it has a control character, or is not UTF-8.")
    chosen = ("--engine", engine) if engine else ()
    return Job(memory, int(time[1]), int(time[2]), (*command, *chosen), environment)


def default_kind() -> str:
    if sys.platform == "darwin":
        return "launchd"
    return "systemd" if Path("/run/systemd/system").is_dir() and shutil.which("systemctl") else "cron"


def entry_name(memory: Path) -> str:
    return f"brain-dream-{layout.short_hash(str(absolute(memory)), 10)}"


def entry_texts(job: Job, kind: str) -> dict[str, str]:
    """The texts to install, keyed by destination: a file's path, or `crontab`."""
    if kind == "cron":
        return {"crontab": _cron_line(job)}
    if kind not in KINDS:
        raise UsageError(f"There is no scheduler {kind!r}. Choose one of {', '.join(KINDS)}.")
    texts = _units(job) if kind == "systemd" else (_property_list(job),)
    return dict(zip(map(str, _files(job.memory, kind)), texts, strict=True))


def _files(memory: Path, kind: str) -> list[Path]:
    if kind == "launchd":
        return [Path.home() / "Library" / "LaunchAgents" / f"{entry_name(memory)}.plist"]
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd" / "user"
    return [folder / f"{entry_name(memory)}.{suffix}" for suffix in ("service", "timer")]


def _cron_quote(text: str) -> str:
    # Cron ends a command at `%`, even in quotes. Crons disagree about a backslash before another backslash or
    # `%`, so an empty pair of quotes follows each backslash.
    return shlex.quote(text).replace("\\", "\\''").replace("%", "\\%")


def _cron_line(job: Job) -> str:
    for path in (job.environment["PATH"], short_path()):
        variables = (
            f"{key}={_cron_quote(value)}" for key, value in {**job.environment, "PATH": path}.items()
        )
        words = " ".join((*variables, *map(_cron_quote, job.command)))
        line = f"{job.minute} {job.hour} * * * {words} # {entry_name(job.memory)}\n"
        if len(line.encode()) <= _MAX_CRON_LINE:
            return line
    raise UsageError("These paths and variables make a line too long for cron. Use another --kind.")


def _systemd_quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _units(job: Job) -> tuple[str, str]:
    head = "[Unit]\nDescription=Brain's nightly Dream\n\n"
    variables = "".join(f"Environment={_systemd_quote(f'{k}={v}')}\n" for k, v in job.environment.items())
    command = " ".join(_systemd_quote(word).replace("$", "$$") for word in job.command)
    return (
        f"{head}[Service]\nType=oneshot\n{variables}ExecStart={command}\n",
        f"{head}[Timer]\nOnCalendar=*-*-* {job.hour:02}:{job.minute:02}:00\nPersistent=true\n\n"
        "[Install]\nWantedBy=timers.target\n",
    )


def _property_list(job: Job) -> str:
    fields = {
        "Label": entry_name(job.memory),
        "ProgramArguments": list(job.command),
        "EnvironmentVariables": dict(job.environment),
        "StartCalendarInterval": {"Hour": job.hour, "Minute": job.minute},
        "ProcessType": "Background",
    }
    return plistlib.dumps(fields).decode()


def install(job: Job, kind: str) -> list[str]:
    """Install the memory's only entry. Returns the other schedulers from which an entry was removed."""
    texts = entry_texts(job, kind)
    if kind == "cron":
        _set_cron_line(job.memory, _crontab_lines(_run_unchecked("crontab", "-l")), texts["crontab"])
    else:
        _install_files(job.memory, kind, texts)
    return [other for other in KINDS if other != kind and remove(job.memory, other)]


def _install_files(memory: Path, kind: str, texts: Mapping[str, str]) -> None:
    before = {file: file.read_bytes() if file.exists() else None for file in map(Path, texts)}
    try:
        for file in before:
            make_private_folder(file.parent)
            file.touch(mode=0o600)
            file.write_bytes(texts[str(file)].encode())
        _activate(memory, kind)
    except (SchedulerError, OSError):
        for file, data in before.items():
            if data is None:
                file.unlink(missing_ok=True)
            else:
                file.write_bytes(data)
        raise


def _activate(memory: Path, kind: str) -> None:
    """Load the installed files into the scheduler. POSIX only."""
    if kind == "systemd":
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", "--now", f"{entry_name(memory)}.timer")
    else:
        _unload(memory)
        _run("launchctl", "bootstrap", f"gui/{os.getuid()}", str(_files(memory, kind)[0]))


def _unload(memory: Path) -> None:
    """Unload the launchd entry, if it is loaded."""
    if sys.platform != "win32":
        _run_unchecked("launchctl", "bootout", f"gui/{os.getuid()}/{entry_name(memory)}")


def remove(memory: Path, kind: str) -> bool:
    """Remove the memory's entry from this scheduler. Returns whether there was one."""
    if kind == "cron":
        return _remove_cron_line(memory)
    files = [file for file in _files(memory, kind) if file.exists()]
    if not files:
        return False
    if kind == "systemd":
        _run("systemctl", "--user", "disable", "--now", f"{entry_name(memory)}.timer")
    else:
        _unload(memory)
    for file in files:
        file.unlink(missing_ok=True)
    if kind == "systemd":
        _run("systemctl", "--user", "daemon-reload")
    return True


def installed(memory: Path) -> Iterator[tuple[str, list[str]]]:
    """Each scheduler that has an entry for the memory, with the words of its command."""
    service, plist = (_files(memory, kind)[0] for kind in ("systemd", "launchd"))
    if service.exists():
        line = service.read_text(encoding="utf-8").partition("ExecStart=")[2].partition("\n")[0]
        yield "systemd", shlex.split(line.replace("%%", "%").replace("$$", "$"))
    if plist.exists():
        yield "launchd", list(plistlib.loads(plist.read_bytes()).get("ProgramArguments", ()))
    if shutil.which("crontab"):
        # Ignore a failure: the user has no crontab, or is not allowed one.
        for line in _run_unchecked("crontab", "-l").stdout.decode(errors="replace").splitlines():
            if line.rstrip().endswith(f" # {entry_name(memory)}") and not line.startswith("#"):
                yield "cron", shlex.split(line.replace("\\%", "%"))


def _remove_cron_line(memory: Path) -> bool:
    if shutil.which("crontab") is None:
        return False
    listed = _run_unchecked("crontab", "-l")
    if listed.returncode and b"not allowed" in listed.stderr:
        return False
    return _set_cron_line(memory, _crontab_lines(listed), "")


def _crontab_lines(listed: "subprocess.CompletedProcess[bytes]") -> list[bytes]:
    # Never treat an unreadable crontab as empty: it would be overwritten.
    if listed.returncode and not re.search(rb"no crontab for|can't open .*No such file", listed.stderr):
        raise _command_error(listed)
    return [line + b"\n" for line in listed.stdout.removesuffix(b"\n").split(b"\n") if listed.stdout]


def _set_cron_line(memory: Path, table: list[bytes], line: str) -> bool:
    """Replace the memory's line in the crontab. Returns whether the table changed."""
    mark = f" # {entry_name(memory)}".encode()
    ours = [index for index, row in enumerate(table) if row.rstrip().endswith(mark)]
    lines = [row for index, row in enumerate(table) if index not in ours]
    if line:
        lines.insert(ours[0] if ours else len(lines), line.encode())
    if lines != table:
        _run("crontab", "-", feed=b"".join(lines))
    return lines != table


def _run_unchecked(*command: str, feed: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    try:
        env = os.environ | {"LC_ALL": "C"}
        return subprocess.run(
            command, input=feed, capture_output=True, env=env, timeout=_TIMEOUT_SECONDS, check=False
        )
    except FileNotFoundError:
        raise SchedulerError(f"`{command[0]}` is not on the PATH. Choose another --kind.") from None
    except subprocess.TimeoutExpired:
        raise SchedulerError(
            f"`{shlex.join(command)}` gave no answer in {_TIMEOUT_SECONDS} seconds."
        ) from None


def _run(*command: str, feed: bytes = b"") -> None:
    if (result := _run_unchecked(*command, feed=feed)).returncode:
        raise _command_error(result)


def _command_error(result: "subprocess.CompletedProcess[bytes]") -> SchedulerError:
    cause = result.stderr.decode(errors="replace").strip() or f"exit status {result.returncode}"
    return SchedulerError(f"`{shlex.join(result.args)}` failed: {cause}")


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
                f"${name} may hold a secret, so it is not stored. Without it, an unattended Dream would "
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
