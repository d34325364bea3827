"""What a long-lived reader keeps of its reasoning between questions."""

import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from brain.truth.world import World


@dataclass(slots=True)
class Kept:
    """The last world, and the state of the files that it was made from. Use them only under the lock."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    state: object = None
    world: "World | None" = None
