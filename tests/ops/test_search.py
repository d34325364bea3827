import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import imported, session

from brain import UsageError

COMMIT = "3f786850e387550fdab836ed7e6dc881de23001b"
FOUND_BY = {
    "She owns two bicycles": ["own", "BICYCLE", "owning"],
    "今天讨论了部署方案": ["部署", "部署方案"],
    "我的猫很可爱": ["猫"],
    "東京でラーメンを食べた": ["ラーメン"],
    "서울에서 만났다": ["서울"],
    "Я люблю Москву и достопримечательностями": ["Москва", "достопримечательность"],
    "Das Café in Zürich, running late": ["cafe", "ZÜRICH", "runs"],
    "मुझे हिन्दी पसंद है": ["हिन्दी"],
    "Mieszkam w Warszawie": ["Warszawa"],
    "Zwei alte Häuser": ["Haus"],
    "Call loadUserProfile from src/net/client.ts": ["load_user_profile", "profile", "net/client.ts"],
    "Written in C++ for IT": ["c++", "it"],
    f"Fixed parse_args in {COMMIT}": [COMMIT, "parse_args", "args"],
}


def turns_of(hits):
    return [(hit.session, hit.turn) for hit in hits]


def test_words_are_found_in_any_form_and_script(memory):
    imported(memory, session("s1", *FOUND_BY))
    found = {
        query: [hit.text for hit in memory.search(query)]
        for queries in FOUND_BY.values()
        for query in queries
    }
    assert found == {query: [text] for text, queries in FOUND_BY.items() for query in queries}


@pytest.fixture
def kumquat(memory):
    imported(memory, session("s1", "kumquat"))
    return memory


@settings(max_examples=25)
@given(noise=st.text(st.characters()))
@example(noise='path:" AND (NOT * ~ [a TO \\')
@example(noise="\0\ud800")
@example(noise="w " * 5000)
def test_no_character_is_special(kumquat, noise):
    assert turns_of(kumquat.search(f"{noise} -kumquat")) == [("s1", 1)]
    assert kumquat.search("") == kumquat.search("?!") == []


def test_a_hit_names_its_line(memory):
    imported(memory, session("s1", "Hello", ("assistant", "A kumquat")))
    [hit] = memory.search("kumquat")
    assert (hit.session, hit.turn, hit.speaker, hit.date) == ("s1", 2, "assistant", "2026-03-02")
    assert (memory.path / hit.path).read_text().splitlines()[hit.line - 1] == "## t2"


def test_the_index_follows_imports_and_undo(memory):
    imported(memory, session("s1", "Hi", "kumquat"))
    assert turns_of(memory.search("kumquat")) == [("s1", 2)]
    imported(memory, session("s1", "Hi", "quince"))
    assert turns_of(memory.search("kumquat quince")) == [("s1", 3)]
    memory.undo()
    assert turns_of(memory.search("kumquat quince")) == [("s1", 2)]


def test_the_index_follows_hand_edits(memory):
    page = memory.path / "knowledge" / "mine.md"
    for word in ("kumquat", "quince"):
        page.write_text(f"A {word}.\n")
        assert [hit.text for hit in memory.search("kumquat quince")] == [f"A {word}."]
    page.unlink()
    assert memory.search("kumquat quince") == []


def test_areas(memory):
    memory.remember("Ola grows kumquats", subject="Ola")
    memory.remember("Kumquats are sour")
    for area in ("knowledge", "notes", "sessions"):
        assert {hit.path.split("/")[0] for hit in memory.search("kumquat", area=area)} == {area}


def test_per_session_looks_past_a_session_with_many_hits(memory):
    imported(memory, session("many", *["kumquat"] * 50), session("one", "a kumquat among other words"))
    assert [hit.session for hit in memory.search("kumquat", limit=2)] == ["many", "many"]
    assert [hit.session for hit in memory.search("kumquat", limit=2, per_session=True)] == ["many", "one"]
    assert len(memory.search("kumquat", limit=10**30)) == 51


@pytest.mark.parametrize("option", [{"area": "pages"}, {"mode": "magic"}, {"limit": 0}])
def test_bad_options(memory, option):
    with pytest.raises(UsageError):
        memory.search("kumquat", **option)


def test_the_turn_of_a_remember_closes_and_reopens_with_its_claim(memory):
    def status():
        return memory.search("kiln hot", area="sessions")[0].status

    with pytest.warns(UserWarning, match="nothing defines lit/1"):
        memory.remember("The kiln is hot", when="lit(kiln)")
    assert status() == "unsupported"
    lit = memory.remember("A flame shows", facts=["lit(kiln)"])
    assert status() is None
    memory.retract(lit.id)
    assert status() == "unsupported"
