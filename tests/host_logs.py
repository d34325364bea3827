"""Writes Claude Code logs, and runs hooks as a host does."""

import json

from support import brain


def write_log(folder, identifier, cwd, *messages, day="2026-03-02"):
    """A message is a user's text, or a (role, content) pair."""
    lines, parent = [], None
    for number, message in enumerate(messages):
        role, content = ("user", message) if isinstance(message, str) else message
        record = {"type": role, "uuid": f"{identifier}-{number}", "parentUuid": parent}
        record |= {"sessionId": identifier, "cwd": str(cwd), "timestamp": f"{day}T09:00:{number:02}Z"}
        lines.append(json.dumps(record | {"message": {"role": role, "content": content}}) + "\n")
        parent = record["uuid"]
    file = folder / f"{identifier}.jsonl"
    file.write_text("".join(lines), encoding="utf-8")
    return file


def shell(command, output):
    call = {"type": "tool_use", "id": command, "name": "Bash", "input": {"command": command}}
    result = {"type": "tool_result", "tool_use_id": command, "content": output}
    return ("assistant", [call]), ("user", [result])


def hook(memory, event, cwd, transcript=None):
    call = {"session_id": "now", "cwd": str(cwd), "transcript_path": transcript and str(transcript)}
    process = brain("--memory", memory.path, "hook", event, input=json.dumps(call), timeout=60)
    assert (process.returncode, process.stderr) == (0, "")
    return process.stdout
