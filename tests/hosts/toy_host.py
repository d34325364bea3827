"""Toy: an example host with every optional part. `test_new_host.py` drops it into `brain.hosts`."""

import json

from brain.hosts import Hook, Host, Integration, Outcome, Preset


def recognises(value):
    return isinstance(value, dict) and "toy_role" in value


def read(records, path):
    from brain.formats.source import Message, SourceSession

    messages = tuple(Message(record.value["toy_role"], record.value["words"]) for record in records)
    yield SourceSession("toy", path.stem, messages)


class ToyHookFormat:
    def parse_input(self, fields):
        return {"transcript_path": fields.get("log"), "cwd": fields.get("directory")}

    def format_reply(self, event, text):
        return json.dumps({"context": text})


class ToyPreset(Preset):
    executable = "toy"
    login_command = "toy login"

    def ask(self, call):
        return Outcome(call.run(["--headless"], call.prompt, {}).stdout)


HOST = Host(
    name="toy",
    title="Toy",
    default_folder=".toy",
    folder_variable="TOY_HOME",
    logs=("chats",),
    reader=__name__,
    shell_variables=("TOY_AGENT",),
    integration=Integration(
        server_file=lambda: HOST.folder() / "settings.json",
        server_key="servers",
        hooks_file=lambda: HOST.folder() / "settings.json",
        hooks=(Hook("Open", "session-start", {"timeout": 10_000}), Hook("Close", "session-end", {})),
        hook_format=ToyHookFormat(),
    ),
    preset=ToyPreset,
)
