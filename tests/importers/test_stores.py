"""What is particular to opencode, OpenClaw's database, Goose and Cursor."""

import hashlib
import json
import sqlite3
from contextlib import closing

import pytest
import zstandard
from stores import (
    FIXTURES,
    SCHEMAS,
    cursor_rows,
    execute,
    fixture,
    goose_rows,
    openclaw_rows,
    opencode_rows,
    store,
)
from transcripts import (
    cursor,
    cursor_line,
    cursor_query,
    entry,
    goose,
    goose_message,
    lines,
    opencode,
    pi,
    read,
    save,
    shown,
    stored,
    uid,
)

from brain.formats.session import Session
from brain.formats.work import work_record
from brain.hosts.cursor import editor_database
from brain.importers.files import find_files, with_siblings
from brain.ops.importing.reconcile import reconcile

CART = ["user: Add a cart, and never amend commits.", "assistant: The cart is added."]


def dialogue(session):
    return shown(message for message in session.messages if message.role != "tool")


def work(source):
    """The files changed, and the commands with their statuses, that the record of work finds."""
    session = reconcile(Session(id="s", source=source.source, turns=(), project=source.folder), source)
    return [(item.value, item.status) for item in work_record(session) if item.kind in ("changed", "command")]


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    return save(path, records)


def test_opencodes_stores_give_the_session_of_its_export(tmp_path):
    [export], [] = read(FIXTURES / "opencode-export.json")
    [main, subagent], [] = read(execute(tmp_path / "opencode.db", fixture("opencode-1.sql")))
    assert main == export
    assert dialogue(main) == [*CART, "assistant: Done.", "-user: Use floats for prices.", "-assistant: Done."]
    assert work(main) == [("cart.py", None), ("ls missing", 1), ("echo hi", 0)]
    assert dialogue(subagent) == ["agent: Count the carts.", "assistant: Done."]

    data, folder = json.loads(fixture("opencode-export.json")), tmp_path / "share/opencode"
    files = [write(folder / f"storage/session/global/{main.id}.json", data["info"])]
    for message in data["messages"]:
        name = message["info"]["id"]
        files.append(write(folder / f"storage/message/{main.id}/{name}.json", message["info"]))
        files += (write(folder / f"storage/part/{name}/{part['id']}.json", part) for part in message["parts"])
    write(folder / "auth.json", {"key": "made-up"})
    assert list(find_files([folder])) == files[:1] and {*with_siblings(files[0])} == {*files}
    assert read(files[0]) == ([export], [])
    files[-1].write_text("{")
    [_], [notice] = read(files[0])
    assert notice.lost and files[-1].name in notice.reason


def test_opencode_2_continues_the_sessions_of_version_1(tmp_path):
    path = execute(tmp_path / "opencode.db", fixture("opencode-1.sql"))
    old, _ = read(path)
    [*copies, new], [] = read(execute(path, fixture("opencode-2.sql")))
    assert copies == old
    assert dialogue(new) == ['user: "Add a basket."', "assistant: The basket is added."]
    assert work(new) == [("cart.py", None), ("ls missing", 1)]
    [copy, *_], [] = read(execute(path, "DROP TABLE session; DROP TABLE message; DROP TABLE part"))
    kept = [message for message in old[0].messages if not message.withdrawn]
    assert list(copy.messages[: len(kept)]) == kept


def test_what_is_typed_into_opencodes_dialogs_and_not_what_it_repeats(tmp_path):
    [export] = opencode(
        "s", "Ship it.", "", "", "", "Ship it.\n\n[Attached image/png: a.png]", "Ok.", "Ship it."
    )
    question = {"questions": [{"options": [{"label": "Redis"}]}] * 2}
    answered = {"input": question, "output": "", "metadata": {"answers": [["Redis"], ["Use a file."]]}}
    refused = (
        "The user rejected permission to use this specific tool call with the following feedback: No sudo."
    )
    export["messages"][1]["parts"] = [
        {"type": "tool", "tool": "question", "state": answered},
        {"type": "tool", "tool": "bash", "state": {"input": {}, "error": refused}},
    ]
    export["messages"][2]["parts"] = [{"type": "compaction", "auto": True, "overflow": True}]
    [session], [] = read(save(tmp_path / "export.json", [export]))
    typed = [message.text for message in session.messages if message.role == "user"]
    assert typed == ["Ship it.", "Use a file.", "No sudo.", "Ship it."]


@pytest.mark.parametrize("host", [opencode, goose, cursor])
def test_text_in_a_block_of_a_new_kind_is_reported(tmp_path, host):
    path = tmp_path / "log.json"
    path.write_text(lines(host("s", "a", "b", "c")).replace('"type": "text"', '"type": "speech"', 1))
    [_], [notice] = read(path)
    assert "speech" in notice.reason


@pytest.mark.parametrize("host", [opencode_rows, cursor_rows])
def test_reverting_the_first_prompt_withdraws_it(memory, tmp_path, host):
    memory.import_paths([old := store(tmp_path / "old", host, "s", "Use floats.", "Ok.")])
    # The new prompt and reply come later than the old ones.
    rows = host("s", "", "", "Use integers.", "Done.")
    for path in (execute(tmp_path / "new", SCHEMAS[host], rows), old):
        memory.import_paths([path])
        [turns] = stored(memory).values()
        assert [turn.text for turn in turns if turn.live] == ["Use integers.", "Done."]


def test_openclaws_own_database_with_a_compressed_row(tmp_path):
    [session], [] = read(execute(tmp_path / "db", fixture("openclaw.sql")))
    assert dialogue(session)[:2] == CART and dialogue(session)[2].startswith("user: Remember this list: clay")
    assert work(session) == [("cart.py", None), ("ls missing", 1)]


def test_openclaws_database_and_archive_give_the_session_of_its_log(tmp_path):
    log = pi("s", "a", "b")
    path = store(tmp_path / "agents/main/agent/openclaw-agent.sqlite", openclaw_rows, "s", "a", "b")
    assert read(path) == (expected := read(save(tmp_path / "s.jsonl", log)))
    cold = (
        "CREATE TABLE session_transcript_cold_archives AS SELECT 's' AS session_id, 'x.zst' AS archive_name"
    )
    [], [missing] = read(execute(path, f"DELETE FROM transcript_events; {cold}"))
    assert missing.lost and "x.zst" in missing.reason
    rows = lines({"kind": "event", "row": {"event_json": json.dumps(line)}} for line in log)
    write(tmp_path / "agents/main/sessions/cold/x.zst").write_bytes(zstandard.compress(rows.encode()))
    assert read(path) == expected and list(find_files([tmp_path / "agents"])) == [path]


def test_openclaws_rewinds_resets_and_subagents(tmp_path):
    path = store(tmp_path / "db", openclaw_rows, "s", "a", "b", "wrong", "c")
    copy = pi("rewound", "a", "b", "wrong", "c")
    copy.append({"type": "leaf", "id": "leaf", "parentId": copy[-1]["id"], "targetId": copy[2]["id"]})
    copy.append(entry("aside", copy[4]["id"], "assistant", "", 8) | {"appendMode": "side"})
    rows = [*openclaw_rows("reset", "fresh"), *openclaw_rows("child", "Count.")]
    rows += (
        ("transcript_events", {"session_id": "rewound", "seq": n, "event_json": line})
        for n, line in enumerate(copy)
    )
    rows += [
        ("session_windows", {"session_id": "rewound", "previous_session_id": "s"}),
        ("session_windows", {"session_id": "reset", "previous_session_id": "rewound"}),
        ("session_windows", {"session_id": "child", "spawned_by": "agent:main:main"}),
    ]
    sessions, [] = read(execute(path, rows=rows))
    assert {session.id: dialogue(session) for session in sessions} == {
        "s": ["user: a", "assistant: b", "-user: wrong", "-assistant: c"],
        "reset": ["user: fresh"],
        "child": ["agent: Count."],
    }


def test_gooses_log_database_and_export_give_one_session(tmp_path):
    def use(name, tool, arguments, result):
        call = {"status": "success", "value": {"name": tool, "arguments": arguments}}
        yield goose_message("assistant", [{"type": "toolRequest", "id": name, "toolCall": call}], 1)
        yield goose_message("user", [{"type": "toolResponse", "id": name, "toolResult": result}], 2)

    twice = [
        {"type": "text", "text": "ok", "annotations": {"audience": [to]}} for to in ("assistant", "user")
    ]
    messages = [
        *use("1", "developer__text_editor", {"command": "write", "path": "cart.py"}, {"value": twice}),
        *use("2", "developer__shell", {"command": "ls missing"}, {"value": {"content": [], "isError": True}}),
        goose_message("user", "A summary.", 3, userVisible=False, agentVisible=True),
        goose_message("assistant", "Your context was compacted.", 3, userVisible=False, agentVisible=True),
        goose_message("user", "Add a cart.", 3),
        goose_message("user", "<info-msg>It is noon.</info-msg>\nThanks.", 4),
    ]
    [session], [] = read(store(tmp_path / "db", goose_rows, "20260302_1", "Add a cart.", messages=messages))
    assert dialogue(session) == ["user: Add a cart.", "user: Thanks."]
    assert work(session) == [("cart.py", None), ("ls missing", 1)] and session.messages[2].text == "ok"
    header, prompt = goose(None, "Add a cart.")
    assert read(save(tmp_path / "20260302_1.jsonl", [header, prompt, *messages])) == ([session], [])
    export = header | {"id": "20260302_1", "conversation": [prompt, *messages]}
    assert read(save(tmp_path / "export.json", [export])) == ([session], [])


def test_gooses_automated_prompts_are_not_the_users(tmp_path):
    path = tmp_path / "db"
    for kind in ("sub_agent", "scheduled", "hidden"):
        store(path, goose_rows, kind, "Count.", session_type=kind)
    store(path, goose_rows, "recipe", "Count.", "Two.", "Thanks.", recipe_json={"prompt": "Count."})
    roles = {session.id: [message.role for message in session.messages] for session in read(path)[0]}
    assert roles == {"sub_agent": ["agent"], "scheduled": ["agent"], "recipe": ["agent", "assistant", "user"]}


def test_gooses_unmarked_summary_is_not_the_users(tmp_path):
    notice = "The previous message contains a summary that was prepared because a context limit was reached."
    [session], [] = read(save(tmp_path / "s.jsonl", goose("s", "The user wants a cart.", notice, "Go on.")))
    assert dialogue(session) == ["user: Go on."]


def test_cursors_editor(tmp_path):
    def use(name, params, result, status="completed"):
        data = {"name": name, "params": json.dumps(params), "result": json.dumps(result), "status": status}
        return {"type": 2, "text": "", "toolFormerData": data}

    bubbles = [
        {"type": 2, "text": "", "thinking": {"text": "Hmm."}},
        use("edit_file_v2", {"relativeWorkspacePath": "/work/shop/cart.py"}, {}),
        use("edit_file_v2", {"relativeWorkspacePath": "/work/shop/no.py"}, {"rejected": True}),
        use("run_terminal_command_v2", {"command": "ls missing"}, {"output": "No such file", "exitCode": 2}),
        use("ask_question", {}, {"answers": [{"selectedOptionIds": ["a"], "freeformText": "Use a file."}]}),
        {"type": 1, "text": "A task has finished.", "isSimulatedMsg": True},
        {"type": 2, "text": "Half a rep", "bubbleId": "unfinished"},
    ]
    chat = {"name": "Cart", "createdOnBranch": "carts", "generatingBubbleIds": ["unfinished"]}
    path = store(tmp_path / "db", cursor_rows, "s", "Add a cart.", "Ok.", "Reverted.")
    store(path, cursor_rows, "s", "Add a cart.", bubbles=bubbles, **chat)
    store(path, cursor_rows, "t", "Count.", subagentInfo={"parentComposerId": "s"})
    execute(path, "INSERT INTO cursorDiskKV VALUES ('composerData:deleted', NULL)")
    [session, subagent], [] = read(path)
    assert dialogue(session) == ["user: Add a cart.", "user: Use a file.", "agent: A task has finished."]
    assert work(session) == [("cart.py", None), ("ls missing", 2)]
    assert (session.title, session.messages[0].branch) == ("Cart", "carts")
    assert dialogue(subagent) == ["agent: Count."]


def test_an_older_cursor_chat_gets_its_folder_from_the_workspace(tmp_path):
    inline = [{"type": 1, "text": "Hello."}]
    path = tmp_path / "globalStorage/state.vscdb"
    store(path, cursor_rows, "s", workspaceIdentifier=None, conversation=inline)
    file = write(tmp_path / "workspaceStorage/1/workspace.json", {"folder": "file:///c%3A/my%20shop"})
    listing = {"key": "composer.composerData", "value": {"allComposers": [{"composerId": "s"}]}}
    execute(file.with_name("state.vscdb"), SCHEMAS[cursor_rows], [("ItemTable", listing)])
    [session], [] = read(path)
    assert (session.folder, dialogue(session)) == ("c:/my shop", ["user: Hello."])


def test_cursors_oldest_chats_are_read_from_a_workspace_with_several_folders(tmp_path):
    store(path := tmp_path / "globalStorage/state.vscdb", cursor_rows, "s")
    roots = write(
        tmp_path / "Workspaces/1/workspace.json", {"folders": [{"path": "/work/shop"}, {"path": "b"}]}
    )
    file = write(tmp_path / "workspaceStorage/1/workspace.json", {"workspace": roots.as_uri()})
    box = {"root": {"children": [{"type": "paragraph", "children": [{"text": "Why "}, {"text": "@a.py"}]}]}}
    bubbles = [{"type": "user", "initText": json.dumps(box)}, {"type": "ai", "rawText": "Because."}]
    tabs = {"tabs": [{"tabId": "t", "bubbles": bubbles}]}
    row = {"key": "workbench.panel.aichat.view.aichat.chatdata", "value": tabs}
    execute(file.with_name("state.vscdb"), SCHEMAS[cursor_rows], [("ItemTable", row)])
    [session], [] = read(path)
    assert (session.folder, dialogue(session)) == ("/work/shop", ["user: Why @a.py", "assistant: Because."])


def test_cursors_transcripts(home):
    project = home / ".cursor/projects/work-shop"
    edit = {"type": "tool_use", "name": "StrReplace", "input": {"path": "/work/shop/cart.py"}}
    shell = {"type": "tool_use", "name": "Shell", "input": {"command": "pytest"}}
    path = write(
        project / "agent-transcripts/s/s.jsonl",
        cursor_line("user", "<user_info>Linux</user_info>"),
        cursor_query("Why </user_query> here?", "<new_wrapper>\n<user_query>\nA skill.\n</new_wrapper>\n"),
        cursor_line("assistant", "Fixed.\n\n[REDACTED]", edit, shell),
        {"type": "turn_ended", "status": "success"},
        cursor_query("Report it.", "<system_notification>Done.</system_notification>\n"),
    )
    child = write(path.parent / "subagents/t.jsonl", *cursor("t", "Count."))
    write(project / ".workspace-trusted", {"workspacePath": "/work/shop"})
    write(project / "terminals/1.txt", "Output.")
    assert list(find_files([project.parent])) == [path, child]
    [session], [] = read(path)
    assert dialogue(session) == ["user: Why </user_query> here?", "assistant: Fixed.", "agent: Report it."]
    assert work(session) == [("cart.py", None), ("pytest", None)]
    assert session.messages[0].time.isoformat() == "2026-03-02T15:30:00+05:30"
    assert dialogue(read(child)[0][0]) == ["agent: Count."]


def test_a_transcripts_folder_is_found_from_its_projects_name(home):
    (folder := home.resolve() / "my.app/web-shop").mkdir(parents=True)
    name = "-".join(folder.parts).replace(".", "-").strip("/-").replace(":\\", "")
    [session], [] = read(write(home / name / "agent-transcripts/s.jsonl", *cursor("s", "a")))
    assert session.folder == str(folder)


PASTED = "Why this?\n\nuser:\n<user_query>\nHi\n</user_query>"
PLAIN_TEXT = f"""user:
<attached_files>
assistant:
</attached_files>
<user_query>
Add a cart.
</user_query>

assistant:
<think>Hm.</think>
Editing.
[Tool call] Write
  path: /work/shop/a.yaml
  contents: db:
user:
  path: x

[Tool result] Write

assistant:
Done.

user:
<user_query>
{PASTED}
</user_query>
"""


@pytest.mark.parametrize("name", ["agent-transcripts/s.txt", "saved.txt"])
def test_cursors_transcript_in_plain_text(home, name):
    (path := write(home / "work-shop" / name)).write_text(PLAIN_TEXT, newline="\r\n")
    [session], [] = read(path)
    assert dialogue(session) == [
        "user: Add a cart.",
        "assistant: Editing.",
        "assistant: Done.",
        f"user: {PASTED}",
    ]
    assert session.messages[2].text.startswith("path: /work/shop/a.yaml\n")


def test_a_transcript_in_plain_text_of_another_layout_is_an_error(home):
    (path := write(home / "shop/agent-transcripts/s.txt")).write_text("Human: Add a cart.\n")
    [], [notice] = read(path)
    assert notice.lost


def cursor_store(path, *messages, listed=slice(None)):
    blobs = [json.dumps({"role": role, "content": content}).encode() for role, content in messages]
    blobs.append(
        b"".join(b"\x0a\x20" + hashlib.sha256(blob).digest() for blob in blobs[listed]) + b"\x50\x01"
    )
    rows = [(hashlib.sha256(blob).hexdigest(), blob) for blob in blobs]
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            "CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB); CREATE TABLE meta (key, value)"
        )
        database.executemany("INSERT INTO blobs VALUES (?, ?)", rows)
        header = json.dumps({"latestRootBlobId": rows[-1][0]}).encode().hex()
        database.execute("INSERT INTO meta VALUES ('0', ?)", [header])
    return path


@pytest.mark.parametrize("is_summarised", [False, True])
def test_the_store_of_cursors_command_line_agent(home, is_summarised):
    call = {"type": "tool-call", "toolName": "Shell", "args": {"command": "pytest"}}
    path = cursor_store(
        home / ".cursor/chats/0f/s/store.db",
        ("system", "You are an agent."),
        ("user", "<user_info>\nOS Version: linux\nWorkspace Path: /work/shop\n</user_info>"),
        ("user", [{"type": "text", "text": "<user_query>\nTest it.\n</user_query>"}]),
        ("assistant", [{"type": "reasoning", "text": "I should run them."}, call]),
        ("tool", [{"type": "tool-result", "result": "1 passed"}]),
        ("user", "The user wants tests." if is_summarised else "<system_reminder>Go on.</system_reminder>"),
        listed=slice(-1 if is_summarised else 0, None),
    )
    [session], [] = read(path)
    assert (session.id, session.folder, dialogue(session)) == ("s", "/work/shop", ["user: Test it."])
    assert work(session) == [("pytest", None)]


def test_a_cursor_chat_is_stored_once_from_its_fullest_store(cli, memory, home, monkeypatch):
    monkeypatch.setenv("BRAIN_MEMORY", str(memory.path))
    transcripts, chat = home / ".cursor/projects/work-shop/agent-transcripts", uid("chat")
    undated = cursor_line("user", "<user_query>\na\n</user_query>")
    transcript = write(transcripts / f"{chat}/{chat}.jsonl", undated)
    memory.import_paths([transcript])
    store(editor_database(), cursor_rows, chat, "a", "b", "c", createdAt="2026-03-02T10:00:07Z")
    for name in (chat, "only-here"):
        cursor_store(home / f".cursor/chats/0f/{name}/store.db", ("user", "<user_query>d</user_query>"))
        write(home / f".cursor/chats/0f/{name}/meta.json", {"cwd": "/work/shop"})
    result = cli("import", "--discover", "--yes")
    assert "cannot be read" not in result.out and result.status == 0
    # As on a remote machine, which has the transcript but not the editor's database.
    editor_database().unlink()
    assert memory.import_paths([transcript]).updated == 0
    live = {name: shown(turn for turn in turns if turn.live) for name, turns in stored(memory).items()}
    assert live == {chat: ["user: a", "assistant: b", "user: c"], "only-here": ["user: d"]}
