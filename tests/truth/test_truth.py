from datetime import date
from decimal import Decimal
from random import Random

import pytest
from seeding import seeded
from staging import NADIA, S1, Staged, page
from support import drop_lines, edit, git, imported, session

from brain import BrainError, NotFoundError, RefusedError, UsageError


@pytest.fixture
def rules(memory, tmp_path):
    def add(text, name="mine"):
        (tmp_path / f"{name}.dl").write_text(text)
        return memory.add_rules(tmp_path / f"{name}.dl")

    return add


def add_fact(memory, fact, **options):
    return memory.remember(f"It is so that {fact}", facts=[fact], **options).id


def status(memory, claim_id):
    return next(claim.status for claim in memory.claims(all=True) if claim.id == claim_id)


def values(memory, goal, **options):
    return [value for answer in memory.query(goal, **options) for value in answer.values()]


def test_a_retraction_reaches_every_copy_in_one_commit_and_undo_lifts_it(memory, rules):
    rules("open(C) :- candidate(C), not ruled_out(C).")
    premise = add_fact(memory, "candidate(c3)")
    lead = memory.remember("Lead three is open.", when="open(c3)", facts=["worth(c3)"]).id
    onward = memory.remember("So we try it.", subject="Plan", when="worth(c3)").id
    memory.dream()
    head = git(memory.path, "rev-parse", "HEAD")
    result = memory.retract(premise)
    assert set(result.closed) == {premise, lead, onward}
    assert git(memory.path, "rev-parse", "HEAD~1") == head
    lines = git(memory.path, "grep", "-h", "Lead three is open.*<!-- c:").splitlines()
    assert lines
    assert all("~~Lead three is open.~~ No longer derivable" in line for line in lines)
    assert "Lead three" not in (memory.path / "knowledge/index.md").read_text()
    assert set(memory.undo().reopened) == {premise, lead, onward}
    assert set(memory.remember("Three is out.", facts=["ruled_out(c3)"]).closed) == {lead, onward}
    assert memory.lint().ok


def test_other_support_keeps_a_claim_and_mutual_support_does_not(memory, rules):
    rules("wet :- rain.\nwet :- hose.")
    rain, hose = add_fact(memory, "rain"), add_fact(memory, "hose")
    mud = memory.remember("It is muddy.", when="wet", facts=["mud"]).id
    loop = memory.remember("So it is wet.", when="mud", facts=["wet"]).id
    first, second = (rain, hose) if "rain" in str(memory.why("wet")) else (hose, rain)
    assert set(memory.retract(first).survived) == {mud, loop}
    assert set(memory.retract(second).closed) == {second, mud, loop}
    assert memory.query("wet") == []


def test_a_false_condition_lands_closed_and_names_a_near_miss(memory):
    add_fact(memory, "depends_on(a, b)")
    with pytest.warns(UserWarning, match="depends_on/2"):
        assert memory.remember("A needs B.", when="depend_on(a, b)").status == "unsupported"


# A job arrives after, before or between those that are known.
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (0, 2, 1)])
def test_supersession_is_the_same_in_any_order(memory, order):
    jobs = [("acme", "2022"), ("globex", "2024-03"), ("northwind", "2026-06-01")]
    ids = {jobs[n][0]: add_fact(memory, f"works_at(nadia, {jobs[n][0]})", since=jobs[n][1]) for n in order}
    assert [(p.since, p.until, p.status) for p in memory.timeline("works_at(nadia, X)")] == [
        ("2022-01-01", "2024-03-01", "superseded"),
        ("2024-03-01", "2026-06-01", "superseded"),
        ("2026-06-01", None, "current"),
    ]
    assert {c.id: c.by for c in memory.claims(all=True)} == {
        ids["acme"]: ids["globex"],
        ids["globex"]: ids["northwind"],
        ids["northwind"]: None,
    }
    assert values(memory, "works_at(nadia, X)", as_of="2024-03-01") == ["globex"]
    assert values(memory, "former_employer(nadia, X)") == ["acme", "globex"]
    assert memory.retract(ids["northwind"]).reopened == (ids["globex"],)
    assert values(memory, "days_employed(nadia, globex, N)", as_of="2024-03-11") == [10]


def test_unrelated_facts_all_stand_and_two_remembers_in_a_second_are_ordered(memory):
    for fact in (
        "uses(ann, postgres)",
        "uses(ann, redis)",
        "uses(bob, mysql)",
        "lives_in(ann, oslo)",
        "lives_in(ann, rome)",
    ):
        add_fact(memory, fact)
    assert len(memory.query("uses(P, T)")) == 3
    assert (values(memory, "lives_in(ann, X)"), memory.status().conflicts) == (["rome"], ())


def test_two_values_at_one_time_are_a_conflict_in_dreams_brief(memory, cli):
    ids = [add_fact(memory, f"lives_in(ann, {city})", since="2026-01") for city in ("oslo", "rome")]
    (conflict,) = memory.status().conflicts
    assert (set(conflict.claims), len(memory.claims())) == (set(ids), 2)
    assert conflict.message in cli("--memory", memory.path, "dream", "begin", "--json").json["brief"]
    memory.retract(ids[0])
    assert memory.status().conflicts == ()


def test_a_future_value_takes_over_when_its_time_comes(memory, monkeypatch):
    old = add_fact(memory, "lives_in(ann, oslo)", since="2020")
    add_fact(memory, "lives_in(ann, rome)", since="2200")
    assert (values(memory, "lives_in(ann, X)"), status(memory, old)) == (["oslo"], "current")
    monkeypatch.setattr("time.time", lambda: 7_300_000_000.0)
    assert values(memory, "lives_in(ann, X)") == ["rome"]
    memory.dream()
    assert status(memory, old) == "superseded"


def test_ended_keeps_the_past_and_wrong_does_not(memory):
    for thing in ("tea", "coffee"):
        add_fact(memory, f"likes(ann, {thing})", since="2020")
    memory.retract("likes(ann, tea)", at="2024")
    memory.retract("likes(ann, coffee)")
    assert (values(memory, "likes(ann, X)"), values(memory, "likes(ann, X)", as_of="2022")) == ([], ["tea"])
    assert [claim.until for claim in memory.claims(all=True)] == [None, None]


def test_known_at_and_changes(memory, rules):
    rules("path(X, Y) :- edge(X, Y).\npath(X, Z) :- path(X, Y), edge(Y, Z).")
    add_fact(memory, "edge(a, b)")
    edge = add_fact(memory, "edge(b, c)")
    then = memory.log()[0].commit
    memory.retract(edge)
    add_fact(memory, "edge(b, d)")
    assert values(memory, "path(a, X)", known_at=then) == ["b", "c"]
    with pytest.warns(UserWarning, match="nothing defines"):
        assert memory.query("path(a, X)", known_at="2001") == []
    changes = memory.changes(then)
    assert (changes.added, changes.removed) == (
        ("edge(b, d)", "path(a, d)", "path(b, d)"),
        ("edge(b, c)", "path(a, c)", "path(b, c)"),
    )
    assert [claim.id for claim in changes.closed] == [edge]


def test_what_if_changes_nothing(memory, rules):
    rules(":- lives_in(P, mars), human(P).")
    home = add_fact(memory, "lives_in(ann, oslo)", since="2020")
    add_fact(memory, "human(ann)")
    head = git(memory.path, "rev-parse", "HEAD")
    changes = memory.what_if(add=["lives_in(ann, mars)"])
    assert (changes.added, changes.removed) == (("lives_in(ann, mars)",), ("lives_in(ann, oslo)",))
    assert ([claim.id for claim in changes.closed], len(changes.violations)) == ([home], 1)
    assert (git(memory.path, "rev-parse", "HEAD"), git(memory.path, "status", "--porcelain")) == (head, "")


def test_a_derived_facts_timeline(memory, rules):
    rules("colleague(A, B) :- works_at(A, O), works_at(B, O), A != B.")
    add_fact(memory, "works_at(ann, acme)", since="2020")
    add_fact(memory, "works_at(bob, acme)", since="2022")
    add_fact(memory, "works_at(bob, globex)", since="2024")
    assert [(p.fact, p.since, p.until) for p in memory.timeline("colleague(ann, _)")] == [
        ("colleague(ann, bob)", "2022-01-01", "2024-01-01")
    ]
    assert len(memory.timeline("Bob")) == 2


def test_values_are_typed_and_equal_amounts_all_count(memory, cli):
    for day, amount in enumerate(("4", "4", "3", "3", "2.50"), 1):
        add_fact(memory, f"spent(owner, coffee, {amount}, 2026-03-0{day})")
    assert values(memory, "total_spent(owner, coffee, N)") == [Decimal("16.5")]
    assert values(memory, "spent(owner, _, 3, D)") == [date(2026, 3, 3), date(2026, 3, 4)]
    done = cli("--memory", memory.path, "query", "spent(P, _, N, D), N < 3", "--json")
    assert done.json == [{"P": "owner", "N": 2.5, "D": "2026-03-05"}]
    assert len(memory.why("total_spent(owner, coffee, 16.5)").premises) == 5


def test_a_constraint_refuses_only_what_newly_breaks_it(memory, rules):
    rules(":- viable(P), not_viable(P).")
    first = add_fact(memory, "viable(plan)")
    with pytest.raises(RefusedError, match=f"constraint.*{first}"):
        add_fact(memory, "not_viable(plan)")
    with pytest.raises(RefusedError, match="constraint"):
        rules(":- viable(plan).", "stricter")
    (memory.path / "knowledge/rules/by-hand.dl").write_text(":- viable(plan).\n")
    add_fact(memory, "viable(other)")
    assert [finding.code for finding in memory.lint().findings] == ["constraint"]


@pytest.mark.parametrize("text", ["p(X) :- not q(X).", "p :- not p.", "n(1).\nn(X * X + 1) :- n(X)."])
def test_rules_that_do_not_compile_or_run_away_are_refused(memory, rules, text):
    with pytest.raises(RefusedError, match="bad-rule"):
        rules(text)
    assert [file.name for file in memory.rules()] == ["projects", "starter"]


def test_a_claim_may_not_deny_its_own_condition(memory, rules):
    rules("open(C) :- candidate(C), not done(C).")
    with pytest.raises(RefusedError, match="bad-rule"):
        memory.remember("Then it is done.", when="open(a)", facts=["done(a)"])


def test_rules_come_and_go_and_a_typo_closes_nothing(memory, rules):
    add_fact(memory, "depends_on(a, b)")
    assert "depends_on/2" in rules("needs(X) :- depend_on(_, X).").warnings[0].remedy
    with pytest.warns(UserWarning, match="depends_on"):
        claim = memory.remember("B is needed.", when="needs(b)").id
    assert rules("needs(X) :- depends_on(_, X).").reopened == (claim,)
    edit(memory.path / "knowledge/rules/mine.dl", ":-", ":- (")
    add_fact(memory, "depends_on(a, c)")
    assert (status(memory, claim), [f.code for f in memory.lint().findings]) == ("current", ["bad-rule"])
    assert memory.remove_rules("mine").closed == (claim,)


def test_deleting_a_premise_by_hand_closes_its_conclusion(memory):
    premise = memory.remember("It rains.", facts=["rain"], subject="Sky")
    conclusion = memory.remember("Take a coat.", when="rain", subject="Plan").id
    drop_lines(memory.path / premise.files[0], "It rains. [cite")
    memory.dream()
    assert status(memory, conclusion) == "unsupported"


def test_aliases_are_one_entity_unless_ambiguous(memory):
    add_fact(memory, "works_at(nk, acme)", since="2020")
    add_fact(memory, "works_at(nadia, globex)", since="2024", subject="Nadia")
    assert len(memory.claims()) == 2
    memory.alias("Nadia", "NK")
    assert (memory.query("works_at(nk, X)"), len(memory.claims())) == ([{"X": "globex"}], 1)
    (memory.path / "knowledge/entities/nils.md").write_text("---\ntitle: Nils\naliases: [NK]\n---\n")
    assert memory.query("works_at(nk, X)") == [{"X": "acme"}]
    assert [conflict.kind for conflict in memory.status().conflicts] == ["alias"]


def test_the_owner_is_one_entity_with_their_name(memory):
    memory.set_policy("owner", "Nadia K.")
    add_fact(memory, "prefers_usually(owner, quiet)")
    add_fact(memory, "makes_exception(nadia_k, quiet, with_friends)")
    assert memory.query("prefers_now(P, quiet)") == [{"P": "nadia_k"}]
    assert "prefers_now(nadia_k, quiet)" in memory.what_if(add=["in_situation(owner, with_friends)"]).removed


def test_retracting_a_session_keeps_claims_with_other_evidence(memory):
    imported(memory, session("s1", "I live in Porto.", "I keep bees."), session("s2", "I live in Porto."))
    cites = [
        (S1, 1, "I live in Porto"),
        (S1, 2, "I keep bees"),
        (S1.replace("s1", "s2"), 1, "I live in Porto"),
    ]
    lines = (
        "- The owner lives in Porto. [cite:1] [cite:3] <!-- c:aaaaaaaaaa -->",
        "- The owner keeps bees. [cite:2] <!-- c:bbbbbbbbbb -->",
        "- Inference: the owner keeps bees for honey. <!-- c:cccccccccc kind=inference from=bbbbbbbbbb -->",
    )
    Staged(memory).write(NADIA, page("Owner", *lines, cites=cites)).commit()
    result = memory.retract(session="s1")
    assert (set(result.closed), result.survived) == ({"bbbbbbbbbb", "cccccccccc"}, ("aaaaaaaaaa",))
    memory.dream()
    assert not [claim for claim in memory.claims() if "bees" in claim.text]
    memory.undo(result.commit)
    assert status(memory, "cccccccccc") == "current"


def test_dream_may_write_a_conclusion_without_a_citation_but_not_invent_in_it(memory, rules):
    rules("exposed(S) :- listens(S, _).")
    memory.remember("Harbour listens on port 8080.", facts=["listens(harbour, 8080)"])
    line = "Harbour is exposed on port 8080. <!-- when=exposed(harbour) -->"
    staged = Staged(memory).write(NADIA, page("Risks", line.replace("8080", "9090")))
    assert staged.codes() == {"unsupported-number"}
    staged.write(NADIA, page("Risks", line)).commit()
    (claim_id,) = [claim.id for claim in memory.claims() if claim.when]
    assert (
        memory.why(claim_id).premises[0].premises[0].claims[0].citations[0].quote
        == "Harbour listens on port 8080."
    )
    assert memory.lint().ok


def test_bad_arguments_raise_specific_errors(memory, rules):
    rules("wet :- rain.")
    rain = add_fact(memory, "rain")
    with pytest.raises(BrainError, match=f"derived.*{rain}"):
        memory.retract("wet")
    for call in (
        lambda: memory.retract("zzzzzzzzzz"),
        lambda: memory.retract(session="no"),
        lambda: memory.why("dry"),
    ):
        with pytest.raises(NotFoundError):
            call()
    for call in (
        lambda: memory.query("p("),
        lambda: memory.query("wet", as_of="soon"),
        memory.retract,
        memory.what_if,
    ):
        with pytest.raises(UsageError):
            call()


def test_standalone_files(tmp_path, cli):
    (tmp_path / "g.dl").write_text(
        "edge(a, b). edge(b, c).\npath(X, Y) :- edge(X, Y).\npath(X, Z) :- path(X, Y), path(Y, Z).\n"
    )
    answers = [
        cli("datalog", tmp_path / "g.dl", "--query", goal, "--json").json
        for goal in ("path(a, X)", "path(a, c)", "path(c, a)")
    ]
    assert answers == [[{"X": "b"}, {"X": "c"}], [{}], []]
    (tmp_path / "bad.dl").write_text("\np(X) :- q(X)\n")
    done = cli("datalog", tmp_path / "bad.dl", "--query", "p(X)")
    assert (done.status, "bad.dl:2:" in done.err) == (1, True)


@seeded(first=4)
def test_after_every_random_write_the_prose_agrees_with_reachability(memory, rules, seed):
    random, nodes = Random(seed), "abcd"
    rules("path(X, Y) :- edge(X, Y), not cut(Y).\npath(X, Z) :- path(X, Y), edge(Y, Z), not cut(Z).")
    claim_ids = {fact: add_fact(memory, fact) for fact in ("edge(a, b)", "cut(z)")}
    conclusions = {memory.remember(f"A reaches {n}.", when=f"path(a, {n})").id: n for n in nodes}
    for _ in range(18):
        fact = (
            f"cut({random.choice(nodes)})"
            if random.random() < 0.2
            else f"edge({random.choice(nodes)}, {random.choice(nodes)})"
        )
        if fact in claim_ids:
            memory.retract(claim_ids.pop(fact))
        else:
            claim_ids[fact] = add_fact(memory, fact)
        reached = set()
        for _ in nodes:
            reached |= {
                y
                for x in {"a", *reached}
                for y in nodes
                if f"edge({x}, {y})" in claim_ids and f"cut({y})" not in claim_ids
            }
        assert {conclusions[claim.id] for claim in memory.claims() if claim.when} == reached


def test_a_stated_end_that_has_passed_closes_the_claim(memory):
    past = add_fact(memory, "works_at(ann, bee)", since="2022", until="2023")
    assert (status(memory, past), values(memory, "works_at(ann, X)", as_of="2022-06")) == ("ended", ["bee"])
    successor = add_fact(memory, "works_at(ann, cee)", since="2022-09")
    assert status(memory, past) == "superseded"
    assert memory.retract(successor).reopened == ()
    assert memory.retract(past).closed == (past,)


@pytest.mark.parametrize("at", ["2001", "2300"])
def test_an_end_must_fall_between_the_start_and_now(memory, at):
    with pytest.raises(UsageError):
        memory.retract(add_fact(memory, "likes(ann, tea)", since="2024"), at=at)


def test_saving_a_stale_buffer_does_not_reopen_a_claim_for_reads(memory):
    remembered = memory.remember("It rains.", facts=["rain"], subject="Sky")
    buffer = (memory.path / remembered.files[0]).read_bytes()
    memory.retract(remembered.id)
    (memory.path / remembered.files[0]).write_bytes(buffer)
    assert (memory.query("rain"), memory.claims()) == ([], [])


def test_undo_spares_a_remember_that_the_person_has_reworded(memory):
    remembered = memory.remember("Nadia plays chess.", subject="Nadia")
    edit(memory.path / remembered.files[0], "- Nadia plays chess.", "- Nadia plays chess on Fridays.")
    with pytest.raises(BrainError, match="reworded"):
        memory.undo()
