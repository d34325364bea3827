"""What tool turns show: commands that worked, and to-dos left undone.

A result is other people's text. Nothing of it is kept but a tally such as "12 passed".
"""

import json
import re
from collections.abc import Iterator, Sequence

from brain.formats.tool_calls import Call
from brain.text.own_output import without_own_output
from dream.offline.reading.language import language
from dream.offline.reading.results import Observation, Quote, Subject
from dream.offline.reading.topics import CODING_TOPIC

_TODO = re.compile(r"\{[^{}]{1,2000}\}")

_TASK = r"(?:test|build|lint|check|deploy|run|start|dev|serve|migrat|install|release|bench|format|fmt)"
_USEFUL = re.compile(
    rf"""(?:[A-Z_]+=\S+\ )*(?:(?:uv|poetry|pipenv|hatch)\ run\ \S|(?:bundle\ exec|npx|bunx)\ \S
    |(?:\S*/)?(?:pytest|tox|nox|jest|vitest|rspec|phpunit|ctest|mypy|ruff|eslint|tsc|make|just|ninja|cmake
        |mvnw?|gradlew?|bazel|rake|alembic|uvicorn|ansible-playbook|xcodebuild)(?:\ |$)
    |(?:npm|pnpm|yarn|bun|deno|cargo|go|dotnet|swift|mix|flutter|composer|rails|fly|vercel|wrangler|helm
        |uv|terraform|kubectl|docker|docker-compose|podman)(?:\ \S+){{0,4}}?\ \w*(?:{_TASK}|ci|sync|up|apply
        |clippy|vet|publish)
    |(?:\S*/)?python[\d.]*\ (?:-m\ (?!pip|json)\w|manage\.py\ )
    |(?:(?:ba)?sh\ |python3?\ |node\ |\./|(?=scripts/|bin/))(?!/tmp)\S*{_TASK})""",
    re.VERBOSE,
)
_NOT_A_RECIPE = re.compile(r"--(?:version|help)\b|\$\(|`|<<|\b(?:curl|wget|sudo|rm)\b|\| *(?:ba|z)?sh\b")
_ADDS_PACKAGE = re.compile(r"\b(?:install|add) (?:-\S+ )*[\w@]")
_PLUMBING = re.compile(r" +(?:\d?>|\||&$)|;")
_ABSOLUTE_CD = re.compile(r"""cd ["']?[/~][^&]*&& *""")
_FAILURE = re.compile(
    r"""\b[1-9]\d*\ (?:failed|failing|failures?|errors?)\b|\bFAIL(?:ED|URE)?\b|\bERR(?:OR|!)
    |^\s*(?:\w*[Ee]rror|fatal|\w*Exception)\b[:\[\ ]|Traceback\ \(|command\ not\ found|No\ such\ file
    |\berror\ TS\d|[Ee]xit(?:ed\ with)?(?:\ code|\ status):?\ [1-9]|\*\*\*\ .*(?:Error|Stop)|timed\ out
    |[Pp]ermission\ denied|running\ in\ (?:the\ )?background|[Bb]uild\ failed|Missing\ script""",
    re.VERBOSE | re.MULTILINE,
)
_TALLY = re.compile(
    r"""\b\d+\ (?:tests?\ )?(?:passed|passing)(?:,\ \d+\ \w+)*(?:\ in\ [\d.]+m?s)?|test\ result:\ ok
    |BUILD\ SUCCESS\w*|[Cc]ompiled\ successfully|built\ in\ [\d.]+\ ?m?s|All\ checks\ passed|no\ issues\ found
    |[Bb]uild\ (?:succeeded|completed?)|[Dd]eploy(?:ed|ment)\ (?:successful(?:ly)?|completed?)""",
    re.VERBOSE,
)
_ENDS = 4000


def working_commands(calls: Sequence[Call]) -> list[Observation]:
    """Each build, test, run or deploy command that succeeded, at its last success."""
    found: dict[str, Observation] = {}
    for call in calls:
        line = call.command
        command = _recipe(line)
        if command is None or call.result is None or not call.succeeded or command not in call.turn.text:
            continue
        output = _ends(without_own_output(call.result.text))
        tallies = [tally for tally in _TALLY.findall(output) if tally in call.result.text]
        status_hidden = "|" in line or ";" in line or line.endswith("&")
        if _FAILURE.search(output) or (status_hidden and not tallies):
            continue
        support = (Quote(call.result.number, tallies[-1]),) if tallies else ()
        found[command] = Observation(
            call.turn.number,
            command,
            "command",
            CODING_TOPIC,
            _programs(command),
            command_weight(command),
            support,
        )
    return list(found.values())


def command_weight(command: str) -> float:
    """A command that runs one test serves only that task."""
    return 0.35 if re.search(r"::| -[kt] |[/_.](?:test|spec)\w*\.\w+", command) else 0.65


def open_todos(calls: Sequence[Call]) -> Iterator[Quote]:
    """The unfinished items of the agent's last to-do list."""
    lists = (call for call in reversed(calls) if call.arguments.keys() & {"todos", "plan"})
    last = next(lists, None)
    if last is None:
        return
    for item in _TODO.findall(last.arguments.get("todos") or last.arguments.get("plan", "")):
        try:
            todo = json.loads(item)
        except ValueError:
            continue
        text = todo.get("content") or todo.get("step") or todo.get("description")
        if todo.get("status") in ("pending", "in_progress") and isinstance(text, str):
            # The call holds JSON, in which the item's own quotation marks are escaped.
            spellings = (text, json.dumps(text, ensure_ascii=False)[1:-1])
            yield from [Quote(last.turn.number, each) for each in spellings if each in last.turn.text][:1]


def _recipe(line: str) -> str | None:
    """The part of a command line worth running again: no absolute `cd`, pipes or redirections."""
    if len(line) > 300 or "\n" in line or _NOT_A_RECIPE.search(line) or _ADDS_PACKAGE.search(line):
        return None
    start = _ABSOLUTE_CD.match(line)
    command = _PLUMBING.split(line[start.end() if start else 0 :])[0].strip()
    balanced = command.count('"') % 2 == 0 and command.count("'") % 2 == 0
    return command if balanced and any(_USEFUL.match(step.strip()) for step in command.split("&&")) else None


def _programs(command: str) -> tuple[Subject, ...]:
    names = dict.fromkeys(word for word in command.split() if word in language().words("tools"))
    return tuple(Subject(name, "tool", sure=True) for name in names)


def _ends(output: str) -> str:
    return output if len(output) <= 2 * _ENDS else f"{output[:_ENDS]}\n{output[-_ENDS:]}"
