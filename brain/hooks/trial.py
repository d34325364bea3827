"""The owner's randomised trial, in which some conversations start without the index.

A salted hash of a conversation's id decides its arm. The arm is also saved in `.git`, to tell conversations
in the trial from those that no hook saw. The saved file holds neither the id nor any text.
"""

import json
from pathlib import Path
from typing import NamedTuple

from brain.formats.layout import short_hash
from brain.settings import TRIAL_SHARE, Settings
from brain.store.paths import git_folder

NOTICE = (
    f"The owner's trial ({TRIAL_SHARE}) withholds the pages, project notes and last conversations from this "
    "start. Preferences and search are as usual."
)

_FOLDER = "brain-trial"
_DIGITS = 16


class Enrolment(NamedTuple):
    withheld: bool
    share: float
    """The probability of being withheld when the conversation was enrolled."""


def enrol(root: Path, session: str, *, continues: bool) -> Enrolment | None:
    """The conversation's arm, or None outside the trial. Only a new conversation joins, and for good."""
    settings = Settings.load()
    share = settings.share(TRIAL_SHARE)
    if not (share and session and git_folder(root).is_dir()):
        return None
    file = _enrolment_file(root, session, settings)
    if (existing := _read(file)) or continues:
        return existing
    enrolment = Enrolment(int(file.name, 16) / 16**_DIGITS < share, share)
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(enrolment), encoding="ascii")
    return enrolment


def is_withheld(root: Path, session: str) -> bool:
    """Whether the conversation started without the index, in which case nothing is pushed to it either."""
    if not (git_folder(root) / _FOLDER).is_dir():
        return False
    settings = Settings.load()
    enrolment = read_enrolment(root, session, settings) if settings.share(TRIAL_SHARE) else None
    return bool(enrolment and enrolment.withheld)


def read_enrolment(root: Path, session: str, settings: Settings) -> Enrolment | None:
    return _read(_enrolment_file(root, session, settings))


def _enrolment_file(root: Path, session: str, settings: Settings) -> Path:
    return git_folder(root) / _FOLDER / short_hash(f"{settings.text('trial.salt')}\n{session}", _DIGITS)


def _read(file: Path) -> Enrolment | None:
    try:
        withheld, share = json.loads(file.read_bytes())
        return Enrolment(bool(withheld), float(share))
    except (FileNotFoundError, ValueError, TypeError):
        return None
