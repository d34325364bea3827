"""Long investigations in which observations are overturned: what is served afterwards, and what holds."""

from evals.investigation.measuring import Report, measure

__all__ = ["Report", "measure"]
