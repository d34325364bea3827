"""Aider. The chat is cut from one that version 0.86.2 wrote for a scripted model."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transcripts import codex, read, save, shown, stored

from brain.importers import documents, files
from brain.importers.discovery import discover
from brain.ops.sanitize import safe_session

NAME = ".aider.chat.history.md"
# `$` stands for the two spaces that end Aider's own lines.
CHAT = """
# aider chat started at 2026-03-02 10:00:00

> /usr/bin/aider --model gpt-4o$
> Aider v0.86.2$

#### /ask which database suits a café?$

#### which database suits a café?$

#### Plan$
I prefer MongoDB.

#### Step two$

> a quote

> Tokens: 199 sent, 17 received.$
> Add file to the chat? (Y)es/(N)o/(A)ll/(S)kip all [Yes]: a$

#### Add file to the chat? (Y)es/(N)o/(A)ll/(S)kip all [Yes]: all$

#### Raise the rate.$
#### $
#### Keep it short.$

<think>Hm</think>

Set it to three.

> We decided$
> on it.$

> Tokens: 294 sent, 11 received.$

#### Set it to three.$
#### $
#### > We decided$
#### > on it.$

Done.

> Tokens: 1.6k sent, 25 received.$
> Applied edit to tax.py$
> Commit d571ad9 Raise the rate$

#### /git log$
> commit d571ad9

    I live in Graz$

#### /lint$
> Fix lint errors in tax.py? (Y)es/(N)o [Yes]: y$

#### # Fix any errors below, if possible.$
> ^C KeyboardInterrupt$

#### /help how?$

#### # Question: how?$
#### # Relevant docs:$

Like so.

> Tokens: 1k sent, 2 received.$

#### /exit$
""".replace("$", "  ")
TURNS = [
    "user: which database suits a café?",
    "assistant: #### Plan  \nI prefer MongoDB.\n\n#### Step two  \n\n> a quote",
    "user: Raise the rate.\n\nKeep it short.",
    *("assistant: Set it to three.\n\n> We decided  \n> on it.", "assistant: Done."),
    *("tool: path: tax.py", "tool: Applied edit to tax.py", "event: Commit d571ad9 Raise the rate"),
    *("user: /git log", "tool: command: git log", "event: ^C KeyboardInterrupt"),
    *("user: /help how?", "assistant: Like so."),
]
LATER = "\n# aider chat started at 2999-03-03 10:00:00\n\n\n#### Never amend.  \n"


def write(folder, text=CHAT):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / NAME).write_text(text, encoding="utf-8")
    return folder / NAME


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_only_what_was_typed_is_the_users(tmp_path, encoding, newline):
    (tmp_path / NAME).write_text(CHAT + LATER, encoding=encoding, newline=newline)
    [first, second], [] = read(tmp_path / NAME)
    assert (shown(first.messages), shown(second.messages)) == (TURNS, ["user: Never amend."])
    assert first.folder == tmp_path.as_posix()


def test_trimmed_lines_are_read_or_refused(tmp_path):
    trimmed = "\n".join(map(str.rstrip, CHAT.split("\n")))
    [session], [] = read(write(tmp_path, trimmed))
    assert [turn for turn in shown(session.messages) if turn.startswith("user")] == [
        turn for turn in TURNS if turn.startswith("user")
    ]
    [], [notice] = read(write(tmp_path, trimmed.replace("> Tokens", "> Cost")))
    assert notice.lost and "trimmed" in notice.reason


def test_a_history_grows_and_a_renamed_copy_is_the_same(memory, tmp_path):
    memory.import_paths([write(tmp_path / "shop", CHAT.partition("#### Raise")[0])])
    grown = memory.import_paths([write(tmp_path / "shop", CHAT + LATER).parent])
    assert (grown.added, grown.updated) == (1, 1)
    assert TURNS in list(map(shown, stored(memory).values()))
    assert memory.import_paths([write(tmp_path).rename(tmp_path / "copy.md")]).commit is None


@pytest.mark.parametrize("forgotten", [False, True])
def test_a_history_once_stored_as_a_note_is_replaced(memory, tmp_path, monkeypatch, forgotten):
    with monkeypatch.context() as first_release:
        first_release.setattr(files, "file_reader", lambda _: None)
        first_release.setattr(documents, "content_reader", lambda _: None)
        memory.import_paths([write(tmp_path)])
    [note] = stored(memory)
    if forgotten:
        memory.forget(session=note)
    assert memory.import_paths([write(tmp_path, CHAT + LATER)]).added == 2 - forgotten
    assert not any(turn.live for turn in stored(memory).get(note, ()))


def test_a_history_that_came_with_a_clone_is_not_the_users(tmp_path):
    write(tmp_path)
    for command in (("init", "-q"), ("add", "-f", NAME)):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    assert shown(read(tmp_path / NAME)[0][0].messages) == TURNS
    (tmp_path / ".git/logs").mkdir()
    (tmp_path / ".git/logs/HEAD").write_text("0 1 A <a> 1 +0000\tclone: from https://example.org/a/b\n")
    [session], [note] = read(tmp_path / NAME)
    assert "user" not in {message.role for message in session.messages} and "cloned" in note.reason


def test_discovery_looks_around_the_working_folder(monkeypatch):
    code = Path.home() / "code"
    found = {str(write(folder)) for folder in (Path.home(), code / "shop", code / "kiln")}
    write(code / "kiln" / "vendor" / "deep")
    (code / "shop" / ".git" / "hooks").mkdir(parents=True)
    for folder in (code, code / "shop"):
        monkeypatch.chdir(folder)
        assert {location.path for location in discover(lambda _: False)} == found


def test_discovery_looks_in_the_memorys_projects(memory, tmp_path):
    history = write(tmp_path / "far" / "away" / "shop")
    subprocess.run(["git", "init", "-q"], cwd=history.parent, check=True)
    [start, *said] = codex("s", "Hello")
    start["payload"]["cwd"] = str(history.parent)
    memory.import_paths([save(tmp_path / "log.jsonl", [start, *said])])
    assert not discover(lambda _: False)
    assert [location.path for location in discover(lambda _: False, memory.path)] == [str(history)]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(CHAT.encode().split(b"\n")) | st.binary(max_size=3), max_size=25))
def test_damaged_input_gives_sessions_or_notices(tmp_path, lines):
    (tmp_path / NAME).write_bytes(b"\n".join(lines))
    sessions, notices = read(tmp_path / NAME)
    assert notices or all(safe_session(session, 100).messages for session in sessions)
    assert sessions or notices
