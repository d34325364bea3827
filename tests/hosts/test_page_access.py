"""Which of the memory's files a host's own tools may read without a prompt."""

import json
import os

import pytest
import support
from prebuilt import prebuilt_memory

from brain.hooks.page_access import may_read

SHOP, BLOG = "/work/shop", "/work/blog"


@prebuilt_memory
def wiki(memory):
    for project, text, subject in (
        (SHOP, "Prices are whole cents.", "Prices"),
        (BLOG, "Posts go out on Mondays.", "Posts"),
        (SHOP, "The shop runs Postgres 15.", "Postgres"),
        (BLOG, "The blog runs Postgres 12.", "Postgres"),
    ):
        memory.remember(text, subject=subject, project=project)


def page(memory, name):
    return next(memory.path.glob(f"knowledge/*/{name}.md"))


def reads(memory, file, folder=SHOP):
    return may_read(memory.path, folder, "Read", {"file_path": str(file)})


def test_only_a_file_that_is_wholly_in_scope_is_allowed(wiki):
    prices = page(wiki, "prices")
    assert reads(wiki, prices) and may_read(wiki.path, SHOP, "Grep", {"path": str(prices)})
    assert not reads(wiki, prices, BLOG) and not reads(wiki, prices, "")
    assert not may_read(wiki.path, SHOP, "Write", {"file_path": str(prices)})
    assert not may_read(wiki.path, SHOP, "Grep", {"path": str(prices.parent)})
    others = ("knowledge/index.md", "knowledge/lost.md", "brain.toml", "knowledge/../brain.toml", "/etc/a.md")
    files = (page(wiki, "posts"), page(wiki, "postgres"), *wiki.path.glob("sessions/**/*.md"))
    assert [file for file in (*files, *(wiki.path / path for path in others)) if reads(wiki, file)] == []


@pytest.mark.skipif(os.name == "nt", reason="links")
def test_a_link_is_not_followed(wiki):
    (link := wiki.path / "knowledge/link.md").symlink_to(page(wiki, "posts"))
    assert not reads(wiki, link)


def test_the_project_is_the_one_in_which_the_conversation_began(wiki, monkeypatch):
    def answer(name):
        fields = {"hook_event_name": "PermissionRequest", "cwd": BLOG, "tool_name": "Read"}
        text = json.dumps(fields | {"tool_input": {"file_path": str(page(wiki, name))}})
        return support.brain("--memory", wiki.path, "hook", "permission", "--host", "claude-code", input=text)

    monkeypatch.setenv("CLAUDE_PROJECT_DIR", SHOP)
    wiki.status()
    assert json.loads(answer("prices").stdout)["hookSpecificOutput"]["decision"] == {"behavior": "allow"}
    assert answer("posts").stdout == ""
