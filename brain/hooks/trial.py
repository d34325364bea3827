"""The owner's randomised trial: which conversations start without the index.

A conversation's arm is a salted hash of its id. It is also written down, in `.git`, since only that tells a
conversation in the trial from one that no hook saw. A record holds neither the id nor any text.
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
    """The chance that it had of being withheld."""


def enrol(root: Path, session: str, *, continues: bool) -> Enrolment | None:
    """None outside the trial. A conversation joins at its beginning or never, and keeps its arm."""
    settings = Settings.load()
    share = settings.share(TRIAL_SHARE)
    if not (share and session and git_folder(root).is_dir()):
        return None
    file = _record(root, session, settings)
    if (known := _read(file)) or continues:
        return known
    joined = Enrolment(int(file.name, 16) / 16**_DIGITS < share, share)
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(joined), encoding="ascii")
    return joined


def read_enrolment(root: Path, session: str, settings: Settings) -> Enrolment | None:
    return _read(_record(root, session, settings))


def _record(root: Path, session: str, settings: Settings) -> Path:
    return git_folder(root) / _FOLDER / short_hash(f"{settings.text('trial.salt')}\n{session}", _DIGITS)


def _read(file: Path) -> Enrolment | None:
    try:
        withheld, share = json.loads(file.read_bytes())
        return Enrolment(bool(withheld), float(share))
    except (FileNotFoundError, ValueError, TypeError):
        return None
