"""Where forgetting meets what another clone wrote, and what `sync` kept."""

from clones import files_of, objects_of, published
from support import edit, imported, session

WORK = session("s1", "I work at Quarrington as a welder.")
FAMILY = session("s1", "My brother Tomas lives in Oslo.", started="2026-03-20T10:00:00Z")


def everything(memory):
    return "\n".join(f"{path}\n{text}" for path, text in files_of(memory).items()).lower()


def test_namesakes_of_what_either_side_forgot_stay_and_a_copy_goes(memory, tmp_path):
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
    said = {word: claim.id for claim in other.claims() for word in claim.text.replace(".", " ").split()}
    memory.forget(session="s1")
    memory.forget(session="s2")
    other.forget(session="s3")
    other.forget(claim=said["Marmite"])
    other.forget(claim=said["Lapsang"])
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
    for named in ({"claim": claim}, {"session": "s1"}, {"session": "s2"}, {"project": "yard"}):
        other.forget(**named)
    other.forget(text="Zanzibar", purge=True)
    held = everything(other).encode() + objects_of(other.path)
    words = (b"hums", b"quarrington", b"zanzibar", b"blackwood", b"marmite")
    assert [word for word in words if word in held] == []
    assert "mine: two" in everything(other)
    notes, (rules, record) = sorted(each.pages for each in other.status().conflicts)
    assert notes[0] == "knowledge/entities/eve.md"
    other.settle(record)
    assert files_of(other)[rules] == "side(two).\n"
