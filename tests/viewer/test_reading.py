"""Reading a memory in the viewer: conversations, lists of sessions, search, and why a claim stands."""

import html
import json
import re
import shutil

import pytest
from in_process import brain
from support import edit, open_workspace

from brain import Memory
from brain.errors import NotFoundError
from brain.search.request import Request
from brain.viewer import search, urls
from brain.viewer.site import Site
from brain.viewer.views import Renderer

TRANSCRIPT = "sessions/2026/03/work/transcript.md"
WORK = urls.file_url(TRANSCRIPT)


def live(root, url, query=""):
    with Memory.open(root) as memory, (workspace := open_workspace(memory)).tree() as tree:

        def find(words, limit):
            return workspace.searcher.search(Request(words, limit=limit, mode="lexical"))

        return Renderer(Site(tree, transcripts=True, search=find)).render(url, query).decode()


def text_of(source):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", source.partition("<main")[2] or source)).split())


def link(source, text):
    return re.search(rf'href="(?:\.\./)?([^"#?]*)[^"]*"[^>]*>{re.escape(text)}</a>', source)[1]


@pytest.fixture(params=["live", "exported"])
def view(request, worked, worked_export):
    if request.param == "live":
        return lambda url: live(worked, url)
    return lambda url: (worked_export / url).read_text(encoding="utf-8")


@pytest.fixture
def copy(worked, tmp_path):
    with Memory.open(shutil.copytree(worked, tmp_path / "memory")) as memory:
        yield memory


def test_a_session_shows_its_dialogue_and_folds_the_rest(view):
    page = view(WORK)
    [run] = re.findall(r'<details class="run">.*?</details>\s*</details>', page, re.DOTALL)
    assert re.findall(r'id="t(\d+)"', run) == ["3", "4", "5", "6"]
    assert text_of(run).startswith("2 steps: Read ledger.py Bash pytest -q1 failed Read ledger.py in src")
    assert "56 lines more" in page
    assert "<h4>Done</h4>" in page and "**" not in page


def test_turns_come_in_the_order_said_and_withdrawn_ones_are_folded(copy):
    edit(copy.path / TRANSCRIPT, "\nkind:", "\norder: [t1, t9, t2-t8]\nkind:")
    edit(copy.path / TRANSCRIPT, "09:06:00Z", "09:06:00Z · withdrawn")
    page = live(copy.path, WORK)
    assert "".join(re.findall(r'id="t(\d+)"', page)) == "192345678"
    assert re.search(r'<strong>withdrawn</strong>[^\n]*</summary>\s*<section[^>]*id="t7"', page)


def test_sessions_are_found_by_day_branch_and_file(view):
    for listing, name in {"days": "2026-03-04", "branches": "fix/cents", "files": "ledger.py"}.items():
        group = view(link(view(f"{listing}.html"), name))
        assert "1 session" in text_of(group) and link(group, "Kept totals in cents") == WORK
    assert f"{WORK}#t7" in view("day/2026-03-04.html")
    assert link(view(WORK), "fix/cents") == link(view("branches.html"), "fix/cents")


@pytest.mark.parametrize("url", ["sessions.html", "month/2026-03.html", "day/2026-03-02.html"])
def test_every_session_of_a_long_list_can_be_reached(view, url):
    first = view(url)
    second = view(link(first, "Next"))
    assert "Next" not in second
    assert len(set(re.findall(r"session/\w+\.html", first + second))) == 57


def test_a_page_past_the_end_is_not_found(worked):
    for url in ("sessions.3.html", "sessions.1.html", "graph.2.html", "day/2026-03-03.html"):
        with pytest.raises(NotFoundError):
            live(worked, url)


def test_an_export_names_no_file_or_branch_from_turns_that_it_leaves_out(copy, tmp_path):
    def exported_text():
        copy.export(tmp_path / "site")
        return "".join(file.read_text(encoding="utf-8") for file in tmp_path.glob("site/**/*.*"))

    assert not re.search("ledger|fix/cents|pytest|pasted line|kiln", exported_text())
    edit(copy.path / "sessions/2026/03/work/summary.md", "moved to cents.", "moved on fix/cents.")
    assert "ledger" not in exported_text()
    assert link((tmp_path / "site/branches.html").read_text(encoding="utf-8"), "fix/cents")


def test_a_summarys_claim_has_its_id_a_view_and_a_place_in_changes(view):
    assert link(view(WORK), "why") == "claim/aaaaaaaaa4.html" and "aaaaaaaaa4" in text_of(view(WORK))
    assert "Totals in cart.py moved to cents." in text_of(view("claim/aaaaaaaaa4.html"))
    changes = re.findall(r'href="(change/[^"]*)"', view("changes.html"))
    assert any("claim/aaaaaaaaa4.html" in view(url) for url in changes)


def test_a_quote_is_dated_by_its_turn(view, worked):
    assert "assistant · 2026-03-04 · Kept totals in cents" in text_of(view("claim/aaaaaaaaa1.html"))
    timeline = view(f"timeline/{urls.key('knowledge/concepts/billing.md')}.html")
    assert "2026-03-04Totals are kept in cents." in text_of(timeline)


def test_why_and_timeline_date_a_quote_by_its_turn(copy):
    assert re.search(
        r"work t8: “.*”  \(2026-03-04\)", brain("--memory", copy.path, "why", "aaaaaaaaa1").stdout
    )
    claim = "Totals are kept in cents. [cite:1] <!-- c:aaaaaaaaa1"
    closed = "~~Totals are kept in cents.~~ Ended. [cite:1] <!-- c:aaaaaaaaa1 closed=ended"
    edit(copy.path / "knowledge/concepts/billing.md", claim, closed)
    assert [period.until for period in copy.timeline("stored_in(totals, X)")] == ["2026-03-04T09:07:00Z"]


def test_why_shows_what_rests_on_a_claim_and_why_one_fell(copy):
    copy.remember("Sums are exact.", when="stored_in(totals, cents)")
    [exact] = (claim.id for claim in copy.claims() if claim.text == "Sums are exact.")
    assert [claim.id for claim in copy.why("aaaaaaaaa1").dependents] == ["aaaaaaaaa3", exact]
    assert "what rests on it:\n    aaaaaaaaa3" in brain("--memory", copy.path, "why", "aaaaaaaaa1").stdout
    page = text_of(live(copy.path, "claim/aaaaaaaaa1.html"))
    assert re.search("What rests on it Totals need no decimal type.*Sums are exact", page)
    copy.retract("aaaaaaaaa1")
    assert "You withdrew it on 20" in live(copy.path, "claim/aaaaaaaaa1.html")
    for fallen in ("aaaaaaaaa3", exact):
        page = text_of(live(copy.path, f"claim/{fallen}.html"))
        assert re.search("Why it fell.*retracted Totals are kept in cents", page)
        assert "[retracted] Totals are kept" in brain("--memory", copy.path, "why", fallen).stdout


def test_why_shows_what_replaced_a_claim(viewed, exported):
    with Memory.open(viewed) as memory:
        old = next(claim for claim in memory.claims(all=True) if claim.status == "superseded")
    assert re.search("replaced by .*Northwind", brain("--memory", viewed, "why", old.id).stdout)
    pages = (
        text_of((exported / f"claim/{id_}.html").read_text(encoding="utf-8")) for id_ in (old.id, old.by)
    )
    assert re.search("Replaced by ?Nadia works at Northwind.*What it replaced.*Fernhill", " ".join(pages))


def test_a_hit_has_its_speaker_date_and_marked_words(worked):
    page = live(worked, "search.html", "the totals in a cent")
    assert "assistant · 2026-03-04 · shop" in page and f'{WORK}?mark=totals+cents#t8"' in page
    assert set(re.findall('<mark class="found">(.*?)<', page)) == {"Totals", "total", "cents"}
    assert "claim/aaaaaaaaa4.html" in page and "Done Totals in cart.py are kept in cents now." in text_of(
        page
    )
    assert link(live(worked, "search.html", "ledger.py"), "src/ledger.py").startswith("file/")


def test_only_a_retracted_sentence_is_struck_out(worked, worked_export):
    page = live(worked, "search.html", "penicillin")
    assert re.findall("<s .*?>(.*?)</s>", page) == ["I live in Leeds."] and 'class="closed"' not in page
    index = json.loads((worked_export / "data/search.js").read_text(encoding="utf-8").partition("=")[2][:-2])
    assert ["Some facts. ", "I live in Leeds.", " I am allergic to penicillin."] in [
        entry[3] for entry in index["entries"]
    ]


def test_a_capped_count_is_told_as_one(worked, monkeypatch):
    first = live(worked, "search.html", "kiln")
    assert "55 results" in first and 'href="search.2.html?q=kiln"' in first
    assert live(worked, "search.2.html", "kiln").count('<li><a href="session/') == 5
    monkeypatch.setattr(search, "MAX_HITS", 50)
    assert "The best 50 results. There are more" in live(worked, "search.html", "kiln")


def test_pages_of_one_title_are_told_apart(view, worked):
    for shown in (view("data/graph.js"), live(worked, "search.html", "Billing")):
        assert "Billing (concept)" in shown and "Billing (entity)" in shown
    assert "<h1>Billing (entity)</h1>" in view(urls.file_url("knowledge/entities/billing-team.md"))
