"""What runs with nobody watching: hosts' hooks and the nightly Dream."""

import plistlib
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from brain.formats import layout
from brain.store import capture_queue
from brain.text.words import counted
from dream import schedule
from dream.doctor.visit import DAY, Note, Notes, age, first_few
from sandbox.connect.planning import connections

_MISSED_NIGHTS = 3


def hosts(root: Path | None) -> Notes:
    for each in connections():
        if each.state == "broken":
            yield Note(
                "fault", f"{each.host}: {' '.join(each.problems)}", f"Run `brain connect {each.host}`."
            )
        elif each.state == "connected":
            elsewhere = f" to {each.memory}" if each.memory != str(root) else ""
            yield Note("ok", f"{each.host} is connected{elsewhere}.")
    remedy = "Once the cause is gone, `brain hook status --clear` drops this."
    failures = capture_queue.failures(root)
    yield from first_few(
        (Note("warning", f"{e.time} hook {e.event}: {e.reason}", remedy) for e in failures), remedy
    )
    if root and (due := capture_queue.due(root)):
        yield Note("warning", f"{counted(len(due), 'conversation')} queued for import.", "Run `brain dream`.")


def nightly(root: Path) -> Notes:
    entries, again = dict(_entries(root)), "Run `brain dream schedule --install` again."
    if not entries:
        yield Note("ok", "No nightly Dream is scheduled.")
    for kind, words in entries.items():
        program = words[words.index("-P") - 1] if "-P" in words else None
        if program is None or not shutil.which(program):
            yield Note(
                "fault", f"The {kind} entry runs {program or 'something'}, which cannot be run.", again
            )
    if len(entries) > 1:
        yield Note("warning", f"Dream is scheduled twice: by {' and '.join(entries)}.", again)
    log = root / layout.LOCAL / schedule._LOG
    if entries and (days := int(age(log) // DAY)) >= _MISSED_NIGHTS:
        yield Note("warning", f"The nightly Dream last ran {days} days ago.", f"Read {log}. {again}")


def _entries(root: Path) -> Iterator[tuple[str, list[str]]]:
    """The words of the command that each scheduler has for this memory."""
    service, plist = (schedule._files(root, kind)[0] for kind in ("systemd", "launchd"))
    if service.exists():
        line = service.read_text(encoding="utf-8").partition("ExecStart=")[2].partition("\n")[0]
        yield "systemd", shlex.split(line.replace("%%", "%").replace("$$", "$"))
    if plist.exists():
        yield "launchd", list(plistlib.loads(plist.read_bytes()).get("ProgramArguments", ()))
    if shutil.which("crontab"):
        # It fails where the user has no table, or may not have one.
        for line in schedule._attempt("crontab", "-l").stdout.decode(errors="replace").splitlines():
            if line.rstrip().endswith(f" # {schedule.name_of(root)}") and not line.startswith("#"):
                yield "cron", shlex.split(line.replace("\\%", "%"))
