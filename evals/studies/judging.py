"""What a judge is shown. It holds nothing of the arm, and equal replies are one item with one verdict."""

import json
import re
from dataclasses import dataclass

from evals.datasets.cases import Check, Question
from evals.readers import prompt
from evals.studies.records import digest
from evals.studies.scoring import strip_citations
from sandbox.agent.budget import Budget
from sandbox.agent.loop import Agent
from sandbox.agent.model import Model, ModelError

_VERDICT = re.compile(r"\W*(yes|no)\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Item:
    """What a judge is shown. It does not reveal the arm, and identical replies share one verdict."""

    question: str
    reference: str | None
    reply: str
    test: str

    @property
    def id(self) -> str:
        return "j" + digest(self.question, self.reference, self.reply, self.test)[:10]

    def shown(self) -> dict[str, str]:
        reference = {} if self.reference is None else {"reference": self.reference}
        return {"question": self.question, **reference, "reply": self.reply, "test": self.test}


def item_for(question: Question, check: Check, answer: str) -> Item:
    return Item(question.text, check.reference, strip_citations(answer), check.test)


def verdict_of(item: Item, model: Model, spending: Budget) -> bool:
    """Ask the judge. A reply that is neither yes nor no raises, rather than counting as no."""
    agent = Agent(model, f"{prompt('judge')}\n\nReply with yes or no, and nothing else.", (), spending)
    for request in (json.dumps(item.shown(), ensure_ascii=False, indent=1), "Only yes or no, please."):
        if match := _VERDICT.match(reply := agent.run(request)):
            return match[1].lower() == "yes"
    raise ModelError(f"The judge said neither yes nor no: {reply[:200]!r}")
