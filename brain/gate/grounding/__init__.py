"""Whether a claim's evidence carries it, judged without a model."""

from brain.gate.grounding.check import ground
from brain.gate.grounding.inputs import Evidence, Fault, Names, Statement

__all__ = ["Evidence", "Fault", "Names", "Statement", "ground"]
