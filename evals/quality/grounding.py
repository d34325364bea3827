"""Measure how many true claims grounding accepts, and how many falsified ones it refuses, on LoCoMo."""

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
from evals.quality.mutations import MUTATIONS, ClaimSample, Mutation, denials, remove_negation, with_pronoun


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
    """LoCoMo's observations, as claims that cite their turns."""
    accepted_with_pronoun: Count
    """The accepted observations, reworded to start with a pronoun on the speaker's page."""
    accepted_denials: Count
    """The negative sentences of the cited turns, restated in the third person."""
    refused: tuple[Count, ...]
    """The accepted observations, falsified by each mutation that applies."""
    faults: tuple[Count, ...]
    """The refused observations, by finding code."""


def measure(path: Path | str, seed: int = 0) -> Report:
    random = Random(seed)
    judged = [
        (sample, _faults(sample))
        for conversation in locomo.load(path)
        for sample in _samples(conversation, random)
    ]
    accepted = [sample for sample, faults in judged if not faults]
    codes = Counter(code for _, faults in judged for code in sorted({fault.code for fault in faults}))
    reworded = [changed for sample in accepted if (changed := with_pronoun(sample, random))]
    mutants = {kind: _mutants(mutate, accepted, random) for kind, mutate in MUTATIONS.items()}
    all_denials = list({denial.text: denial for sample, _ in judged for denial in denials(sample)}.values())
    accepted_denials = [sample for sample in all_denials if _is_accepted(sample)]
    mutants["negation removed from a restated turn"] = _mutants(remove_negation, accepted_denials, random)
    return Report(
        accepted=Count("observations", len(accepted), len(judged)),
        accepted_with_pronoun=Count(
            "with a pronoun", sum(_is_accepted(sample) for sample in reworded), len(reworded)
        ),
        accepted_denials=Count("restated denials", len(accepted_denials), len(all_denials)),
        refused=_refused(mutants),
        faults=tuple(Count(code, count, len(judged)) for code, count in codes.most_common()),
    )


def _mutants(mutate: Mutation, samples: Sequence[ClaimSample], random: Random) -> list[ClaimSample]:
    return [mutant for sample in samples if (mutant := mutate(sample, random))]


def _refused(mutants: Mapping[str, Sequence[ClaimSample]]) -> tuple[Count, ...]:
    """Count refusals by kind. Mutants are checked in turn order, since the gate caches recent turns."""
    pairs = [(kind, mutant) for kind, group in mutants.items() for mutant in group]
    pairs.sort(key=lambda pair: [(item.session.id, item.turn) for item in pair[1].evidence])
    hits = Counter(kind for kind, mutant in pairs if not _is_accepted(mutant))
    return tuple(Count(kind, hits[kind], len(group)) for kind, group in mutants.items())


def _faults(sample: ClaimSample) -> list[Fault]:
    return ground(sample.statement, sample.evidence, Names())


def _is_accepted(sample: ClaimSample) -> bool:
    return is_grounded(sample.statement, sample.evidence, Names())


def _samples(conversation: locomo.Conversation, random: Random) -> Iterator[ClaimSample]:
    """Yield each observation, in a note or on its speaker's page, quoting each turn or its opening."""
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
        yield ClaimSample(statement, tuple(evidence), observation.speaker, other, list(sessions.values()))


def _session(entry: dict[str, Any]) -> Session:
    turns = (
        Turn(number, "user", message["content"], speaker=message["name"])
        for number, message in enumerate(entry["messages"], start=1)
    )
    return Session(entry["id"], tuple(turns), started=datetime.fromisoformat(entry["started"]))
