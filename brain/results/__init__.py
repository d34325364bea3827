"""The results that `Memory`'s methods return. `--json` prints the same fields. Import them from here."""

from brain.hits import Context as Context
from brain.hits import Hit as Hit
from brain.results.inbox import *  # noqa: F403
from brain.results.reads import *  # noqa: F403
from brain.results.reasoning import *  # noqa: F403
from brain.results.writes import *  # noqa: F403
