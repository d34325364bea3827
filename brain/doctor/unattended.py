"""What runs with nobody watching: hosts' hooks and the nightly Dream."""

import shutil
from pathlib import Path

from brain.connect.status import connections
from brain.doctor.visit import DAY, Note, Notes, age, first_few
from brain.store import capture_queue, failures
from brain.text.words import counted
from dream import schedule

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
    failed = failures.list_recent(root)
    yield from first_few(
        (Note("warning", f"{e.time} hook {e.event}: {e.reason}", remedy) for e in failed), remedy
    )
    if root and (due := capture_queue.list_due(root)):
        yield Note("warning", f"{counted(len(due), 'conversation')} queued for import.", "Run `brain dream`.")


def nightly(root: Path) -> Notes:
    entries, again = dict(schedule.installed(root)), "Run `brain dream schedule --install` again."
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
    log = schedule.log_of(root)
    if entries and (days := int(age(log) // DAY)) >= _MISSED_NIGHTS:
        yield Note("warning", f"The nightly Dream last ran {days} days ago.", f"Read {log}. {again}")
