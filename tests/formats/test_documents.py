import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from markdown_samples import PAGE, cite, markdown_files, texts

from brain.errors import FormatError
from brain.formats import layout, markup
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.encoding import storable

NEW = Claim("New.", (cite(9),), "nnnnnnnnnn")
FIRST = "- First. <!-- c:aaaaaaaaaa -->\n"


def reread(document):
    return Document(PAGE, document.to_bytes())


def others(document, claim_id=None):
    """The bytes and meaning of every block that an edit of this claim must leave alone."""
    return [
        (block.kind, block.raw.rstrip(), block.claim, markup.links(block.prose))
        for block in document.blocks
        if block.kind not in ("blank", "spacer", "definition")
        and block.prose not in ("Added", "[[added]]")
        and not (claim_id and block.claim and block.claim.id == claim_id)
    ]


@settings(max_examples=500)
@given(st.binary() | markdown_files() | texts.map(str.encode))
def test_any_bytes_are_written_back(data):
    assert Document(PAGE, data).to_bytes() == data


def test_every_note_in_a_real_vault_is_kept_and_editable(shared_data):
    files = sorted((shared_data / "vaults").rglob("*.md"))
    assert len(files) > 100
    for file in files:
        document = Document(PAGE, file.read_bytes())
        assert document.to_bytes() == file.read_bytes()
        if document.problems:
            assert "{{" in document.front.raw, file  # a template, which is not YAML until it is filled in
            continue
        before = others(document)
        document.add(NEW, "Added")
        document.set_field("updated", "2026-06-01")
        assert (reread(document).claims(), others(reread(document), NEW.id)) == ([NEW], before)


def _edit(document, edit):
    """Make the edit. Returns the id of the claim that it affects, and the expected claim."""
    held = next(iter(document.claims()), NEW)
    if edit == "replace":
        document.replace(held.with_citations(cite(7)).close("ended"))
        return held.id, held.with_citations(cite(7)).close("ended") if held is not NEW else None
    if edit == "remove":
        document.remove(held.id)
        return held.id, None
    if edit == "field":
        document.set_field("aliases", ["x: y"])
    elif edit == "link":
        document.add_link("[[added]]", "Added")
    else:
        document.add(NEW, "Added" if edit == "section" else None, paragraph=edit == "paragraph")
        return NEW.id, NEW
    return NEW.id, None


@pytest.mark.parametrize("edit", ["item", "paragraph", "section", "replace", "remove", "field", "link"])
@settings(max_examples=75)
@given(data=markdown_files())
def test_an_edit_leaves_every_other_block_alone(edit, data):
    document = Document(PAGE, data)
    assume(not document.problems)
    try:
        claim_id, expected = _edit(document, edit)
    except FormatError as error:
        assert edit in ("replace", "remove") and "line" in str(error)
        return
    before, after = Document(PAGE, data), reread(document)
    assert not after.problems and after.claim(claim_id) == expected
    assert others(after, claim_id) == others(before, claim_id)
    assert after.front.fields == {**before.front.fields, **({"aliases": ["x: y"]} if edit == "field" else {})}
    assert (markup.Link("added") in markup.links(" ".join(b.prose for b in after.blocks))) == (edit == "link")


@pytest.mark.parametrize("tail", ["```sh\nls", "<!-- to do\n", "<pre>\n\nx\n", "  ~~~\n"])
def test_additions_go_before_an_unclosed_block(tail):
    document = Document(PAGE, f"Mine.\n\n{tail}".encode())
    document.add(NEW, "Added")
    assert reread(document).claims() == [NEW] and document.to_bytes().endswith(tail.encode())


def test_removing_an_item_leaves_its_children_where_they_were():
    document = Document(PAGE, f"- Mine\n{FIRST}\t- my remark\n".encode())
    document.remove("aaaaaaaaaa")
    assert document.to_bytes() == b"- Mine\n- <!-- -->\n\t- my remark\n"


def test_adding_and_removing_gives_the_file_back():
    data = b"---\r\ntitle: Ann\r\n---\r\n\r\n1. one\r\n   - two\r\n\r\n## Work\r\nMine.\r\n"
    document = Document(PAGE, data)
    document.add(NEW)
    assert b"\n" not in document.to_bytes().replace(b"\r\n", b"")
    document.remove(NEW.id)
    assert document.to_bytes() == data


@pytest.mark.parametrize("above", ["\xa0\n", "".join(f"{'  ' * depth}- x\n" for depth in range(15)) + "\n"])
def test_odd_lines_above_do_not_hide_a_claim(above):
    document = Document(PAGE, f"{above}Text. <!-- c:aaaaaaaaaa -->\n".encode())
    ended = Claim("Text.", id="aaaaaaaaaa").close("ended")
    document.replace(ended)
    assert reread(document).claims() == [ended] and document.to_bytes().count(b"Text.") == 1


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff", "\n", "\ufeff\ufeff \n"])
def test_front_matter_is_never_doubled(start, newline):
    text = f"{start}---\nTitle: No # mine\n---".replace("\n", newline)
    document = Document(PAGE, text.encode())
    document.set_field("type", "entity")
    assert document.title == "No"
    assert document.to_bytes().decode() == f"{text[:-3]}type: entity{newline}---"


@pytest.mark.parametrize("body", [f"---\n\n{FIRST}", f"---\nSome words.\n\n{FIRST}\n---\nMore.\n"])
def test_a_page_may_begin_with_a_rule(body):
    document = Document(PAGE, body.encode())
    document.set_field("title", "Ann")
    assert document.to_bytes().decode() == f"---\ntitle: Ann\n---\n{body}"
    assert reread(document).claim("aaaaaaaaaa")


@pytest.mark.parametrize(
    ("data", "code", "line"),
    [
        (b'---\ntype: entity\ntitle: "a "b" c"\n---\n', "bad-front-matter", 3),
        (b"---\ntitle: Ann\n\nThe closing line is gone.\n", "bad-front-matter", 1),
        (b"# Ann\ncaf\xe9\n", "bad-encoding", 2),
        ("# Ann\n".encode("utf-16-le"), "bad-encoding", 1),
        ("# Ann\n".encode("utf-32"), "bad-encoding", 1),
    ],
)
def test_a_file_that_does_not_parse_is_not_edited(data, code, line):
    document = Document(PAGE, data)
    assert [(problem.code, problem.line) for problem in document.problems] == [(code, line)]
    with pytest.raises(FormatError):
        document.set_field("updated", "2026-06-01")
    assert document.to_bytes() == data


@pytest.mark.parametrize(
    "fields",
    ["a: |\n  one\n\n  two\nb: 1\n", "a: [\n  x,\n]\nb: 1\n", "  a:\n  - x\n  b: 1\n", "a: 1\nb: 1\na: 2\n"],
)
def test_a_field_is_replaced_whole(fields):
    document = Document(PAGE, f"---\n{fields}---\n".encode())
    document.set_field("a", "new")
    assert reread(document).front.fields == {"a": "new", "b": "1"}


def test_a_field_that_cannot_be_set_alone_is_refused():
    document = Document(PAGE, b"---\n{a: 1, b: 2}\n---\n")
    with pytest.raises(FormatError, match="`a` cannot be set"):
        document.set_field("a", "new")


@given(texts.filter(bool) | st.sampled_from(["购物清单", "CON", "nul.txt", "null", "C#", "..", "\ud800"]))
def test_any_title_makes_a_page(title):
    path = f"knowledge/entities/{layout.slug(title)}.md"
    read = Document(path, Document.new(path, {"title": title, "aliases": [title, "x"]}).to_bytes())
    assert (read.title, read.aliases) == (storable(title), (storable(title), "x"))
    assert layout.is_portable(path)


def test_names_keep_their_script_and_avoid_reserved_ones():
    names = ["Список задач", "购物清单", "C++", "C#", "C"]
    assert list(map(layout.slug, names)) == ["список-задач", "购物清单", "c-plus-plus", "c-sharp", "c"]
    for name in ("CON", "Index", "Claude", "AGENTS"):
        assert layout.slug(name) == f"{name.lower()}-{layout.short_hash(name)}"
