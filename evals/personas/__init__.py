"""Invented people, months of their chats with an assistant, and questions whose evidence is known."""

from evals.personas.generating import generate
from evals.personas.plots import KINDS

__all__ = ["KINDS", "generate"]
