"""`sync` merges what two clones did independently."""

import pytest
from clones import files_of, objects_of, published
from support import drop_lines, edit, git, imported, session

from brain.errors import BrainError

NADIA = "knowledge/entities/nadia.md"


def exchange(first, second):
    """Sync both clones until they agree. Returns the result of the second, which does the merge."""
    first.sync()
    result = second.sync()
    assert not first.sync().sent
    assert files_of(first) == files_of(second)
    return result


def texts(memory):
    return sorted(claim.text for claim in memory.claims())


def append(file, text):
    file.write_text(file.read_text("utf-8") + text, "utf-8")


def test_sessions_that_grew_apart_or_share_an_id_keep_their_citations(memory):
    imported(memory, session("s1", "I work at Acme."))
    _, other = published(memory)
    imported(
        memory,
        session(
            "s1", "I work at Acme.", "I prefer Helix for editing.", "We switched from MySQL to Postgres."
        ),
        session("s2", "My sister Mira lives in Kyoto."),
    )
    imported(
        other,
        session("s1", "I work at Acme.", "I am allergic to peanuts."),
        session("s2", "My brother Tomas lives in Oslo.", started="2026-03-20T10:00:00Z"),
    )
    other.dream()
    assert exchange(memory, other).warnings == ()
    cited = {c.quote.rstrip("."): (c.session, c.turn) for claim in other.claims() for c in claim.citations}
    assert cited["I am allergic to peanuts"] == ("s1", 4)
    assert cited["My brother Tomas lives in Oslo"][0].startswith("s2-")
    # Turns 2 and 3 were dreamt by nobody, although turn 4 was.
    assert (other.status().sessions, other.status().waiting) == (3, 2)
    other.dream()
    assert "Postgres" in " ".join(texts(other))
    assert other.lint().ok
    again = session("s2", "My brother Tomas lives in Oslo.", started="2026-03-20T10:00:00Z")
    assert imported(other, again).unchanged == 1


def test_claims_merge_supersede_and_follow_a_rename(memory, tmp_path):
    tea = memory.remember("Nadia likes tea", subject="Nadia").id
    wrong = memory.remember("Nadia plays chess", subject="Nadia").id
    doubted = memory.remember("Nadia rows", subject="Nadia").id
    retraction = memory.retract(doubted).commit
    undone = memory.remember("Eve sings", subject="Eve")
    _, other = published(memory)
    memory.undo(undone.commit)
    other.remember("Eve sings", subject="eve")
    acme = memory.remember(
        "Nadia works at Acme", subject="Nadia", facts=["works_at(nadia, acme)"], since="2020"
    )
    twins = [memory.remember("Tomas swims", subject="Tomas").id]
    memory.retract(wrong)
    memory.undo(retraction)
    memory.rename("Nadia", "Nadia Karim")
    other.remember("Nadia works at Globex", subject="Nadia", facts=["works_at(nadia, globex)"], since="2024")
    twins.append(other.remember("Tomas swims.", subject="Tomas").id)
    assert other.remember("Nadia plays chess", subject="nadia").id == wrong
    edit(other.path / NADIA, "likes tea [cite", "likes green tea [cite")
    before = exchange(memory, other).before

    by_id = {claim.id: claim for claim in other.claims(all=True)}
    states = [by_id[key].status for key in (acme.id, wrong, doubted, min(twins), max(twins))]
    assert states == ["superseded", "retracted", "current", "current", "merged"]
    assert len(by_id[min(twins)].citations) == 2
    assert (by_id[tea].text, by_id[tea].files) == (
        "Nadia likes green tea",
        ("knowledge/entities/nadia-karim.md",),
    )
    assert by_id[undone.id].files == ("knowledge/entities/eve.md",)
    assert doubted not in files_of(other)["deletions.md"]
    assert (other.status().pages, other.status().conflicts, other.lint().findings) == (3, (), ())
    assert doubted in [claim.id for claim in other.changes(before).opened]
    for clone in (memory, other):
        assert {"sync", "rename", "edit"} <= {entry.operation for entry in clone.log(limit=50)}


def test_true_conflicts_keep_both_sides_until_settled(memory):
    memory.remember("Nadia likes tea", subject="Nadia")
    append(memory.path / NADIA, "\nMet at the fair.\n")
    (memory.path / "knowledge/rules/mine.dl").write_text(":- viable(P), ruled_out(P).\nfew(1).\n")
    _, other = published(memory)
    for clone, word, number in ((memory, "green", 2), (other, "black", 3)):
        edit(clone.path / NADIA, "likes tea [cite", f"likes {word} tea [cite")
        edit(clone.path / NADIA, "the fair", f"the {word} fair")
        edit(clone.path / "knowledge/rules/mine.dl", "few(1)", f"few({number})")
        clone.set_policy("page_claims", number * 10)
    other.set_policy("closed_allowance", 9)
    memory.remember("Plan B is viable", facts=["viable(plan_b)"])
    ruled_out = other.remember("Plan B is ruled out", facts=["ruled_out(plan_b)"]).id
    queue = exchange(memory, other).conflicts

    assert sorted(conflict.kind for conflict in queue) == ["constraint", "file", "file", "file", "wording"]
    assert memory.status().conflicts == queue
    files = files_of(memory)
    assert all(words in files[NADIA] for words in ("green tea", "black tea", "green fair", "black fair"))
    assert "<<<<" not in "".join(files.values())
    assert "closed_allowance = 9" in files["brain.toml"]
    copy = next(conflict.pages[1] for conflict in queue if conflict.pages[:1] == ("knowledge/rules/mine.dl",))
    black = next(claim.id for claim in memory.claims() if "black" in claim.text)
    for keep in (copy, black, NADIA, "brain.toml"):
        memory.settle(keep)
    memory.retract(ruled_out)
    assert exchange(memory, other).conflicts == ()
    assert texts(other) == ["Nadia likes black tea", "Plan B is viable"]
    assert "few(3)" in files_of(other)["knowledge/rules/mine.dl"]


def test_edits_pushed_with_git_alone_are_followed_and_block_nothing(memory):
    chess = memory.remember("Nadia plays chess", subject="Nadia").id
    memory.remember("Nadia rows", subject="Nadia")
    memory.remember("Tomas swims", subject="Tomas")
    _, other = published(memory)
    drop_lines(other.path / NADIA, f"c:{chess}")
    edit(other.path / "knowledge/entities/tomas.md", "title: Tomas", 'title: "a "b" c"')
    (other.path / "notes").mkdir()
    (other.path / "notes/what now?.md").write_text("Ask [[nobody]].\n")
    git(other.path, "add", "-A")
    git(other.path, "commit", "-m", "Tidy")
    git(other.path, "push", "origin", "HEAD")
    memory.remember("Tomas cooks", subject="Tomas")

    result = memory.sync()
    files = files_of(memory)
    assert texts(memory) == ["Nadia rows", "Tomas cooks", "Tomas swims"]
    assert f"claim={chess}" in files["deletions.md"]
    assert '"a "b" c"' in files[result.conflicts[0].pages[1]]
    assert [(warning.file, warning.code) for warning in result.warnings] == [
        ("notes/what now?.md", "broken-link")
    ]


def test_claims_that_never_passed_the_gate_are_named_and_a_false_quote_closes_one(memory):
    memory.remember("Nadia rows", subject="Nadia")
    _, other = published(memory)
    address = files_of(other)[NADIA].split("[cite:1]: ")[1].split()[0]
    append(
        other.path / NADIA,
        "\n- Nadia owes Eve 900 euros. [cite:1] <!-- c:1111111111 -->\n"
        f'- Nadia sails. [cite:2] <!-- c:2222222222 -->\n\n[cite:2]: {address} "Nadia sails"\n',
    )
    git(other.path, "commit", "-am", "Dream\n\nBrain-Checks: form", "--author=Brain <brain@localhost>")
    git(other.path, "push", "origin", "HEAD")
    assert [warning.claim for warning in memory.sync().warnings] == ["1111111111", "2222222222"]
    assert "Nadia sails." not in texts(memory)


@pytest.mark.parametrize("case", ["one purges", "both purge"])
def test_a_stale_clone_keeps_its_work_and_brings_nothing_back(memory, case):
    imported(memory, session("s1", "I work at Acme.", "My code word is Zanzibarite."))
    memory.remember("Nadia likes tea", subject="Nadia")
    memory.remember("Nadia hides in Quarrington", subject="Nadia")
    hub, other = published(memory)
    edit(other.path / NADIA, "likes tea [cite", "likes green tea [cite")
    append(other.path / "instructions.md", "Write briefly.\n")
    imported(other, session("s1", "I work at Acme.", "My code word is Zanzibarite.", "I like Oslo."))
    other.remember("Zanzibarite is secret")
    memory.forget(text="Zanzibarite", purge=True)
    memory.remember("Tomas swims", subject="Tomas")
    if case == "both purge":
        other.forget(text="Quarrington", purge=True)
    else:
        other.sync()
    other.remember("Eve sings", subject="Eve")
    assert "local" in exchange(memory, other).replaced

    kept = ["Eve sings", "Nadia likes green tea", "Tomas swims"]
    assert texts(memory) == (kept if case == "both purge" else sorted(["Nadia hides in Quarrington", *kept]))
    assert files_of(memory)["sessions/2026/03/s1/transcript.md"].count("## t") == 3
    assert (memory.status().conflicts, memory.lint().findings) == ((), ())
    assert "<brain@" not in git(memory.path, "blame", "-e", "instructions.md").splitlines()[-1]
    git(hub, "gc", "--quiet", "--prune=now")
    for folder in (hub, memory.path, other.path):
        assert b"zanzibarite" not in objects_of(folder)
        assert (b"quarrington" in objects_of(folder)) == (case != "both purge")
    caches = (file for file in other.path.glob(".brain/**/*") if file.is_file())
    assert not any(b"zanzibarite" in file.read_bytes().lower() for file in caches)


def test_a_forgotten_session_takes_the_other_sides_new_work_with_it(memory):
    imported(memory, session("s1", "I work at Acme."))
    _, other = published(memory)
    memory.forget(session="s1")
    imported(other, session("s1", "I work at Acme.", "My sister Mira lives in Kyoto."))
    other.dream()
    exchange(memory, other)
    assert not any(
        "Acme" in text or "Kyoto" in text for path, text in files_of(other).items() if path != "AGENTS.md"
    )
    assert other.lint().ok


def test_undo_reverts_a_write_and_never_a_sync(memory):
    _, other = published(memory)
    memory.remember("Nadia rows", subject="Nadia")
    other.remember("Tomas swims", subject="Tomas")
    merge = exchange(memory, other).commit
    with pytest.raises(BrainError, match="is a sync"):
        other.undo(merge)
    assert other.undo().subject.startswith("Remember")
    assert len(texts(other)) == 1


def test_pins_and_unpins_survive_a_sync_beside_the_other_clones_edits(memory):
    first, second = (memory.remember(text, subject="Nadia").id for text in ("I keep bees.", "I row a boat."))
    memory.pin(second)
    _, other = published(memory)
    memory.pin(first)
    other.pin(second, undo=True)
    edit(other.path / NADIA, "- I keep bees.", "- I keep many bees.")
    exchange(memory, other)
    for clone in (memory, other):
        assert [(claim.id, "many" in claim.text) for claim in clone.claims() if claim.pinned] == [
            (first, True)
        ]
