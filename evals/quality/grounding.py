"""How many true claims grounding accepts, and how many falsified ones it refuses, on LoCoMo."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from random import Random
from typing import Any

from brain.formats.session import Session, Turn
from brain.gate.grounding import Evidence, Fault, Names, Statement, ground, is_grounded
from evals.datasets import locomo
from evals.quality.mutations import MUTATIONS, Mutation, Specimen, denials, remove_negation, with_pronoun


@dataclass(frozen=True, slots=True)
class Count:
    kind: str
    hits: int
    total: int

    @property
    def rate(self) -> float | None:
        return self.hits / self.total if self.total else None


@dataclass(frozen=True, slots=True)
class Report:
    accepted: Count
    """Of the observations, as claims on their turns."""
    accepted_with_pronoun: Count
    """Of those accepted, reworded to open with a pronoun on the speaker's page."""
    accepted_denials: Count
    """Of the cited turns' own negative sentences, put in the third person."""
    refused: tuple[Count, ...]
    """Of those accepted, falsified in each way that applies to them."""
    faults: tuple[Count, ...]
    """The observations refused, by code."""


def measure(path: Path | str, seed: int = 0) -> Report:
    random = Random(seed)
    judged = [
        (specimen, _faults(specimen))
        for conversation in locomo.load(path)
        for specimen in _specimens(conversation, random)
    ]
    accepted = [specimen for specimen, faults in judged if not faults]
    codes = Counter(code for _, faults in judged for code in sorted({fault.code for fault in faults}))
    reworded = [changed for specimen in accepted if (changed := with_pronoun(specimen, random))]
    mutants = {kind: _mutants(mutate, accepted, random) for kind, mutate in MUTATIONS.items()}
    denying = list({denial.text: denial for specimen, _ in judged for denial in denials(specimen)}.values())
    upheld = [specimen for specimen in denying if _is_accepted(specimen)]
    mutants["negation removed from a restated turn"] = _mutants(remove_negation, upheld, random)
    return Report(
        accepted=Count("observations", len(accepted), len(judged)),
        accepted_with_pronoun=Count(
            "with a pronoun", sum(_is_accepted(specimen) for specimen in reworded), len(reworded)
        ),
        accepted_denials=Count("restated denials", len(upheld), len(denying)),
        refused=_refused(mutants),
        faults=tuple(Count(code, count, len(judged)) for code, count in codes.most_common()),
    )


def _mutants(mutate: Mutation, specimens: Sequence[Specimen], random: Random) -> list[Specimen]:
    return [mutant for specimen in specimens if (mutant := mutate(specimen, random))]


def _refused(mutants: Mapping[str, Sequence[Specimen]]) -> tuple[Count, ...]:
    """Judged turn by turn and not kind by kind, since the gate keeps its reading of the last few turns."""
    every = [(kind, mutant) for kind, found in mutants.items() for mutant in found]
    every.sort(key=lambda pair: [(item.session.id, item.turn) for item in pair[1].evidence])
    hits = Counter(kind for kind, mutant in every if not _is_accepted(mutant))
    return tuple(Count(kind, hits[kind], len(found)) for kind, found in mutants.items())


def _faults(specimen: Specimen) -> list[Fault]:
    return ground(specimen.statement, specimen.evidence, Names())


def _is_accepted(specimen: Specimen) -> bool:
    return is_grounded(specimen.statement, specimen.evidence, Names())


def _specimens(conversation: locomo.Conversation, random: Random) -> Iterator[Specimen]:
    """Each observation, in a note or on its speaker's page, quoting all of each turn or its opening."""
    sessions = {entry["id"]: _session(entry) for entry in conversation.sessions}
    for observation in conversation.observations:
        evidence = []
        for session_id, number in observation.evidence:
            words = sessions[session_id].turns[number - 1].text.split()
            evidence.append(
                Evidence(sessions[session_id], number, " ".join(random.choice([words, words[:12]])))
            )
        statement = Statement(observation.text, subject=random.choice([None, observation.speaker]))
        other = next(name for name in conversation.speakers if name != observation.speaker)
        yield Specimen(statement, tuple(evidence), observation.speaker, other, list(sessions.values()))


def _session(entry: dict[str, Any]) -> Session:
    turns = (
        Turn(number, "user", message["content"], speaker=message["name"])
        for number, message in enumerate(entry["messages"], start=1)
    )
    return Session(entry["id"], tuple(turns), started=datetime.fromisoformat(entry["started"]))
