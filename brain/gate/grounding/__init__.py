"""Whether a claim's evidence carries it, judged without a model.

`reading`, `exchanges` and `orders` read English, with the words in `vocabulary`. `sources`,
`people`, `quoting` and `topics` say what the evidence holds. `checks` compare the two, and `check` chooses
among them.
"""

from brain.gate.grounding.check import ground, is_grounded
from brain.gate.grounding.inputs import Evidence, Fault, Names, Statement

__all__ = ["Evidence", "Fault", "Names", "Statement", "ground", "is_grounded"]
