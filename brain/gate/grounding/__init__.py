"""The grounding check: decides, without a model, whether a claim's evidence supports it.

`check` is the entry point, and `inputs` has its types. `parsing` and `vocabulary` analyse English text.
`sources` and `people` model the cited turns and their speakers. Each other module checks one way in which a
claim can differ from its evidence.
"""

from brain.gate.grounding.check import ground, is_grounded
from brain.gate.grounding.inputs import Evidence, Fault, Names, Statement

__all__ = ["Evidence", "Fault", "Names", "Statement", "ground", "is_grounded"]
