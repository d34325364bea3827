"""The tools, through the SDK's own client."""

import contextlib
import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from in_process import copy_of
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client
from support import edit, git, imported, open_workspace, session
from work_logs import write_work

from brain import Memory
from brain.logic.engine import Engine
from brain.mcp.server import build, http_app
from brain.store import last_dream
from brain.text.own_output import without_marked

CLIENT = types.Implementation(name="test-host", version="1")
READERS = {
    "status",
    "index",
    "context",
    "search",
    "grep",
    "read",
    "recall",
    "sessions",
    "query",
    "why",
    "what_if",
    "changes",
    "rules",
}


class Host:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def _call(self, tool, arguments, failing):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        (content,) = result.content
        assert result.is_error == failing, content.text
        assert without_marked(content.text) == "" and len(content.text) < 33_000
        return content.text.partition("\n")[2].rpartition("\n")[0]

    def __call__(self, tool, /, **arguments):
        return self._call(tool, arguments, False)

    def refused(self, tool, /, **arguments):
        return self._call(tool, arguments, True)


@contextlib.contextmanager
def connected(memory, read_only=False, all_tools=True):
    server = build(open_workspace(memory), read_only=read_only, all_tools=all_tools)
    client = Client(server, client_info=CLIENT)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Host(portal, client)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with Memory.create(tmp_path_factory.mktemp("mcp") / "memory", owner="Nadia") as memory:
        imported(memory, session("s1", "I work at Acme. My cat Miso is nine.", ("assistant", "Noted.")))
        memory.dream(embed=False)
        return memory.path


@pytest.fixture
def memory(original, tmp_path):
    with copy_of(original, tmp_path) as copy:
        yield copy


@pytest.fixture
def host(memory):
    with connected(memory) as made:
        yield made


def test_hints_and_read_only(memory, host):
    hints = {name: tool.annotations for name, tool in host.tools().items()}
    assert {name for name in hints if hints[name].read_only_hint} == READERS | {"dream_check", "dream_read"}
    assert hints["retract"].destructive_hint and not hints["remember"].destructive_hint
    with connected(memory, read_only=True) as reader:
        assert set(reader.tools()) == READERS
        assert "There is no tool 'remember'" in reader.refused("remember", text="Tea")
        assert "`remember`" not in reader.client.instructions and "`context`" in reader.client.instructions


def test_by_default_few_tools_are_listed_or_named_and_the_rest_can_be_called(memory, host):
    with connected(memory, all_tools=False) as plain:
        tools = plain.tools()
        assert set(tools) == {"context", "search", "grep", "read", "remember", "retract"}
        seen = [plain.client.instructions, *(tool.model_dump_json() for tool in tools.values())]
        seen += [plain("context"), plain("context", question="Where do I work?"), plain("read", path="Nadia")]
        seen += [plain.refused("dream_commit"), plain.refused("retract", target="likes(nadia, tea)")]
        assert not set(re.findall(r"`(\w+)`", " ".join(seen))) & (host.tools().keys() - tools.keys())
        assert "`brain dream skill`" in plain.client.instructions
        assert plain("query", goal="works_at(owner, X)") == "X = acme"
    with connected(memory, read_only=True, all_tools=False) as reader:
        assert set(reader.tools()) == {"context", "search", "grep", "read"}
        assert "There is no tool" in reader.refused("dream_begin")


def test_finds_explains_and_retracts(memory, host):
    head = git(memory.path, "rev-parse", "HEAD")
    assert "knowledge/entities/nadia.md" in host("index")
    assert "I work at Acme" in host("context", question="Where do I work?")
    assert "Files:\n" in host("recall", need="my cat Miso")
    assert "transcript.md#t1 user" in host("grep", pattern="miso is", path="sessions")
    assert "transcript.md#t1 user" in host("search", query="Miso", area="sessions")
    claim = re.search(r"c:(\w+), current\): “I work", host("search", query="work Acme"))[1]
    for path in ("Nadia", "s1", "s1#t2", claim, f"c:{claim}"):
        assert "I work at Acme" in host("read", path=path)
    assert "knowledge/index.md" in host("read", path="knowledge")
    assert host("query", goal="works_at(owner, X)") == "X = acme"
    assert "s1 t1: “I work at Acme" in host("why", target="works_at(nadia, acme)")
    assert "- works_at(nadia, acme)" in host("what_if", remove=[claim])
    assert "works_at/2: 1 claim, one value at a time" in host("rules")
    assert git(memory.path, "rev-parse", "HEAD") == head

    assert f"Closed: {claim}  [retracted]" in host("retract", target=claim)
    assert host("query", goal="works_at(owner, X)") == "no"
    assert f"Stated, but not in force: {claim}" in host("why", target="works_at(nadia, acme)")
    assert "- works_at(nadia, acme)" in host("changes")


def test_remember_is_the_clients_word_and_reports_a_conflict(host):
    reply = host("remember", text="Nadia works at Initech.", facts=["works_at(nadia, initech)"])
    assert "AI agent: “Nadia works at Initech.” (test-host)" in reply and "Conflict between" in reply
    assert "agent test-host" in host("grep", pattern="Initech", path="sessions")


def test_rules_and_aliases(memory, host):
    assert "is a fact" in host.refused("set_rules", name="x", text="likes(owner, jazz).")
    assert "knowledge/rules/x.dl:1" in host.refused("set_rules", name="x", text="a(X) :- ")
    assert "Did you mean works_at/2" in host("set_rules", name="../busy", text="busy(P) :- work_at(P, _).")
    host("set_rules", name="busy", text="busy(P) :- works_at(P, _).")
    assert "goes by: Nadia, Nad" in host("alias", page="Nadia", names=["Nad"])
    assert host("query", goal="busy(nad)") == "yes"
    assert host("set_rules", name="busy", text="") == "The rules are gone."
    assert "nothing defines busy/1" in host("query", goal="busy(nad)")
    assert memory.lint().ok


def test_errors_say_what_to_fix(memory, host, tmp_path):
    (tmp_path / "outside.md").write_text("private")
    (memory.path / "knowledge/link.md").symlink_to(tmp_path / "outside.md")
    (memory.path / "notes/out").symlink_to(tmp_path)
    for path in ("../outside.md", str(tmp_path / "outside.md"), ".git/config", ".brain/catalog"):
        assert "outside the memory" in host.refused("read", path=path)
    for _ in ("uncommitted", "committed"):
        for path in ("knowledge/link.md", "notes/out/outside.md"):
            assert "There is no file" in host.refused("read", path=path)
        git(memory.path, "add", "-A")
        git(memory.path, "commit", "--allow-empty", "-m", "Link")
    assert "`query` is missing" in host.refused("search")
    assert "The arguments are: budget" in host.refused("index", size=3)
    assert "from 100 to 7500" in host.refused("context", question="x", budget=10**6)
    assert "`search`" in host.refused("why", target="abcdefghjk")
    assert "`search`" in host.refused("retract", target="0123456789")
    assert "`dream_begin`" in host.refused("dream_commit")
    assert "Did you mean works_at/2" in host("query", goal="work_at(owner, X)")


def test_long_output_comes_in_pages_that_lose_nothing(memory, host):
    (memory.path / "knowledge/rules/n.dl").write_text("".join(f"n({n})." for n in range(5000)))
    seen, skip = [], 0
    while skip is not None:
        page = host("query", goal="n(X)", skip=skip)
        seen += re.findall(r"X = (\d+)", page)
        skip = int(more[1]) if (more := re.search(r"skip=(\d+)\.]$", page)) else None
        assert page.count("X =") < 5000
    assert seen == list(map(str, range(5000)))


def test_the_engine_is_kept_until_a_file_or_the_time_changes_the_facts(memory, host, monkeypatch):
    built = []
    monkeypatch.setattr("brain.truth.world.Engine", lambda *arguments: built.append(1) or Engine(*arguments))
    for _ in range(2):
        assert host("query", goal="works_at(owner, X)") == "X = acme"
        host("why", target="works_at(nadia, acme)")
    assert len(built) == 1
    assert host("query", goal="works_at(owner, X)", as_of="2020") == "no"

    soon = int(time.time()) + 600
    since = datetime.fromtimestamp(soon, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    with Memory.open(memory.path) as other:
        other.remember("I am joining Northwind.", facts=["works_at(owner, northwind)"], since=since)
    assert "Northwind" in host("search", query="joining")
    assert host("query", goal="works_at(owner, X)") == "X = acme"
    with monkeypatch.context() as later:
        later.setattr("brain.truth.world.time.time", lambda: soon)
        assert host("query", goal="works_at(owner, X)") == "X = northwind"

    rules = memory.path / "knowledge/rules/hand.dl"
    rules.write_text("n(1).")
    assert host("query", goal="n(X)") == "X = 1"
    edit(rules, "1", "2")
    assert host("query", goal="n(X)") == "X = 2"


def test_calls_at_once_lose_nothing(memory, host):
    def work(number):
        host("remember", text=f"Crate {number} is full.", facts=[f"full({number})"])
        return host("query", goal=f"full({number})"), f"Crate {number}" in host("search", query="crate")

    with ThreadPoolExecutor(5) as pool:
        assert set(pool.map(work, range(5))) == {("yes", True)}
    assert len(memory.query("full(X)")) == 5


def test_an_agent_dreams_with_the_tools_alone(memory, host):
    imported(memory, session("s2", "My sister Ines teaches pottery in Porto."))
    host("dream_begin")
    assert host("dream_abort") == "The stage is gone."
    brief = host("dream_begin")
    assert "`s2`" in brief and "## Writing a claim" in brief and "brain dream" not in brief
    evidence = [{"session": "s2", "turn": 1, "quote": "Ines teaches pottery in Porto"}]
    reply = host(
        "dream_write",
        pages=[{"title": "Ines"}],
        claims=[
            {"text": f"Ines teaches pottery in {city}.", "evidence": evidence, "page": "Ines"}
            for city in ("Porto", "Lisbon")
        ],
    )
    claim = re.search(r"1\. c:(\w+) in knowledge/entities/ines.md", reply)[1]
    assert "2. REFUSED" in reply and "Lisbon" in reply
    assert "already under way" in host("dream_begin")
    host(
        "dream_write",
        summaries=[{"session": "s2", "title": "Ines and pottery"}],
        revise=[{"id": claim, "facts": ["teaches(ines, pottery)"]}],
        move=[{"id": claim, "page": "Ines", "section": "Work"}],
    )
    check = host("dream_check", show="diff")
    assert check.startswith("No findings.") and "+## Work" in check
    assert host("query", goal="teaches(X, pottery)").startswith("no")

    memory.set_policy("require_review", True)
    assert claim in host.refused("dream_commit")
    assert "Ines teaches pottery in Porto." in host("dream_review")
    host("dream_review", verdicts=[{"id": claim, "supported": True, "consistent": True}])
    assert "1 new claim, 0 closed, 1 page. 0 sessions still waiting" in host("dream_commit")
    assert host("query", goal="teaches(X, pottery)") == "X = ines"
    assert memory.lint().ok


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_over_http_the_client_keeps_its_name(memory, mode):
    app = http_app(open_workspace(memory), read_only=False)

    async def remember():
        async with (
            app.router.lifespan_context(app),
            httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as http,
        ):
            transport = streamable_http_client("http://brain.test/mcp", http_client=http)
            async with Client(transport, client_info=CLIENT, mode=mode) as client:
                return await client.call_tool("remember", {"text": "The build needs make."})

    with start_blocking_portal() as portal:
        assert "(test-host)" in portal.call(remember).content[0].text


def test_retracted_turns_are_labelled(memory, host):
    (claim,) = (claim for claim in memory.claims() if claim.text.startswith("“I work at Acme"))
    memory.retract(claim.id)
    assert 't1 [retracted: "I work at Acme."] user' in (page := host("read", path="s1"))
    assert "t2 assistant" in page
    memory.retract(session="s1")
    for reply in (
        host("search", query="Miso", area="sessions"),
        host("grep", pattern="Miso"),
        host("read", path="s1"),
        host("read", path="s1#t2"),
    ):
        assert "t1 [retracted] user" in reply


def test_read_takes_addresses_as_tools_and_pages_write_them(memory, host):
    line = host("grep", pattern="Acme", path="knowledge/entities").partition(": ")[0]
    assert "Acme" in host("read", path=line).split("\n")[1]
    (file,) = memory.path.glob("**/s1/transcript.md")
    path, number = file.relative_to(memory.path).as_posix(), len(file.read_bytes().splitlines())
    assert host("read", path=f"{path}:{number}").split("\n")[2].startswith("t2 ")
    turn = host("read", path="s1#t2")
    assert host("read", path="[s1#t2]") == host("read", path=f"../../{path}#t2") == turn
    assert "outside" in host.refused("read", path="../sessions/../../other/transcript.md")
    assert "`fixed`" in host.refused("grep", pattern="(notes")
    assert host("grep", pattern="(Miso", fixed=True) == "No match."


def test_a_dream_reads_digests_and_makes_the_page_that_a_claim_names(memory, host):
    imported(memory, session("s2", "I took up the viola."))
    host("dream_begin")
    evidence = [{"session": "s2", "turn": 1, "quote": "took up the viola"}]
    claim = {"text": "Nadia took up the viola.", "evidence": evidence, "page": "Viola"}
    assert memory.digest("s2") in host("dream_read", names=["s2"])
    assert "knowledge/entities/viola.md" in host("dream_write", claims=[claim])
    assert "Nadia took up the viola." in host("dream_read", names=["Viola"])


def test_remember_says_what_it_redacted_and_which_page_may_be_meant(host):
    said = host("remember", text="Her password is hunter2222", subject="Naddia")
    assert "redacted, and is not stored" in said and "like it: knowledge/entities/nadia.md" in said
    assert "hunter2222" not in said


def test_status_gives_a_failed_dream(memory, host):
    last_dream.record_end(memory.path, engine="openai", error="There is no API key.")
    assert "There is no API key." in host("status")


def test_the_record_of_work_is_listed_and_searched(memory, tmp_path):
    memory.import_paths([write_work(tmp_path, "w1", "2026-02-04", "Mend the cart", branch="ada/cart")])
    with connected(memory) as host:
        assert host("sessions", branch="ada/cart").startswith("w1 · 2026-02-04")
        assert host("sessions", on="2026-02-05") == "No session matches."
        assert "Mend the cart" in host("search", query="continue ada/cart")
        reply = host("search", query="continue ada/old-cart")
        assert reply.startswith("Nothing found.")
        assert reply.endswith("Warning: No session is on record for branch ada/old-cart.")
