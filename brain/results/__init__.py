"""What `Memory`'s methods return. `--json` prints the same fields. Import them from here."""

from brain.hits import Context as Context
from brain.hits import Hit as Hit
from brain.results.reads import *  # noqa: F403
from brain.results.reasons import *  # noqa: F403
from brain.results.setup import *  # noqa: F403
from brain.results.writes import *  # noqa: F403
