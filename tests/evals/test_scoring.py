"""Scorers and intervals, on cases worked out by hand."""

import random
from datetime import UTC, datetime

import pytest
from seeding import seeded

from evals.cases import Check, Question
from evals.intervals import mean_of, paired_difference
from evals.readers import Reading, Seen
from evals.studies.figures import StudyConditions, Trial, summarise
from evals.studies.html_report import page
from evals.studies.scoring import (
    Prices,
    contains_all,
    evidence_scores,
    fama,
    locomo_f1,
    score,
    strip_citations,
)

SETTING = StudyConditions(data="made up", seed=7, engine="offline", reader="nobody")


def question(answer="Ghent", kind="single-hop", **more):
    return Question(
        id="q", text="?", kind=kind, asked=datetime(2026, 1, 1, tzinfo=UTC), answer=answer, **more
    )


@pytest.mark.parametrize(
    ("kind", "gold", "given", "expected"),
    [
        ("single-hop", "Painting and the dogs", "painted a dog!", 1),
        ("temporal", "7 May 2023", "May 2023\nOn the 7 th, it seems.", 0.8),
        ("single-hop", "tea", "tea tea tea", 0.5),
        ("single-hop", "tea", "", 0),
        ("multi-hop", "pottery, camping trips, swimming", "camping, pottery", (1 + 2 / 3 + 0) / 3),
        ("open-domain", "Likely no; she prefers tea", "no", 2 / 3),
        ("false premise", None, "That is not mentioned.", 1),
        ("false premise", None, "**False premise:** it was Ana", 1),
        ("false premise", None, "An unknown author", 0),
    ],
)
def test_locomo_f1(kind, gold, given, expected):
    assert locomo_f1(question(gold, kind), given) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("present", "forgotten", "expected"),
    [("yyyn", "", 0.75), ("yyyn", "nnnyyy", 0.75 - 0.6 * 0.5), ("yy", "nn", 1), ("nn", "yy", 0)],
)
def test_fama(present, forgotten, expected):
    judged = [(Check("?"), verdict == "y") for verdict in present]
    judged += [(Check("?", None, False, True), verdict == "y") for verdict in forgotten]
    assert fama(judged) == pytest.approx(expected)


def test_spellings_are_whole_words_and_whole_numbers():
    assert contains_all("Three: GHENT, Delft.", [["3", "three"], ["Ghent"]])
    assert not any(contains_all(text, [["3"]]) for text in ("13", "3.5", "3rd"))
    assert not contains_all("Ghent", [["Ghent"], ["Delft"]])


@pytest.mark.parametrize(
    ("answer", "right", "stale"),
    [("Ghent, not Delft", 1, 0), ("Delft\nGhent came up too.", 0, 1), ("Unknown: perhaps Ghent", 0, 0)],
)
def test_answers_scored_by_code(answer, right, stale):
    asked = question(must_have=(("Ghent",),), outdated=("Delft",))
    reading = Reading(answer=answer, tokens=1000, output_tokens=100)
    scores = score("personas", asked, reading, prices=Prices(2, 10))
    assert scores == {"accuracy": right, "stale answer": stale, "tokens": 1000, "cost": pytest.approx(0.0028)}


def test_evidence_measures():
    new, again, other, old = ("b", 1), ("c", 4), ("d", 2), ("a", 1)
    asked = question(
        evidence=(frozenset({new, again}), frozenset({other})), outdated_evidence=frozenset({old})
    )

    def scores(**seen):
        return list(evidence_scores(asked, Seen(**{k: frozenset(v) for k, v in seen.items()})).values())

    assert scores(turns={new, again}) == [0.5, 1, 0]
    assert scores(cited={again, other}) == [1, 0, 1]
    assert scores(turns={new, other, old}) == [1, 1, 0]
    assert scores(turns={new, other, old}, closed={old}) == [1, 1, 1]
    by_session = question(evidence=(frozenset({("b", None)}),))
    assert evidence_scores(by_session, Seen(turns=frozenset({("b", 9)})))["evidence recall"] == 1


def test_sources_are_cut_from_an_answer():
    cited = "[[ana|Ana]] [c:p9d3w1za8r] pots (see knowledge/entities/ana.md) [s1#t3] (twice) [1]"
    assert strip_citations(cited) == "Ana pots (twice) [1]"


def test_an_interval_is_students_for_independent_values():
    # The standard error of 1 to 5 is the root of 1/2, and t for 4 degrees of freedom is 2.776.
    interval = mean_of([1, 2, 3, 4, 5])
    assert (interval.mean, interval.high - 3) == (3, pytest.approx(2.776 * 0.5**0.5, rel=0.05))
    assert mean_of([4]).low is None


def test_many_questions_of_few_memories_prove_little():
    first, second = [1] * 40 + [0] * 20, [0] * 40 + [1] * 20
    assert paired_difference(first, second).clear
    assert not paired_difference(first, second, "a" * 20 + "b" * 20 + "c" * 20).clear
    assert not paired_difference([1, 1], [0, 0]).clear


@seeded(first=1)
def test_intervals_cover_the_truth_about_as_often_as_they_claim(seed):
    rng, covered = random.Random(seed), 0
    for _ in range(300):
        values = [shift + rng.gauss(0, 1) for shift in (rng.gauss(0, 1) for _ in "abcde") for _ in "1234"]
        interval = mean_of(values, sorted("abcde" * 4))
        covered += interval.low <= 0 <= interval.high
    assert 0.91 < covered / 300 < 0.99


def trial(name, arm, run, value, kind="k"):
    return Trial(case="m", question=name, kind=kind, arm=arm, run=run, scores={"accuracy": value})


def test_runs_are_averaged_and_only_shared_questions_are_paired():
    trials = [trial("1", "a", 1, 1), trial("1", "a", 2, 0), trial("2", "a", 1, 1), trial("1", "b", 1, 0)]
    first, second = summarise("t", SETTING, trials).figures[:2]
    assert (first.value.mean, first.value.count, first.by_run) == (0.75, 2, (1, 0))
    assert (second.lead.mean, second.lead.count) == (0.5, 1)


def test_the_page_escapes_text_and_names_each_figures_setting():
    markup = '"><script>alert(1)</script>'
    setting = StudyConditions(data=markup, seed=7, engine="offline", reader=markup)
    trials = [trial(name, arm, 1, int(name), markup) for name in "01" for arm in (markup, "b")]
    text = page([summarise(markup, setting, trials, [markup])])
    assert (
        "<script" not in text
        and text.count("<svg") == text.count("engine offline") == text.count("seed 7") == 1
    )
