"""The viewer's static export and its server."""

import json
import re
import shutil
from html.parser import HTMLParser
from urllib.parse import unquote

import cmarkgfm
import httpx2
import pytest
from in_process import brain
from support import edit, imported, open_workspace, session

from brain import Memory
from brain.errors import BrainError
from brain.formats import layout
from brain.formats.document import Document
from brain.formats.frontmatter import FrontMatter
from brain.viewer.server import create_app
from brain.web.http_server import serve_in_background


class Html(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, *names):
        return [attrs[name] for _, attrs in self.tags for name in names if name in attrs]


def read(folder, pattern):
    return Html("".join(file.read_text(encoding="utf-8") for file in sorted(folder.glob(pattern))))


def all_text(folder):
    files = [file for file in folder.rglob("*") if file.is_file() and file.parent.name != "static"]
    return "".join(
        f"{file.relative_to(folder)}\n{file.read_text(encoding='utf-8')}" for file in files
    ).lower()


def export_to(root, folder, **options):
    with Memory.open(root) as memory:
        memory.export(folder, **options)
    return folder


@pytest.fixture
def copy(viewed, tmp_path):
    with Memory.open(shutil.copytree(viewed, tmp_path / "memory")) as memory:
        yield memory


def test_every_link_of_an_export_leads_somewhere_in_it(exported):
    views = {file: Html(file.read_text(encoding="utf-8")) for file in exported.resolve().rglob("*.html")}
    external = set()
    for file, html in views.items():
        assert any("default-src 'none'" in content for content in html.values("content"))
        assert not {tag for tag, _ in html.tags} & {"img", "iframe", "b", "style"}
        assert not html.values("style", "onerror")
        assert all("src" in attrs for tag, attrs in html.tags if tag == "script")
        for link in html.values("href", "src", "action"):
            path, _, anchor = link.partition("#")
            target = (file.parent / path).resolve() if path else file
            if not target.is_file():
                external.add(link)
            elif anchor and target.name != "graph.html":
                assert anchor in views[target].values("id"), (file, link)
    assert external == {"https://example.invalid/"}


def test_a_persons_markup_is_shown_as_text(exported):
    text = read(exported, "page/odd-*").text
    for shown in (
        "<b>Odd</b>",
        "<script>document",
        "<iframe src=",
        "[image: a picture]",
        "[[nadia]] [cite:1]",
    ):
        assert shown in text


def test_changes_timelines_and_conflicts(exported):
    changes = read(exported, "change/*").text
    assert re.search(r"Dream over 2 sessions.*?offline engine.*?passedGrounding.*?not runReview", changes)
    assert re.search(r"superseded ?“I work at Fernhill", changes)
    assert re.search(r"Dream over 2 sessions.*?Sessions.*?The vet", changes)
    assert re.search(
        r"Remember 4 checks passed · \w+ ?Nadia lives in Porto", read(exported, "changes.html").text
    )
    timeline = read(exported, "timeline/nadia-*").text
    assert re.search(r"works_at\(nadia, fernhill\) why \w{10}2026-03-022026-07-01superseded", timeline)
    assert re.search("both hold.*(Porto.*Braga|Braga.*Porto)", read(exported, "conflicts.html").text)


def test_uncited_turns_are_exported_only_on_request(viewed, exported, tmp_path):
    assert "quokka" not in all_text(exported)
    assert "1 uncited turn left out" in read(exported, "session/*").text
    done = brain("--memory", viewed, "view", "--export", tmp_path / "site", "--transcripts", "--json")
    assert json.loads(done.stdout)["transcripts"] is True
    assert "Quokkas grin at tourists" in read(tmp_path / "site", "session/*").text
    assert "Quokkas grin at tourists" in (tmp_path / "site/data/search.js").read_text(encoding="utf-8")
    assert "quokka" not in all_text(export_to(viewed, tmp_path / "site"))


def test_what_is_forgotten_is_not_exported_from_the_history(copy, tmp_path):
    edit(copy.path / "knowledge/concepts/odd.md", "About", "Miso purrs. About")
    edit(copy.path / "knowledge/entities/nadia.md", "has left Fernhill.", "has gone from Fernhill.")
    copy.remember("Miso is a tabby.", subject="Miso")
    site = export_to(copy.path, tmp_path / "site", transcripts=True)
    assert "Miso purrs" in read(site, "change/*").text
    assert re.search("reworded ?Nadia has left Fernhill. ?Nadia has gone", read(site, "change/*").text)
    copy.forget(text="Miso")
    assert "miso" not in all_text(export_to(copy.path, site, transcripts=True))
    assert "Nadia works at Northwind" in read(site, "change/*").text


def test_a_hand_edit_is_labelled_and_a_reason_is_given_once(copy, tmp_path):
    copy.retract("lives_in(nadia, porto)")
    imported(copy, session("untitled", "I love German poetry."))
    copy.dream(embed=False)
    edit(copy.path / "knowledge/entities/nadia.md", "lives in Braga.", "lives in central Braga.")
    site = export_to(copy.path, tmp_path / "site")
    page = read(site, "page/nadia-*").text
    assert re.search(r"central Braga\. \d+ edited by hand", page) and page.count("edited by hand") == 1
    assert "retracted Nadia lives in Porto." in page and "Retracted" not in page
    assert "Its evidence is for the words that it had before" in read(site, "claim/*").text
    assert re.search("Evidence.*I love German poetry. 2026", page)


def test_an_export_overwrites_nothing_else(viewed, exported, tmp_path):
    theirs = tmp_path / "theirs"
    theirs.mkdir()
    (theirs / "index.html").write_text("mine")
    added_to = shutil.copytree(exported, tmp_path / "added")
    (added_to / "page/mine.html").write_text("mine")
    before = all_text(tmp_path)
    for folder, cause in {
        theirs: "holds index.html",
        added_to: "holds page/mine.html",
        theirs / "index.html": "is a file",
        viewed / "site": "inside the memory",
    }.items():
        with pytest.raises(BrainError, match=cause):
            export_to(viewed, folder)
    assert all_text(tmp_path) == before


def test_an_empty_memory_and_broken_files_are_shown(memory, tmp_path):
    assert "no pages yet" in read(export_to(memory.path, tmp_path / "site"), "index.html").text
    (memory.path / "knowledge/rules/bad.dl").write_text("p(X :- .")
    (memory.path / "knowledge/bad.md").write_text("---\ntitle: [\n---\n[[]] [[|]] [[#]] [cite:9] <!-- open")
    site = export_to(memory.path, tmp_path / "site")
    assert "not YAML" in read(site, "page/bad-*").text


def test_the_server_is_guarded_and_follows_the_memory(copy):
    with (
        serve_in_background(create_app(open_workspace(copy), "secret")) as url,
        httpx2.Client(base_url=url, trust_env=False) as web,
    ):
        for address in ("/", "/static/style.css", "/data/graph.js", "/?token=", "/?token=wröng"):
            assert web.get(address).status_code == 401
        assert web.get("/?token=secret", headers={"host": "evil.invalid"}).status_code == 421
        opened = web.get("/?token=secret")
        assert opened.status_code == 303
        web.base_url = url + opened.headers["location"]
        assert {"httponly", "samesite=strict"} <= set(opened.headers["set-cookie"].lower().split("; "))
        index = web.get("/index.html")
        assert "frame-ancestors 'none'" in index.headers["content-security-policy"]
        assert index.headers["cross-origin-resource-policy"] == "same-origin"
        assert web.get("/", headers={"origin": "http://127.0.0.1:1"}).status_code == 403
        assert {web.request(method, "/").status_code for method in ("POST", "PUT", "DELETE")} == {405}
        for address in ("/brain.toml", "/static/..%2Fviews.py", "/page/x.html", "/change/head-1.html"):
            assert web.get(address).status_code == 404
        for query in ("", "(*", "\0", '"><script>'):
            response = web.get("/search.html", params={"q": query})
            assert response.status_code == 200
            assert '"><script>' not in response.text
        copy.remember("Ines throws pots.", subject="Ines")
        assert "Ines" not in index.text
        assert "Ines" in web.get("/index.html").text


def test_the_cookie_is_not_sent_to_another_local_server(copy):
    with (
        serve_in_background(create_app(open_workspace(copy), "secret")) as url,
        serve_in_background(create_app(open_workspace(copy), "other")) as other,
        httpx2.Client(trust_env=False, follow_redirects=True) as web,
    ):
        home = web.get(f"{url}/?token=secret").url
        for address in ("/", "/index.html", "/?token=other"):
            visit = web.get(other + address)
            for response in (*visit.history, visit):
                assert "secret" not in response.request.headers.get("cookie", "")
        assert web.get(home).status_code == visit.status_code == 200
        assert home.path not in str((refused := web.get(url)).headers) + refused.text
        web.cookies.clear()
        assert web.get(home).status_code == 401


def test_the_link_that_a_browser_is_started_with_works_once(copy):
    with (
        serve_in_background(create_app(open_workspace(copy), "secret", "ticket")) as url,
        httpx2.Client(base_url=url, trust_env=False) as first,
        httpx2.Client(base_url=url, trust_env=False) as second,
    ):
        assert first.get("/?token=ticket", follow_redirects=True).status_code == 200
        assert second.get("/?token=ticket").status_code == 401
        assert second.get("/?token=secret", follow_redirects=True).status_code == 200


def test_the_tree_reads_well_in_an_independent_renderer(viewed):
    citations = 0
    for file in set(viewed.rglob("*.md")) - {viewed / "knowledge/concepts/odd.md"}:
        path, source = file.relative_to(viewed).as_posix(), file.read_text(encoding="utf-8")
        body = source.removeprefix(FrontMatter.parse(source).raw)
        html = Html(cmarkgfm.github_flavored_markdown_to_html(body, cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE))
        assert not {tag for tag, _ in html.tags} & {"script", "img"}, path
        for link in html.values("href"):
            assert (file.parent / unquote(link.partition("#")[0])).is_file(), (path, link)
        if layout.holds_claims(path):
            claims = Document(path, file.read_bytes()).claims()
            assert not re.search(r"\[cite:|<!--|~~", html.text), path
            assert html.values("title") == [
                citation.quote for claim in claims for citation in claim.citations
            ]
            assert [tag for tag, _ in html.tags].count("del") == sum(bool(claim.closed) for claim in claims)
            citations += len(html.values("title"))
    assert citations > 10
    index = Html(
        cmarkgfm.github_flavored_markdown_to_html((viewed / "knowledge/index.md").read_text("utf-8"))
    )
    pages = {file.relative_to(viewed / "knowledge").as_posix() for file in viewed.glob("knowledge/*/*.md")}
    assert len(pages) > 1 and pages <= set(index.values("href"))
