"""Who may write through the live viewer, and what an export's inbox shows."""

import contextlib
import os
import re
import shutil
import subprocess
import sys

import httpx2
import pytest
from support import imported, open_workspace, session

from brain import Memory
from brain.ops.inbox import deciding
from brain.progress import silent
from brain.store import last_dream, ledger
from brain.store.git import Git
from brain.store.transaction import writer_lock
from brain.viewer import writes
from brain.viewer.server import create_app
from brain.web.http_server import serve_in_background


@pytest.fixture
def copy(viewed, tmp_path):
    with Memory.open(shutil.copytree(viewed, tmp_path / "memory")) as memory:
        yield memory


@contextlib.contextmanager
def page_at(link):
    """A client that has followed the link, and sends the origin that the viewer's page would."""
    origin = link.partition("/?")[0]
    with httpx2.Client(trust_env=False, headers={"origin": origin}, timeout=60) as web:
        web.base_url = origin + web.get(link).headers["location"]
        yield web


@pytest.fixture
def web(copy):
    app = create_app(open_workspace(copy), "secret", writable=True)
    with serve_in_background(app) as url, page_at(f"{url}/?token=secret") as client:
        yield client


def keep_all(memory):
    return {"action": "keep", "all": True, "through": memory.inbox().commit}


def test_only_the_viewers_own_page_writes(copy, web):
    request, own = keep_all(copy), web.headers["origin"]
    for origin in ("null", "http://127.0.0.1:1", own.replace("http", "https"), f"{own}.invalid"):
        assert web.post("decide", json=request, headers={"origin": origin}).status_code == 403
    del web.headers["origin"]
    assert web.post("decide", json=request).status_code == 403
    web.headers["origin"] = own
    assert web.get("decide", params=request).status_code == 404
    assert web.post("index.html", json=request).status_code == 405
    assert web.post("decide", data=request).status_code == 415
    assert web.post("decide", json=request | {"text": "x" * 300_000}).status_code == 413
    for bad in ([], {}, request | {"through": "--all"}, request | {"all": "yes"}, request | {"more": 1}):
        assert web.post("decide", json=bad).status_code == 400
    assert web.post("decide", json=request | {"action": "forget"}).status_code == 422
    policy = web.get("").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    web.cookies.clear()
    assert web.post("decide?token=secret", json=request).status_code == 401
    assert copy.inbox().commit == request["through"]


def test_a_lock_a_stale_preview_and_a_second_undo_are_refused(copy, web, monkeypatch):
    request, waiting = keep_all(copy), copy.inbox().waiting
    monkeypatch.setattr(writes, "LOCK_WAIT_SECONDS", 0)
    with Git(copy.path) as git, writer_lock(git, silent, 0):
        busy = web.post("decide", json=request)
    assert busy.status_code == 503 and "A Dream or another command" in busy.json()["error"]
    previewed = web.post("decide", json=request | {"dry_run": True}).json()["head"]
    copy.remember("Ines throws pots.", subject="Ines")
    assert web.post("decide", json=request | {"previewed": previewed}).status_code == 409
    assert web.post("undo", json={"commit": copy.log()[0].commit}).status_code == 409
    kept = web.post("decide", json=request).json()["commit"]
    assert "Nothing to review" in web.get("").text
    assert [web.post("undo", json={"commit": kept}).status_code for _ in range(2)] == [200, 409]
    assert copy.inbox().waiting == waiting


def test_a_viewer_that_an_agent_started_is_read_only(copy):
    command = [sys.executable, "-m", "brain", "--memory", copy.path, "view"]
    environment = os.environ | {"BRAIN_PROJECT": ""}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            assert "read-only because an agent started it" in viewer.stdout.readline()
            with page_at(viewer.stdout.readline().strip()) as web:
                assert web.post("decide", json=keep_all(copy)).status_code == 405
                assert web.post("undo", json={"commit": copy.log()[0].commit}).status_code == 405
                assert 'data-mode="agent"' in web.get("").text
                imported(copy, session("client", "Deploy the walrus.", project="/work/client"))
                assert "Deploy the" in web.get("search.html?q=walrus").text
                copy.set_private("/work/client")
                refused = web.get("search.html?q=walrus")
                assert refused.is_error and "private" in refused.text and "Deploy the" not in refused.text
        finally:
            viewer.terminate()


def test_an_exports_inbox_has_no_private_project_and_no_failure(copy, web, tmp_path):
    imported(copy, session("client", "Always deploy the walrus on Fridays.", project="/work/client"))
    copy.dream(embed=False)
    copy.set_private("/work/client")
    last_dream.record_start(copy.path, engine="model")
    last_dream.record_end(copy.path, engine="model", error="The narwhal timed out.")
    live = web.get("").text
    assert "walrus" in live and "narwhal" in live
    copy.export(tmp_path / "site")
    files = [tmp_path / "site/inbox.html", *(tmp_path / "site/inbox").iterdir()]
    exported = "".join(file.read_text(encoding="utf-8") for file in files)
    assert "Miso" in exported
    assert not [word for word in ("walrus", "narwhal", "failed", "connect-src") if word in exported]


def test_a_write_that_wins_the_lock_makes_the_page_stale(copy, web, monkeypatch):
    claim = next(claim.id for claim in copy.claims() if claim.text == "Nadia lives in Porto.")
    page = web.get(f"claim/{claim}.html").text
    seen = re.search(rf'data-id="{claim}"[^>]*data-seen="(\w+)"', page)[1]
    request = {"action": "drop", "items": {claim: seen}, "through": copy.inbox().commit}
    open_writer = deciding.open_writer

    def after_another_writer(*arguments):
        monkeypatch.setattr(deciding, "open_writer", open_writer)
        copy.reword(claim, "Nadia lives in old Porto.")
        return open_writer(*arguments)

    monkeypatch.setattr(deciding, "open_writer", after_another_writer)
    assert web.post("decide", json=request).status_code == 409
    assert "Nadia lives in old Porto." in [claim.text for claim in copy.claims()]


def test_viewing_a_claim_is_not_an_agents_opening_it(copy, web):
    claim = next(claim.id for claim in copy.claims() if claim.text == "Nadia lives in Porto.")
    ledger.Ledger(copy.path, "conversation").record_push([claim])
    for address in ("", f"claim/{claim}.html", "search.html?q=Porto"):
        assert claim in web.get(address).text
    copy.inbox()
    assert ledger.counts(copy.path)[claim].opened == 0
    copy.why(claim)
    assert ledger.counts(copy.path)[claim].opened == 1
