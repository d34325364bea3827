"""Injected text must not count as the user's, and a possible misread must be reported."""

import json
import os
import shutil
from pathlib import Path

import pytest
from transcripts import chatgpt, claude_code, codex, pi, read, rollout, save, shown

from brain import Memory
from brain.importers.documents import read_text_file
from brain.importers.files import find_files
from brain.importers.streams.fields import Fields
from brain.ops.source_registry import source_paths
from brain.text.dates.instants import parse_instant

HISTORY = (
    "[Chat messages since your last reply - for context]\nBo: I am vegan\n\n"
    "[Current message - respond to this]\n"
)
STAMP = "[Telegram Ann id:7 2026-03-02 10:00 UTC] "
FILES = "# Files mentioned by the user:\n\n## a.png: /tmp/a.png\n"
RUNTIME = "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>\nx\n<<<END_OPENCLAW_INTERNAL_CONTEXT>>>"


def prompts(tmp_path, records):
    [session], notices = read(save(tmp_path / "log.jsonl", records))
    assert not notices
    return [message for message in session.messages if message.role in ("user", "agent")]


@pytest.mark.parametrize(
    ("host", "text", "kept"),
    [
        (claude_code, "<task-notification>x</task-notification>\nFull transcript available at: /a", None),
        (claude_code, "Stop hook feedback:\n[lint]: Always use tabs", None),
        (claude_code, "<system_instruction>Be brief</system_instruction>\nHi", "Hi"),
        (codex, f"{FILES}\n## My request:\nHi", "Hi"),
        (codex, "Background\n\n## My request:\nHi", "Background\n\n## My request:\nHi"),
        (pi, f"{HISTORY}{STAMP}Hi", "Hi"),
        (pi, f"{STAMP}Hi\n\n[Replying to Bo id:3]\nI am vegan\n[/Replying]", "Hi"),
        (pi, f"{STAMP}{RUNTIME}", None),
        (pi, '<file name="/a.md">\nI am vegan\n</file>\nHi', "Hi"),
        (
            pi,
            f"[media attached: /a (image/png)]\nTo send an image back, prefer the message tool.\n{STAMP}Hi",
            "Hi\n\n[image]",
        ),
        (
            pi,
            f"[Queued messages while agent was busy]\n\n---\nQueued #1\n{STAMP}a\n\n---\nQueued #2\n{STAMP}b",
            "a\n\nb",
        ),
    ],
)
def test_only_what_was_typed_is_kept(tmp_path, host, text, kept):
    messages = prompts(tmp_path, host("s", "Go", "Done", text, "Yes"))
    assert shown(messages[1:]) == ([f"user: {kept}"] if kept else [])


@pytest.mark.parametrize(
    ("host", "text"),
    [
        (claude_code, "Implement the following plan:\n\n# Use tabs"),
        (codex, "PLEASE IMPLEMENT THIS PLAN:\n# Use tabs"),
    ],
)
def test_an_accepted_plan_is_the_models_word(tmp_path, host, text):
    assert shown(prompts(tmp_path, host("s", text, "Done"))) == [f"agent: {text}"]


def test_a_groups_sender_on_the_last_line(tmp_path):
    [prompt] = prompts(tmp_path, pi("s", f"{STAMP}I am vegan\n[from: Bo Li (+15550100)]", "Noted"))
    assert (prompt.speaker, prompt.text) == ("Bo Li", "I am vegan")


def test_a_typed_answer_is_the_users_and_a_chosen_one_is_not(tmp_path):
    records = claude_code("s", "Go", "Asking", "")
    options = [{"label": "Redis"}, {"label": "Files"}]
    answers = {"a": "Redis", "b": "Redis, as ever", "c": "Files, Redis", "d": "Files, I never use Redis"}
    questions = [{"question": key, "options": options, "multiSelect": key > "b"} for key in answers]
    records[-1]["message"]["content"] = [{"type": "tool_result", "content": "Answered"}]
    records[-1]["toolUseResult"] = {"questions": questions, "answers": answers}
    assert shown(prompts(tmp_path, records)) == ["user: Go", "user: Redis, as ever\n\nI never use Redis"]


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("# Rust\n\n## User\n\nHi\n\n## Assistant\n\nI prefer Rust.", "clipping"),
        ("**You:** Hi\n\n**ChatGPT:** I prefer Rust.", "clipping"),
        ("## Claude\n\nI like it.\n\n## User\n\nThe table of accounts.", "note"),
        ("A prompt of mine:\n\n```\nUser:\nAssistant:\n```", "note"),
    ],
)
def test_a_chat_saved_as_markdown_is_not_the_users_note(tmp_path, text, source):
    (tmp_path / "a.md").write_text(text)
    *notices, document = read_text_file(tmp_path / "a.md")
    assert (document.source, len(notices)) == (source, source == "clipping")


def test_times_without_colons_and_times_never_set():
    for text in ("2026-03-22 09.14", "22.03.2026 9.14.00", "2026-03-22T09-14-00Z", "09:14 22.03.2026"):
        assert parse_instant(text) == parse_instant("2026-03-22T09:14:00Z"), text
    assert Fields({"time": "0001-01-01T00:00:00Z"}).instant("time") is None


def test_dream_warns_of_what_its_import_may_have_misread(memory, tmp_path):
    folder = tmp_path / "source"
    folder.mkdir()
    (folder / "a.md").write_text("Hello")
    memory.import_paths([folder], remember=True)
    (folder / "b.md").write_bytes("Kraków i żurek".encode("cp1250"))
    save(folder / "c.jsonl", [*codex("s", "Go", "Done"), rollout("tomorrows_record", text="Hi")])
    guess, drift = (
        warning.message for warning in memory.dream().warnings if warning.code == "import-doubtful"
    )
    assert "Windows-1250" in guess and "tomorrows_record" in drift


def test_one_chatgpt_prompt_of_an_unknown_kind_is_a_loss(tmp_path):
    export = chatgpt("s", "Go", "Done", "More", "Done again")
    [*_, prompt, _] = export[0][0]["mapping"].values()
    prompt["message"]["content"]["content_type"] = "tomorrows_kind"
    [session], [notice] = read(save(tmp_path / "conversations.json", export))
    assert len(session.messages) == 3 and notice.lost and "tomorrows_kind" in notice.reason


@pytest.mark.parametrize(
    ("message", "beside", "key"),
    [
        ({"content": None, "parts": [{"text": "Hi"}]}, {}, "parts"),
        ({"content": "Hi", "response": "Hello"}, {}, "response"),
        ({"content": "Hi"}, {"archived": [{"role": "user", "content": "Earlier"}]}, "archived"),
        ({"content": "Hi", "text": "Hi", "model": "A big one"}, {"members": [{"role": "user"}]}, None),
    ],
)
def test_a_file_that_resembles_a_message_list_is_read_whole_or_refused(tmp_path, message, beside, key):
    sessions, notices = read(
        save(tmp_path / "a.json", [{"messages": [{"role": "user", **message}], **beside}])
    )
    assert len(sessions) == (key is None)
    assert [notice.lost and f'"{key}"' in notice.reason for notice in notices] == [True] * (key is not None)


def test_an_unknown_block_with_text_is_reported(tmp_path):
    records = claude_code("s", "Go", "Done", [{"type": "voice", "transcript": "Stop"}])
    [_], [notice] = read(save(tmp_path / "log.jsonl", records))
    assert "voice" in notice.reason


def test_an_early_stray_byte_costs_one_line_of_a_utf8_log(tmp_path):
    log = save(tmp_path / "log.jsonl", claude_code("s", "Go", "STRAY", "a " * 20_000, "Très déçu"))
    log.write_bytes(log.read_bytes().replace(b"STRAY", b"\xe9"))
    [session], [notice] = read(log)
    assert session.messages[-1].text == "Très déçu" and "line 2" in notice.reason


def test_dream_warns_of_a_broken_line_once(memory, tmp_path):
    (folder := tmp_path / "source").mkdir()
    memory.import_paths([folder], remember=True)
    log = save(folder / "a.jsonl", claude_code("s", "Go", "Done"))
    log.write_text(log.read_text() + '{"type": "user", "message": {"content": "Ne\n')
    os.utime(log, (1.7e9, 1.7e9))
    assert [[warning.code for warning in memory.dream().warnings] for _ in "12"] == [["import-doubtful"], []]


def test_obsidians_excluded_files_are_left_out(tmp_path):
    names = ("a.md", "Archive.md", "Archive/b.md", "Notes/Archive/c.md", "Notes/d.draft.md", "Notes/Old/e.md")
    filters = ["archive/", "/\\.draft\\./", "Notes/Old", "/(/", "", 7]
    for name, text in {
        **dict.fromkeys(names, "x"),
        ".obsidian/app.json": json.dumps({"userIgnoreFilters": filters}),
    }.items():
        (tmp_path / "v" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "v" / name).write_text(text)
    for folder, kept in (("v", ["Archive.md", "a.md", "c.md"]), ("v/Notes", ["c.md"])):
        found = list(find_files([tmp_path / folder]))
        assert [entry.name for entry in found if isinstance(entry, Path)] == kept
        assert any("Old" in entry.reason for entry in found if not isinstance(entry, Path))


@pytest.mark.parametrize("is_empty", [False, True])
def test_sources_follow_a_moved_memory_and_no_other(memory, tmp_path, is_empty):
    (folder := tmp_path / "source").mkdir()
    if not is_empty:
        (folder / "a.md").write_text("Hello")
    memory.import_paths([folder], remember=True)
    copy, other = shutil.copytree(memory.path, tmp_path / "moved"), Memory.create(tmp_path / "other").path
    assert source_paths(copy) == []
    memory.path.rename(tmp_path / "gone")
    assert (source_paths(copy), source_paths(other)) == ([folder], [])
