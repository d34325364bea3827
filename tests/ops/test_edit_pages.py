import codecs

import pytest
from staging import Staged, page
from support import drop_lines, edit, git, imported, session

from brain import BrainError, FormatError, Memory, NotFoundError, RefusedError, UsageError
from brain.store.git import Git
from brain.store.history import hand_written_lines

BOB, ROBERT, OKAFOR = (f"knowledge/entities/{name}.md" for name in ("bob", "robert", "robert-okafor"))
MINE = "notes/mine/diary.md"
S1 = "sessions/2026/03/s1/transcript.md"


def write(memory, path, content):
    file = memory.path / path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())


def read(memory, path):
    return (memory.path / path).read_bytes().decode()


def files(memory):
    paths = (file for folder in ("knowledge", "notes") for file in (memory.path / folder).rglob("*.md"))
    return {
        file: file.read_bytes() for file in (*paths, memory.path / "deletions.md") if file.stem != "index"
    }


def texts(memory):
    return {claim.id: claim.text for claim in memory.claims()}


def is_clean(memory):
    report = memory.lint()
    return (report.findings, report.warnings) == ((), ())


@pytest.fixture(scope="module")
def originals(tmp_path_factory, module_home):
    """The memories that `two` and `dreamt` are copies of."""
    folder = tmp_path_factory.mktemp("originals")
    with Memory.create(folder / "two") as memory:
        memory.remember("Bob has the key", subject="Bob")
        memory.remember("Robert lives upstairs", subject="Robert")
    with Memory.create(folder / "dreamt") as memory:
        dream_of_bob_and_robert(memory)
    return folder


def dream_of_bob_and_robert(memory):
    """Write their pages as a model would, with pronouns, sections and links."""
    quotes = ["Bob repairs violins.", "Bob's workshop is in Porto.", "Robert teaches Bob chess."]
    imported(memory, session("s1", *quotes))
    cites = [(S1, turn, quote) for turn, quote in enumerate(quotes, 1)]
    stage = Staged(memory)
    lines = ["## Work", "- He repairs violins. [cite:1]", "## Places", "- His workshop is in Porto. [cite:2]"]
    stage.write(BOB, page("Bob", *lines, cites=cites[:2]))
    stage.write(
        ROBERT, page("Robert", "## Work", "- Robert teaches [[bob]] chess. [cite:1]", cites=cites[2:])
    )
    stage.commit()


@pytest.fixture
def two(originals, copy_of):
    return copy_of(originals / "two")


@pytest.fixture
def dreamt(originals, copy_of):
    return copy_of(originals / "dreamt")


# Aliases


def test_an_alias_names_the_page_until_it_is_removed(two):
    assert two.alias("robert", "Rob", "rob", "Robert", "R: O.").aliases == ("Rob", "R: O.")
    assert two.alias(ROBERT, "ROB").commit is None
    assert two.remember("Rob plays chess", subject="Rob").files == (ROBERT,)
    write(two, MINE, "[[Rob]] and [[robert]]\n")
    assert two.alias("entities/robert", "rob", remove=True).aliases == ("R: O.",)
    assert read(two, MINE) == "[[robert|Rob]] and [[robert]]\n"


@pytest.mark.parametrize("key", ["aliases", "alias"])
def test_a_persons_list_of_aliases_keeps_its_lines(memory, key):
    write(memory, BOB, f"---\r\n{key}:\r\n  - Bobby  # at school\r\n  - B\r\ntitle: Bob\r\n---\r\n")
    memory.alias("Bob", "No")
    memory.alias("Bob", "B", remove=True)
    assert (
        read(memory, BOB) == f'---\r\n{key}:\r\n  - Bobby  # at school\r\n  - "No"\r\ntitle: Bob\r\n---\r\n'
    )


def test_bad_requests_change_nothing(two):
    before = files(two)
    for error, message, request in [
        (BrainError, f"brain page merge {BOB} {ROBERT}", lambda: two.alias("Robert", "Rob", "BOB")),
        (BrainError, "merge them", lambda: two.rename("Robert", "Bob")),
        (UsageError, "empty", lambda: two.rename("Robert", " ")),
        (UsageError, "200", lambda: two.alias("Robert", "long " * 50)),
        (UsageError, "at least one", lambda: two.alias("Robert")),
        (UsageError, "nothing to merge", lambda: two.merge("Bob", BOB)),
        (NotFoundError, "no page", lambda: two.merge("Bob", "../instructions.md")),
        (NotFoundError, "not an alias", lambda: two.alias("Bob", "Bob", remove=True)),
    ]:
        with pytest.raises(error, match=message):
            request()
    assert files(two) == before


def test_an_ambiguous_name_is_not_guessed(two):
    for path in (BOB, ROBERT):
        edit(two.path / path, "type:", "aliases: [Rob]\ntype:")
    with pytest.raises(UsageError, match="could mean"):
        two.rename("Rob", "Robin")
    assert two.merge(BOB, ROBERT).aliases == ("Rob", "Bob")


def test_an_alias_that_grounds_a_claim_stays(memory):
    imported(memory, session("s1", "Bob repairs violins."))
    text = page("Robert", "- Robert repairs violins. [cite:1]", cites=[(S1, 1, "Bob repairs violins.")])
    Staged(memory).write(ROBERT, text.replace("type:", "aliases: [Bob]\ntype:")).commit()
    with pytest.raises(RefusedError):
        memory.alias("Robert", "Bob", remove=True)


def test_undoing_an_alias_keeps_a_later_one(two):
    first = two.alias("Bob", "Bobby")
    two.alias("Bob", "B")
    two.undo(first.commit)
    assert "aliases: [B]" in read(two, BOB)


# Links

LINKS = [
    ("[[bob]], [[Bob|him]]", "[[robert-okafor|Bob]], [[robert-okafor|him]]"),
    ("# On [[bob#Work]]", "# On [[robert-okafor#Work|Bob]]"),
    ("> * [[entities/bob.md#^a1| that ]]  \n>   more", "> * [[robert-okafor#^a1| that ]]  \n>   more"),
    ("![[bob#Work]]", "![[robert-okafor#Work]]"),
    ("[[../../knowledge/entities/bob]]", "[[robert-okafor|Bob]]"),
    ("a|b\n-|-\n[[bob]]|[[bob\\|x]]", "a|b\n-|-\n[[robert-okafor\\|Bob]]|[[robert-okafor\\|x]]"),
    (f'[him](../../{BOB}#work "t")', f'[him](../../{OKAFOR}#work "t")'),
    (f"[ref]: <../../{BOB}>", f"[ref]: <../../{OKAFOR}>"),
    *(
        (same, same)
        for same in (
            f"`[[bob]]` \\[[bob]] <!-- [[bob]] --> `[a](../../{BOB})` [b](https://example.invalid/bob.md)",
            "```\n[[bob]]\n```",
            "    [[bob]]",
            "[[robert]]",
        )
    ),
]


@pytest.mark.parametrize(
    ("mark", "codec", "newline"), [(b"", "utf-8", "\n"), (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n")]
)
def test_renaming_changes_only_the_links(two, mark, codec, newline):
    def saved(which, more=""):
        text = "\n\n".join(pair[which] for pair in LINKS) + more
        return mark + text.replace("\n", newline).encode(codec)

    write(two, MINE, saved(0))
    result = two.rename("Bob", "Robert Okafor")
    assert (result.path, result.removed, result.aliases, result.relinked) == (OKAFOR, BOB, ("Bob",), (MINE,))
    assert (two.path / MINE).read_bytes() == saved(1)
    assert is_clean(two)
    write(two, MINE, saved(1, "\n\nLater."))
    two.undo()
    assert (two.path / MINE).read_bytes() == saved(0, "\n\nLater.")


def test_markdown_links_and_closed_claims_are_found_without_a_wikilink(dreamt):
    edit(dreamt.path / ROBERT, "Robert teaches [[bob]] chess.", "~~Robert teaches [[bob]] chess.~~")
    write(dreamt, MINE, f"[him](../../{BOB})\n")
    assert dreamt.rename("Bob", "Robert Okafor").relinked == (ROBERT, MINE)


def test_claims_read_the_same_and_keep_their_marks_through_a_rename(dreamt):
    edit(dreamt.path / ROBERT, "chess. [cite:1]", "chess well. [cite:1]")
    edit(dreamt.path / ROBERT, " -->", " worded=person reviewed=yes -->")
    dreamt.alias("Robert", "Rob")
    before, page_before = texts(dreamt), read(dreamt, ROBERT)
    dreamt.rename("Bob", "The Luthier")
    assert texts(dreamt) == before
    assert read(dreamt, ROBERT) == page_before.replace("[[bob]]", "[[the-luthier|Bob]]")
    assert is_clean(dreamt)


def test_a_file_that_does_not_parse_is_reported_and_its_links_still_resolve(memory):
    memory.remember("Bob K. has the key", subject="Bob K.")
    broken = '---\ntitle: "a "b" c"\n---\n[[bob-k]] [[entities/bob-k]]\n'
    write(memory, MINE, broken)
    result = memory.rename("Bob K.", "Robert")
    assert [notice.path for notice in result.notices] == [MINE]
    assert read(memory, MINE) == broken
    assert memory.lint().warnings == ()


def test_renaming_back_and_in_case_only(two):
    assert two.rename("Bob", "Bob").commit is None
    assert two.rename("Bob", "BOB").path == BOB
    two.rename("Bob", "Robert Okafor")
    result = two.rename("Bob", "Bob")
    assert (result.path, result.aliases) == (BOB, ("Robert Okafor", "robert-okafor"))


def test_a_new_title_takes_no_other_pages_file(two):
    assert two.rename("Bob", "Robert!").path not in (BOB, ROBERT)
    assert len(texts(two)) == 2


def test_a_claim_deleted_from_a_page_stays_off_it_under_its_new_name(two):
    other = two.remember("Bob plays chess", subject="Bob")
    write(two, MINE, read(two, BOB))
    two.alias("Bob", "Bobby")
    drop_lines(two.path / BOB, other.id)
    two.rename("Bob", "Robert Okafor")
    assert f"claim={other.id} file={OKAFOR}" in read(two, "deletions.md")
    stage = Staged(two)
    assert stage.write(OKAFOR, read(two, OKAFOR).partition("\n\n")[0] + read(two, MINE).partition("\n---")[2])
    assert "deleted" in stage.codes()


def test_undoing_a_rename_brings_later_claims_and_links_to_the_old_file(two):
    renamed = two.rename("Bob", "Robert Okafor")
    later = two.remember("Bob plays chess", subject="Robert Okafor")
    write(two, MINE, "[[robert-okafor]]\n")
    two.undo(renamed.commit)
    assert not (two.path / OKAFOR).exists()
    assert later.id in read(two, BOB) and "Okafor" not in read(two, BOB)
    assert read(two, MINE) == "[[bob|Robert Okafor]]\n"
    assert two.undo(renamed.commit).commit is None


def test_renames_are_undone_newest_first(two):
    first = two.rename("Bob", "Robert Okafor")
    two.rename("Bob", "The Luthier")
    with pytest.raises(BrainError, match="renamed or merged since"):
        two.undo(first.commit)


# Merging


def test_claims_move_into_matching_sections_and_name_their_subject(dreamt):
    before = texts(dreamt)
    result = dreamt.merge("Bob", "Robert")
    assert (result.path, result.removed, result.aliases) == (ROBERT, BOB, ("Bob",))
    assert texts(dreamt).keys() == before.keys()
    lines = [
        line.partition(" [cite")[0] for line in read(dreamt, ROBERT).splitlines() if line[:2] in ("- ", "##")
    ]
    assert lines == [
        "## Work",
        "- Robert teaches [[robert|Bob]] chess.",
        "- Bob repairs violins.",
        "## Places",
        "- Bob's workshop is in Porto.",
    ]
    assert is_clean(dreamt)


def test_a_pronoun_in_a_persons_words_is_kept_and_reported(dreamt):
    edit(dreamt.path / BOB, "He repairs violins.", "He mends violins.")
    (notice,) = dreamt.merge("Bob", "Robert").notices
    assert "meant Bob" in notice.reason
    assert "He mends violins." in texts(dreamt).values()


def test_duplicates_merge_into_the_lowest_id_and_keep_their_dependents(two):
    kept, closed = sorted(two.remember("The cello is insured", subject=name).id for name in ("Bob", "Robert"))
    write(two, MINE, f"- The cello is insured <!-- c:aaaaaaaaaa from={closed} -->\n")
    assert two.merge("Bob", "Robert").merged == (closed,)
    claims = {claim.id: claim for claim in two.claims(all=True)}
    assert (claims[closed].status, claims[closed].by) == ("merged", kept)
    assert (claims[kept].status, len(claims[kept].citations)) == ("current", 2)
    assert claims["aaaaaaaaaa"].status == "current"
    assert is_clean(two)


def test_a_claim_on_both_pages_appears_once(two):
    write(two, "knowledge/entities/copy.md", read(two, BOB).replace("title: Bob", "title: Copy"))
    two.merge("Copy", "Bob")
    assert read(two, BOB).count("<!-- c:") == 1


PROSE = "Odd   *spacing*  \nand a second line\n\n1. one\n   * nested\n\n```sh\n[[bob]] [cite:1]\n\n```\n"


def test_a_persons_text_and_fields_move_as_they_are(two):
    front = "---\n# why\ntitle: Bobby\ntags:\n  - a  # first\nphone: '1'\ntype: concept\n---\n"
    rest = "\nMy notes\n--------\n    code\n\n### Deeper\n![p](pic.png) [[./other]]\n"
    write(two, "knowledge/concepts/bobby.md", front + PROSE + rest)
    write(two, "knowledge/concepts/other.md", "Other.\n")
    edit(two.path / ROBERT, "type:", "phone: 2\ntype:")
    (notice,) = two.merge("Bobby", "Robert").notices
    merged = read(two, ROBERT)
    moved = rest.replace("pic.png", "../concepts/pic.png").replace("./other", "other")
    for part in (PROSE, moved, "tags:\n  - a  # first\n", "phone: 2\n", "phone-merged: '1'\n", "# why\n"):
        assert part in merged
    assert "phone-merged" in notice.reason
    assert is_clean(two)


def test_an_undefined_citation_gains_no_meaning_in_a_merge(two):
    write(two, "knowledge/entities/bobby.md", "A guess [cite:1]\n")
    two.merge("bobby", "Robert")
    assert "A guess [cite:2]" in read(two, ROBERT)


@pytest.mark.parametrize(
    ("text", "message"),
    [("```\nopen\n", "open code fence"), ("[^1]: b\n", "both define"), ('---\na: "b"c"\n---\n', "Mend|Fix")],
)
def test_a_merge_that_would_change_a_persons_text_is_refused(two, text, message):
    write(two, "knowledge/entities/bobby.md", text)
    write(two, ROBERT, read(two, ROBERT) + "\n## Work\n\n[^1]: a\n")
    before = files(two)
    with pytest.raises(FormatError, match=message):
        two.merge("bobby", "Robert")
    assert files(two) == before


@pytest.mark.parametrize("operation", ["alias", "rename", "merge"])
def test_undo_and_redo_are_exact_after_other_writes(dreamt, operation):
    write(dreamt, MINE, "## [[bob]]\n[[Bob]] and [[robert]]\n")
    write(dreamt, BOB, read(dreamt, BOB) + "\n" + PROSE)
    before = files(dreamt)
    done = getattr(dreamt, operation)("Bob", "Robert" if operation == "merge" else "Bobby")
    later = dreamt.path / dreamt.remember("Ola has the key", subject="Ola").files[0]
    after = files(dreamt)
    undone = dreamt.undo(done.commit)
    assert files(dreamt) == {**before, later: after[later]}
    dreamt.undo(undone.commit)
    assert files(dreamt) == after
    assert git(dreamt.path, "status", "--porcelain") == ""


def test_undoing_a_merge_leaves_a_later_claim_on_the_page_that_stayed(dreamt):
    write(dreamt, BOB, read(dreamt, BOB) + "\n" + PROSE)
    before = files(dreamt)
    merged = dreamt.merge("Bob", "Robert")
    later = dreamt.remember("Robert lives upstairs", subject="Robert")
    dreamt.undo(merged.commit)
    assert files(dreamt)[dreamt.path / BOB] == before[dreamt.path / BOB]
    assert later.id in read(dreamt, ROBERT)
    assert not any(word in read(dreamt, ROBERT) for word in ("violins", "Places", "aliases", "Odd", "nested"))
    assert is_clean(dreamt)


# Undoing a remember


def test_undoing_a_dreamt_remember_takes_its_summary_and_copies_along(memory):
    imported(memory, session("s1", "I prefer green tea."))
    written = memory.remember("I prefer window seats")
    memory.dream()
    assert len(next(claim for claim in memory.claims() if claim.id == written.id).files) > 1
    undone = memory.undo(written.commit)
    assert git(memory.path, "ls-files", "*remember*") == ""
    assert not any(b"window" in data for data in files(memory).values())
    assert any("green tea" in text for text in texts(memory).values())
    assert is_clean(memory)
    memory.undo(undone.commit)
    assert written.id in texts(memory) and is_clean(memory)


def test_a_page_made_only_for_an_undone_remember_is_removed(memory):
    before = files(memory)
    written = memory.remember("I prefer window seats")
    memory.dream()
    memory.undo(written.commit)
    assert files(memory) == before


def test_a_claim_remembered_twice_survives_one_undo(memory):
    first = memory.remember("Bob has the key", subject="Bob")
    assert memory.remember("Bob has the key", subject="bob").commit
    memory.dream()
    memory.undo(first.commit)
    (claim,) = memory.claims()
    assert len(claim.citations) == 1 and is_clean(memory)


def test_a_remember_is_undone_on_a_renamed_page(two):
    written = two.remember("Bob plays chess", subject="Bob")
    two.rename("Bob", "Robert Okafor")
    two.undo(written.commit)
    assert sorted(texts(two).values()) == ["Bob has the key", "Robert lives upstairs"]
    assert not (two.path / BOB).exists()


def test_a_persons_headings_links_and_fields_stay_theirs_through_merges(memory):
    for name in ("Bob", "Robert", "Robert Okafor"):
        memory.remember(f"{name} has a key", subject=name)
    own = read(memory, BOB).replace("title:", "mood: calm\ntitle:", 1)
    write(memory, BOB, f"{own}\n## My thoughts\n\n- [[robert-okafor]]\n")
    write(memory, ROBERT, read(memory, ROBERT).replace("title:", "mood: glad\ntitle:", 1))
    memory.remember("Eve has a key", subject="Eve")
    memory.merge("Bob", "Robert")
    memory.merge("Robert", "Eve")
    path = "knowledge/entities/eve.md"
    with Git(memory.path) as repository:
        numbers = hand_written_lines(repository, "HEAD", path)
    lines = read(memory, path).splitlines()
    theirs = {lines[number - 1] for number in numbers}
    assert theirs == {"mood: glad", "mood-merged: calm", "## My thoughts", "- [[robert-okafor]]"}
