"""Whether anyone but the owner can reach a memory, or what Brain keeps beside it."""

from functools import partial
from pathlib import Path

from brain.doctor.results import State
from brain.doctor.visit import Note, Notes, mend
from brain.ops.creating import is_open_to_others, keep_to_owner
from brain.settings import settings_file
from brain.store.paths import state_folder


def check(memory: list[Path], dry_run: bool) -> Notes:
    """`memory` is its folders: the tree's, and Git's where that lies elsewhere."""
    # What the state folder holds has modes of its own, so a readable one gives only names away.
    places: list[tuple[Path, State]] = [
        *((folder, "fault") for folder in memory),
        (settings_file(), "fault"),
        (state_folder(), "warning"),
    ]
    for path, state in places:
        if path.exists() and is_open_to_others(path):
            problem = f"{path} is open to other users."
            note = mend(dry_run, problem, "make it yours alone", partial(keep_to_owner, path), state)
            if note.state == "mended" and is_open_to_others(path):
                note = Note(state, problem, "Its file system keeps no modes. Move it to one that does.")
            yield note
