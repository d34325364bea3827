"""Reader for Amp's threads, as it stored them and as `amp threads export` prints them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from brain.errors import FormatError
from brain.formats.session import Role
from brain.formats.source import Notice, SourceSession
from brain.importers.checkouts import remote_name
from brain.importers.dialogue import Dialogue
from brain.importers.messages import blocks_of, output_text, paragraphs, text_of, text_or_placeholder
from brain.importers.report import Report
from brain.importers.sidecars import path_of
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record
from brain.importers.wrappers import with_wrappers_apart

IS_MESSAGE_LIST = True

_OTHER_BLOCKS = ("thinking", "redactedthinking", "summary", "servertooluse")
_ENDED = ("done", "error", "cancelled", "rejectedbyuser")


def recognises(value: object) -> bool:
    return any(map(_is_thread, map(Fields, as_list(value))))


def _is_thread(thread: Fields) -> bool:
    has_id = (thread.text("id") or "").startswith("T-")
    return (
        has_id and thread.has("messages") and thread.has("v", "created", "env", "agentmode", "nextmessageid")
    )


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    report = Report(path, "Amp")
    for thread in report.lines(records):
        if isinstance(thread.get("messages"), list):
            yield from report.if_has_dialogue(_session(thread, report))
        else:
            report.lose('a thread must have a "messages" list')
    yield from report.notices()


def _session(thread: Fields, report: Report) -> SourceSession:
    start = Fields(Fields(thread.get("env")).get("initial"))
    tree = Fields(next(iter(start.items("trees")), None))
    repository = Fields(tree.get("repository"))
    branch = (repository.text("ref") or "").partition("refs/heads/")[2]
    dialogue = Dialogue(thread.text("id"), branch=branch or None)
    # A model writes the first prompt of a thread that takes over from another.
    is_handoff = any(
        (link.word("type"), link.word("role")) == ("handoff", "child")
        for link in map(Fields, thread.items("relationships"))
    )
    for number, message in enumerate(report.objects(thread.items("messages"))):
        meta = Fields(message.get("meta"))
        is_relayed = (
            thread.text("mainthreadid") or meta.get("fromexecutorthreadid") or meta.flag("fromaggman")
        )
        time = report.time(meta, "sentat") or report.time(Fields(message.get("usage")), "timestamp")
        dialogue.time = time or report.time(message, "createdat") or dialogue.time
        # A fork has another id, but keeps these times.
        dialogue.scope = meta.get("sentat") or dialogue.scope
        try:
            _add(message, "agent" if is_relayed or (is_handoff and not number) else "user", dialogue, report)
        except FormatError as error:
            report.lose(error)
    return SourceSession(
        source="amp",
        id=thread.text("id"),
        messages=tuple(with_wrappers_apart(dialogue.messages())),
        title=thread.text("title"),
        started=report.time(thread, "created"),
        project=remote_name(repository.text("url") or ""),
        folder=path_of(tree.get("uri")) or path_of(start.get("workingdirectory")),
    )


def _add(message: Fields, prompt_role: Role, dialogue: Dialogue, report: Report) -> None:
    role, blocks = message.word("role"), blocks_of(message.get("content"))
    if role not in ("user", "assistant", "info"):
        report.unknown_message("role", message.get("role"))
        return
    if Fields(message.get("state")).word("type") == "streaming":
        return
    for block in blocks:
        kind = block.kind("type")
        if kind == "tooluse":
            dialogue.call(block.text("name"), block.get("input"), block.text("id"))
        elif kind == "toolresult":
            run = block.get("run") or {"status": "done", "result": block.get("content")}
            _add_result(Fields(run), block.text("tooluseid"), dialogue)
        elif kind == "manualbashinvocation":
            arguments = Fields(block.get("args"))
            if command := arguments.text("cmd"):
                dialogue.say(prompt_role, " ".join([f"!{command}", *map(str, arguments.items("args"))]))
            dialogue.call("shell", block.get("args"))
            _add_result(Fields(block.get("toolrun")), None, dialogue)
        elif role != "info" and kind not in _OTHER_BLOCKS and text_or_placeholder(block) is None:
            report.unknown(block.text("type"), block)
        elif role == "assistant":
            dialogue.say("assistant", text_of(block))
    if role == "user":
        shown = (block for block in blocks if not block.flag("hidden"))
        dialogue.say(prompt_role, paragraphs(map(text_or_placeholder, shown)))


def _add_result(run: Fields, call: str | None, dialogue: Dialogue) -> None:
    status, result = run.kind("status"), Fields(run.get("result"))
    if status not in _ENDED:
        return
    output = result.get("output", "content", "diff")
    text = output_text(run.get("result") if output is None else output)
    if status != "done":
        text = Fields(run.get("error")).text("message") or run.text("reason") or text or run.word("status")
    dialogue.result(text, call, failed=status != "done", status=result.integer("exitcode"))
