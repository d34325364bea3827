"""Forgetting also reaches what another clone wrote, and the conflict records that `sync` keeps."""

import pytest
from clones import files_of, objects_of, published
from support import edit, git, imported, session

from brain.errors import BrainError

WORK = session("s1", "I work at Quarrington as a welder.")
FAMILY = session("s1", "My brother Tomas lives in Oslo.", started="2026-03-20T10:00:00Z")


def everything(memory):
    return "\n".join(f"{path}\n{text}" for path, text in files_of(memory).items()).lower()


def test_another_session_with_a_forgotten_id_stays_and_a_copy_goes(memory, tmp_path):
    _, other = published(memory)
    trip = ["I am going to Zanzibar in the spring.", "I booked the Zanzibar ferry."]
    tea = session("s4", "I prefer Marmite.", "I like long walks. I prefer Lapsang tea. It is cheap.")
    cat = session("s3", "My cat is called Miso.", started="2026-04-01T10:00:00Z")
    hello = session("s4", "Hello", started="2026-05-01T10:00:00Z")
    imported(memory, WORK, session("s2", trip[0]), cat, hello)
    for clone, name in ((memory, "debts"), (other, "copy")):
        (tmp_path / f"{name}.md").write_text("The loan from Pemberton is due in May.\n", "utf-8")
        clone.import_paths([tmp_path / f"{name}.md"])
    memory.forget(session=next(p.parent.name for p in memory.path.glob("sessions/*/debts*/transcript.md")))
    imported(other, FAMILY, session("s2", *trip), session("s3", "I owe money to Blackwood."), tea)
    imported(other, session("fork", "I work at Quarrington as a welder.", "I keep bees."))
    other.dream()
    claim_ids = {word: claim.id for claim in other.claims() for word in claim.text.replace(".", " ").split()}
    memory.forget(session="s1")
    memory.forget(session="s2")
    other.forget(session="s3")
    other.forget(claim=claim_ids["Marmite"])
    other.forget(claim=claim_ids["Lapsang"])
    memory.sync()
    assert other.sync().warnings == ()
    assert imported(other, FAMILY, WORK, cat, tea).commit is None
    text = everything(other)
    assert [
        word
        for word in ("zanzibar", "quarrington", "blackwood", "marmite", "lapsang", "pemberton")
        if word in text
    ] == []
    assert "called miso" in text
    assert "keep bees" in text
    assert [c.session[:3] for claim in other.claims() if "Oslo" in claim.text for c in claim.citations] == [
        "s1-"
    ]
    assert other.lint().ok


def test_a_purge_reaches_records_of_conflicts_and_an_undone_import(memory):
    imported(
        memory, session("s2", "I owe money to Blackwood."), session("s3", "Call Marmite.", project="yard")
    )
    memory.undo()
    imported(memory, WORK)
    claim = memory.remember("Eve hums", subject="Eve").id
    _, other = published(memory)
    for clone, word in ((memory, "one"), (other, "two")):
        edit(clone.path / "sessions/2026/03/s1/transcript.md", "welder", f"welder {word}")
        edit(clone.path / "knowledge/entities/eve.md", "type: entity", f"type: entity\nmine: {word}")
        (clone.path / "knowledge/rules/zanzibar.dl").write_text(f"trip(zanzibar).\nside({word}).\n", "utf-8")
    edit(other.path / "knowledge/entities/eve.md", f"c:{claim}", f"c:{claim} conf=high")
    memory.sync()
    assert len(other.sync().conflicts) == 3
    for target in ({"claim": claim}, {"session": "s1"}, {"session": "s2"}, {"project": "yard"}):
        other.forget(**target)
    other.forget(text="Zanzibar", purge=True)
    stored = everything(other).encode() + objects_of(other.path)
    words = (b"hums", b"quarrington", b"zanzibar", b"blackwood", b"marmite")
    assert [word for word in words if word in stored] == []
    assert "mine: two" in everything(other)
    notes, (rules, record) = sorted(conflict.pages for conflict in other.status().conflicts)
    assert notes[0] == "knowledge/entities/eve.md"
    other.settle(record)
    assert files_of(other)[rules] == "side(two).\n"


def test_a_session_of_short_messages_is_told_from_a_forgotten_one_of_its_id(memory):
    _, other = published(memory)
    imported(memory, WORK, session("s2", "Owe Blackwood"), session("s3", "Buy Marmite"))
    for name in ("s1", "s2", "s3"):
        memory.forget(session=name)
    memory.sync()
    imported(
        other,
        session("s1", "保险箱在画后面", started="2026-03-20T10:00:00Z"),
        session("s2", "Mara is due"),
        session("s3", "Buy Marmite", "And toast"),
    )
    other.sync()
    kept = [word for word in ("保险箱", "mara is due", "marmite", "toast") if word in everything(other)]
    assert kept == ["保险箱", "mara is due"]


def test_what_a_remote_never_had_is_not_sent_and_its_history_stays(memory):
    imported(memory, WORK)
    memory.forget(text="Quarrington")
    hub, other = published(memory)
    git(hub, "config", "receive.denyNonFastForwards", "true")
    imported(memory, session("blackwood", "I owe money to Blackwood."), session("s3", "I prefer Marmite."))
    memory.dream()
    memory.remember("Eve hums", subject="Eve")
    memory.forget(session="s3")
    other.forget(text="Blackwood")
    other.sync()
    assert memory.sync().replaced == ()
    assert [word for word in (b"quarrington", b"blackwood", b"marmite") if word in objects_of(hub)] == []
    other.sync()
    assert files_of(other) == files_of(memory)
    assert "remember" in [entry.operation for entry in other.log()]


def test_a_second_remote_gets_a_purged_history(memory, tmp_path):
    imported(memory, WORK)
    hub, other = published(memory)
    git(other.path, "tag", "before")
    memory.forget(text="Quarrington")
    memory.sync()
    git(tmp_path, "init", "--quiet", "--bare", "second.git")
    memory.sync(str(tmp_path / "second.git"))
    assert memory.sync().replaced == ("remote",)
    assert other.sync().commit == git(hub, "rev-parse", "HEAD")
    assert b"quarrington" not in objects_of(tmp_path / "second.git") + objects_of(other.path)
    assert "[forgotten]" in git(other.path, "show", "before:sessions/2026/03/s1/transcript.md")


def test_a_file_that_came_back_is_not_sent(memory):
    (hub,) = published(memory, 0)
    imported(memory, WORK)
    file = memory.path / "sessions/2026/03/s1/transcript.md"
    old = file.read_bytes()
    memory.forget(text="Quarrington")
    file.write_bytes(old)
    with pytest.raises(BrainError, match=r"back into sessions/2026/03/s1/transcript\.md"):
        memory.sync()
    memory.forget(purge=True)
    memory.sync()
    assert b"quarrington" not in objects_of(hub)


@pytest.mark.parametrize("sent", [True, False])
def test_what_another_clone_concluded_from_a_forgotten_claim_goes(memory, sent):
    premise = memory.remember("Ada is at Quarrington", facts=["works_at(ada, acme)"])
    _, other = published(memory)
    (other.path / "knowledge/drawn.md").write_text(
        f"- Ada may like Quarrington. <!-- c:aaaaaaaaaa kind=hypothesis from={premise.id} -->\n"
        "- Quarrington pays Ada. <!-- c:bbbbbbbbbb when=paid(ada) -->\n"
    )
    (other.path / "knowledge/rules/own.dl").write_text("paid(X) :- works_at(X, _).\n")
    git(other.path, "add", "-A")
    git(other.path, "commit", "-m", "Conclude")
    other.remember("The kettle is blue")
    if sent:
        other.sync()
    memory.forget(premise.id)
    for clone in (memory, other, memory):
        clone.sync()
    for clone in (memory, other):
        assert "quarrington" not in everything(clone) and "kettle" in everything(clone)
    other.forget(purge=True)
    assert b"quarrington" not in objects_of(other.path)


def test_an_export_loses_what_another_clone_forgot_or_made_private(memory, tmp_path):
    imported(memory, WORK, session("s2", "I owe money to Blackwood.", project="yard"))
    _, other = published(memory)
    memory.export(tmp_path / "site", transcripts=True)

    def exported_words():
        other.sync()
        memory.sync()
        text = "".join(file.read_text("utf-8") for file in (tmp_path / "site").rglob("*.html"))
        return [word for word in ("Quarrington", "Blackwood", "welder") if word in text]

    other.set_private("yard")
    assert exported_words() == ["Quarrington", "welder"]
    other.forget(text="Quarrington")
    assert exported_words() == ["welder"]
