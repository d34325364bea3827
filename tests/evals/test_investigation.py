import json

import pytest
from typer.testing import CliRunner

from brain.cli.commands.evaluation.command import app
from brain.errors import UsageError
from brain.truth import maintenance
from evals.investigation.events import Concluded, Inferred, Overturned, generate_events
from evals.investigation.judge import Atom, Judge, Note
from evals.investigation.runner import RetrievalBaseline, measure


def atom(relation, *arguments):
    return Atom(relation, arguments)


EXPOSED, LEAKED, BROKEN = (atom(name, "alder") for name in ("exposed", "leaked", "compromised"))
AMBER, CORAL, FLAWED = atom("runs", "alder", "amber"), atom("runs", "alder", "coral"), atom("flawed", "amber")
NOTES = [Note(n, n, observation) for n, observation in enumerate((EXPOSED, LEAKED, AMBER, FLAWED, CORAL), 1)]


def overturned(note, holds=()):
    return Overturned(note, "claim", 9, frozenset(holds), BROKEN)


def test_the_judge_on_a_case_worked_by_hand():
    judge = Judge()
    judge.notes += NOTES
    assert judge.holds() == {EXPOSED, LEAKED, CORAL, FLAWED, BROKEN, atom("breaches", 1)}
    assert judge.grounds(BROKEN) == {EXPOSED, LEAKED}
    judge.overturned.add(NOTES[1])
    assert judge.holds() == {EXPOSED, CORAL, FLAWED, atom("contained", "alder")}
    judge.overturned.add(NOTES[4])
    assert {AMBER, BROKEN} <= judge.holds()
    judge.notes.append(Note(6, 6, atom("patched", "alder")))
    assert BROKEN not in judge.holds()


def test_the_baseline_applies_corrections_but_cannot_derive():
    baseline, known = RetrievalBaseline(), {EXPOSED, LEAKED, AMBER, CORAL, BROKEN}
    for event in (*NOTES, Concluded(BROKEN, frozenset({EXPOSED, LEAKED}))):
        baseline.record(event)
    assert baseline.served(known) == known - {AMBER}
    baseline.record(overturned(NOTES[1]))
    baseline.record(overturned(NOTES[4]))
    assert baseline.served(known) == {EXPOSED, AMBER}
    baseline.record(Note(6, 10, LEAKED))
    assert baseline.served(known) == known - {CORAL}


def test_a_story_has_every_kind_of_event():
    events = list(generate_events("0/0", 15))
    assert {type(event) for event in events} == {Note, Concluded, Inferred, Overturned}
    hows = [event.how for event in events if isinstance(event, Overturned)]
    assert len(hows) == 15 and set(hows) == {"claim", "fact", "session", "ended"}
    observed = [event.atom for event in events if isinstance(event, Note)]
    assert len(set(observed)) < len(observed)


@pytest.fixture
def short_story(monkeypatch):
    """A password leak is retracted, so the host was only reached and never compromised."""
    stopped = atom("contained", "alder")
    events = [
        NOTES[0],
        Concluded(stopped, frozenset({EXPOSED})),
        NOTES[1],
        Concluded(BROKEN, frozenset({EXPOSED, LEAKED})),
        Inferred(atom("ticket", 101), (BROKEN, NOTES[0])),
        overturned(NOTES[1], {EXPOSED, stopped}),
    ]
    monkeypatch.setattr("evals.investigation.runner.generate_events", lambda seed, retractions: events)


def test_the_command_reports_nothing_stale_or_lost(short_story):
    run = CliRunner().invoke(
        app, ["investigate", "--retractions", "1", "--jobs", "1", "--json"], catch_exceptions=False
    )
    report = json.loads(run.stdout)
    assert report["brain"].keys() == {"retractions", "stale", "lost", "valid"}
    assert (report["brain"]["retractions"], report["brain"]["lost"], report["brain"]["valid"]) == (1, 0, 2)
    for channel in ("query", "claims", "files", "context", "page search", "search"):
        assert report["channels"][channel]["stale"] == 0


def test_a_memory_that_never_closes_is_caught(short_story, monkeypatch):
    monkeypatch.setattr(maintenance, "_conditional_updates", lambda *_: [])
    report = measure(1)
    assert report.brain.stale == report.channels["claims"].stale == report.channels["files"].stale == 2
    assert all(report.channels[name].stale for name in ("context", "search", "page search"))
    assert "investigation 0/0, retraction 1: stale in files: compromised(alder)" in report.examples


def test_a_memory_that_never_reopens_is_caught(short_story, monkeypatch):
    real = maintenance._conditional_updates
    monkeypatch.setattr(
        maintenance,
        "_conditional_updates",
        lambda *arguments: [change for change in real(*arguments) if change.closed],
    )
    report = measure(1)
    assert report.brain.lost == report.channels["claims"].lost == report.channels["files"].lost == 1


def test_nothing_to_measure_is_refused():
    with pytest.raises(UsageError, match="at least 1"):
        measure(0)
