"""Reader for VS Code's chat sessions: a single JSON object, or a log of changes to one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from brain.errors import FormatError
from brain.formats.source import Notice, SourceSession
from brain.importers.dialogue import Dialogue
from brain.importers.messages import decode_json_object, output_text, paragraphs
from brain.importers.report import Report
from brain.importers.sidecars import path_of, workspace_folder
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record

_INITIAL, _SET, _PUSH, _DELETE = range(4)
_RUNNING = (0, 4)
"""The values of a request's `modelState` while its reply is pending or waits for the user."""
_EMPTY_FENCE = re.compile(r"^`{3,}\w*\s*?\n`{3,}$", re.MULTILINE)
_BREAKS = ("toolinvocationserialized", "texteditgroup", "notebookeditgroup", "questioncarousel")


def recognises(value: object) -> bool:
    return any(
        _is_chat(record) or (record.integer("kind") == _INITIAL and _is_chat(Fields(record.get("v"))))
        for record in map(Fields, as_list(value))
    )


def _is_chat(chat: Fields) -> bool:
    return chat.has("requests") and chat.has("responderusername", "initiallocation", "creationdate")


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    report, chat = Report(path, "VS Code chat"), _Chat({})
    for record in report.lines(records):
        kind = record.integer("kind")
        if kind == _INITIAL or _is_chat(record):
            yield from report.if_has_dialogue(chat.session(report))
            state = Fields(record.get("v")) if kind == _INITIAL else record
            chat = _Chat(dict(state.pairs()))
        elif kind in (_SET, _PUSH, _DELETE):
            try:
                chat.apply(record)
            except (LookupError, TypeError):
                report.lose(f"the change at {record.get('k')!r:.60} does not fit the chat")
        else:
            report.unknown(str(record.get("kind", "type")), record)
    yield from report.if_has_dialogue(chat.session(report))
    yield from report.notices()


@dataclass(slots=True)
class _Chat:
    state: dict[str, object]
    removed: list[object] = field(default_factory=list)
    """The requests that an edit, a retry or a restored checkpoint cut off."""

    def apply(self, change: Fields) -> None:
        """Raises LookupError or TypeError if the change's path leads nowhere."""
        steps = change.items("k")
        holder, name = _slot(self.state, steps[0])
        for step in steps[1:]:
            holder, name = _slot(holder[name], step)
        if change.integer("kind") != _PUSH:
            holder[name] = change.get("v")
            return
        items = holder.get(name) if isinstance(holder, dict) else holder[name]
        items = holder[name] = items if isinstance(items, list) else []
        if (length := change.integer("i")) is not None:
            self.removed += items[length:] if steps == ["requests"] else []
            del items[length:]
        items += change.items("v")

    def session(self, report: Report) -> SourceSession:
        chat, dialogue = Fields(self.state), Dialogue()
        if not isinstance(chat.get("requests"), list | None):
            report.lose('"requests" must be a list')
        dialogue.branch = Fields(chat.get("repodata")).text("localbranch")
        requests = list(report.objects(chat.items("requests")))
        kept = {request.text("requestid") for request in requests}
        removed = [request for request in map(Fields, self.removed) if request.text("requestid") not in kept]
        for number, request in enumerate([*removed, *requests], -len(removed)):
            undone = request.get("shouldberemovedonsend")
            is_undone = bool(undone) and not Fields(undone).get("afterundostop")
            dialogue.withdrawn = number < 0 or is_undone or request.flag("ishidden")
            dialogue.time = report.time(request, "timestamp")
            # A fork or an imported chat has other ids, but keeps the times.
            dialogue.scope = request.get("timestamp") or chat.text("sessionid")
            try:
                _add_request(request, dialogue, is_last=number == len(requests) - 1)
            except FormatError as error:
                report.lose(error)
        return SourceSession(
            source="copilot-vscode",
            id=chat.text("sessionid"),
            messages=dialogue.messages(),
            title=chat.text("customtitle", "computedtitle"),
            started=report.time(chat, "creationdate"),
            folder=path_of(chat.get("workingdirectory")) or (_workspace(report.path) if requests else None),
        )


def _slot(holder: object, step: object) -> tuple[Any, Any]:
    """Return a list or object, and the index or name under which it has this step of a path."""
    if isinstance(holder, dict) and isinstance(step, str):
        return holder, next((name for name in holder if name.lower() == step.lower()), step)
    if isinstance(holder, list) and isinstance(step, int):
        holder += [None] * (step == len(holder))
        return holder, step
    raise TypeError(step)


def _workspace(log: Path) -> str | None:
    """Return the folder that VS Code notes beside `chatSessions`."""
    return workspace_folder(log.absolute().parents[1]) if log.parent.name == "chatSessions" else None


def _add_request(request: Fields, dialogue: Dialogue, *, is_last: bool) -> None:
    message = request.get("message")
    text = message if isinstance(message, str) else Fields(message).get("text")
    if not isinstance(text, str):
        raise FormatError('a request\'s "message" has no text')
    # VS Code words the request itself when a button is clicked or a background command ends.
    is_typed = not (request.flag("issysteminitiated") or request.get("confirmation"))
    is_typed = is_typed and not request.flag("hiddenfromtranscript")
    dialogue.say("user" if is_typed else "event", text)
    is_running = is_last and Fields(request.get("modelstate")).integer("value") in _RUNNING
    pieces: list[str] = []
    for value in as_list(request.get("response")):
        part = Fields({"value": value} if isinstance(value, str) else value)
        if part.kind("kind") not in _BREAKS:
            pieces.append(_markdown(part))
            continue
        _add_reply(pieces, dialogue)
        if part.kind("kind") == "questioncarousel":
            _add_questions(part, dialogue)
        elif part.kind("kind") == "toolinvocationserialized":
            _add_tool(part, dialogue, is_running=is_running)
        elif path := path_of(part.get("uri")):
            dialogue.call("edit", {"path": path})
            dialogue.result("Edited.")
    if not is_running:
        _add_reply(pieces, dialogue)
    dialogue.say("event", Fields(Fields(request.get("result")).get("errordetails")).text("message"))


def _add_reply(pieces: list[str], dialogue: Dialogue) -> None:
    """An edit is shown inside a code fence, whose ends fall into the text before and after it."""
    text = _EMPTY_FENCE.sub("", "".join(pieces)).strip()
    if text.count("```") % 2:
        text = re.sub(r"\A`{3,}(?=\n|\Z)|(?<!`)`{3,}\w*\Z", "", text)
    dialogue.say("assistant", text)
    pieces.clear()


def _markdown(part: Fields) -> str:
    """Return a part's share of the reply. Other kinds are thinking, progress and controls."""
    kind = part.kind("kind")
    if kind == "inlinereference":
        target = Fields(part.get("inlinereference"))
        path = path_of(target.get("uri") or part.get("inlinereference")) or ""
        name = part.text("name") or target.text("name") or re.split(r"[/\\]", path)[-1]
        return f"`{name}`" if name else ""
    text = (Fields(part.get("content")) if kind in ("markdowncontent", "markdownvuln") else part).get("value")
    return text if isinstance(text, str) and kind in ("", "markdowncontent", "markdownvuln") else ""


def _label(value: object) -> str | None:
    return value if isinstance(value, str) else Fields(value).text("value")


def _add_questions(carousel: Fields, dialogue: Dialogue) -> None:
    questions = map(Fields, carousel.items("questions"))
    asked = (_label(question.get("message")) or question.text("title") for question in questions)
    dialogue.say("assistant", paragraphs(asked))
    answers = carousel.get("data")
    if not (isinstance(answers, dict) and carousel.flag("isused")) or carousel.flag("autoreply"):
        return
    given = [
        Fields({"freeformvalue": answer} if isinstance(answer, str) else answer)
        for answer in answers.values()
    ]
    dialogue.say(
        "event", paragraphs(output_text(answer.get("selectedvalue", "selectedvalues")) for answer in given)
    )
    dialogue.say("user", paragraphs(answer.text("freeformvalue") for answer in given))


def _add_tool(part: Fields, dialogue: Dialogue, *, is_running: bool) -> None:
    """The chat has what VS Code shows of a call, which for most tools is a sentence."""
    data, details = Fields(part.get("toolspecificdata")), Fields(part.get("resultdetails"))
    name, shown = part.text("toolid"), part.get("invocationmessage")
    command = Fields(data.get("commandline")).text("useredited", "tooledited", "original") or data.text(
        "command"
    )
    status = Fields(data.get("terminalcommandstate")).integer("exitcode")
    # The last reply's calls are rewritten as they run.
    if is_running and status is None and not part.get("pasttensemessage", "resultdetails"):
        return
    uris = Fields(shown).get("uris")
    path = path_of(next(iter(uris), None)) if isinstance(uris, dict) else None
    if command:
        dialogue.call(name or "terminal", {"command": command})
    elif path and name == "copilot_readFile":
        dialogue.call("read_file", {"path": path})
    else:
        dialogue.call(name, decode_json_object(details.get("input")) or {"description": _label(shown) or ""})
    confirmed = part.get("isconfirmed")
    outputs = (
        Fields(block).text("value") for block in details.items("output") if Fields(block).flag("istext")
    )
    output = Fields(data.get("terminalcommandoutput")).text("text") or paragraphs(outputs)
    if confirmed is False or Fields(confirmed).integer("type") in (0, 5):
        dialogue.result("Denied or skipped.", failed=True)
    elif status is not None or not command:
        text = output or _label(part.get("pasttensemessage")) or "Done."
        dialogue.result(text, failed=details.flag("iserror"), status=status)
