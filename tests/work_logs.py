"""Invented Claude Code logs of work on one project."""

import json

PROJECT = "/src/shop"


def call(name, arguments, output="", *, failed=False):
    return name, arguments, output, failed


def run(command, output="ok", *, status=0):
    return call(
        "Bash",
        {"command": command},
        f"Exit code {status}\n{output}" if status else output,
        failed=bool(status),
    )


def edit(path):
    return call("Edit", {"file_path": f"{PROJECT}/{path}"}, "The file has been updated.")


def read(path):
    return call("Read", {"file_path": f"{PROJECT}/{path}"}, "x = 1")


def write_work(folder, identifier, day, asked, *calls, branch="main", reply="It is done.", project=PROJECT):
    messages = [("user", asked)]
    for number, (name, arguments, output, failed) in enumerate(calls):
        key = f"{identifier}-call-{number}"
        messages += [
            ("assistant", [{"type": "tool_use", "id": key, "name": name, "input": arguments}]),
            ("user", [{"type": "tool_result", "tool_use_id": key, "content": output, "is_error": failed}]),
        ]
    records = (
        {
            "type": role,
            "uuid": f"{identifier}-{number}",
            "parentUuid": f"{identifier}-{number - 1}" if number else None,
            "sessionId": identifier,
            "cwd": project,
            "gitBranch": branch,
            "timestamp": f"{day}T09:00:{number:02}Z",
            "message": {"role": role, "content": content},
        }
        for number, (role, content) in enumerate([*messages, ("assistant", reply)])
    )
    file = folder / f"{identifier}.jsonl"
    file.write_text("".join(f"{json.dumps(record)}\n" for record in records), encoding="utf-8")
    return file
