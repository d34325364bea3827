"""Whether a claim's evidence carries it, judged without a model."""

from brain.gate.grounding.check import ground, is_verbatim
from brain.gate.grounding.inputs import Evidence, Fault, Names, Statement

__all__ = ["Evidence", "Fault", "Names", "Statement", "ground", "is_verbatim"]
