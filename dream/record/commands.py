"""Finds a project's usual commands and recurring errors in the records of its sessions."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from brain.formats.tool_input import Step
from brain.formats.work import Entry, project_path, project_steps
from brain.text.words import fold_space

Records = Mapping[str, Sequence[Entry]]
"""Each transcript's entries, newest transcript first."""

_HALF_LIFE = 15
"""Measured in sessions rather than days, so that a pause does not age earlier work."""
_MIN_SHARE = 0.1
_VARIANT_SHARE = 0.5
_USUAL_SHARE = 0.25
_MAX_COMMAND_LENGTH = 120
_FEW_SESSIONS = 4
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")
_TEMPORARY = re.compile(r"\$|/tmp/|/var/folders/|\b[0-9a-f]{7,}\b")
# Shell built-ins, file and text utilities, version control and Brain are the same in every project.
_GENERIC = frozenset(
    """
    [ awk basename brain cat chmod cmp command cp cut date diff dirname du echo env exit export false fd file
    find gh git glab grep head jq kill less ln ls mkdir mv nl printenv printf ps pwd readlink realpath rg rm
    rmdir sed set sleep sort stat tail tee test touch tr tree true type uniq unset wc which xargs
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True, slots=True)
class Run:
    """One command that a session ran."""

    transcript: str
    entry: Entry
    step: Step
    folder: str
    """Relative to the project's root."""
    full_command: str = ""
    """The full command, when `step` holds only its first words."""

    @property
    def command(self) -> str:
        return fold_space(self.step.text)


@dataclass(frozen=True, slots=True)
class Failure:
    """The last occurrence of an error in one session."""

    run: Run
    error: Entry
    remedies: tuple[Run, ...]
    """The other commands that were run before the failed one passed."""
    passed: Run | None


def is_project_specific(step: Step) -> bool:
    """Whether a command says something about the project that it was run in."""
    return step.program not in _GENERIC and not {"--help", "--version"}.intersection(step.words)


def command_family(step: Step) -> tuple[str, ...]:
    """The program and its subcommands, which all variants of a command share."""
    return step.words[0], *takewhile(_SUBCOMMAND.fullmatch, step.words[1:3])


def recency_weights(records: Records) -> dict[str, float]:
    return {transcript: 0.5 ** (age / _HALF_LIFE) for age, transcript in enumerate(records)}


def min_sessions(records: Records) -> int:
    """How many sessions must show something for it to count. One is enough only in a new project."""
    return 1 if len(records) < _FEW_SESSIONS else 2


def runs_in(records: Records, roots: Mapping[str, str | None]) -> list[Run]:
    """The project-specific commands that the sessions ran. `roots` maps a transcript to `Session.root`."""
    return [
        Run(transcript, entry, step, project_path(step.folder, roots[transcript]))
        for transcript, entries in records.items()
        for entry in entries
        if entry.kind == "command" and entry.status is not None
        for step in project_steps(entry.value, roots[transcript])
        if is_project_specific(step)
        and len(step.text) <= _MAX_COMMAND_LENGTH
        and not _TEMPORARY.search(step.text)
    ]


def usual_commands(records: Records, runs: Sequence[Run]) -> Iterator[list[Run]]:
    """The successful runs of each usual command, most used first. A family is shown by its commonest form."""
    weight = recency_weights(records)

    def score(group: Sequence[Run]) -> float:
        """Sessions count for more than repeats within one."""
        return sum(
            weight[path] * count**0.5 for path, count in Counter(run.transcript for run in group).items()
        )

    families: defaultdict[tuple[str, ...], list[Run]] = defaultdict(list)
    for run in runs:
        families[command_family(run.step)].append(run)
    ranked = sorted(families.values(), key=score, reverse=True)
    for members in takewhile(lambda group: score(group) >= _MIN_SHARE * score(ranked[0]), ranked):
        variants: defaultdict[tuple[str, str], list[Run]] = defaultdict(list)
        for run in (run for run in members if run.entry.status == 0):
            variants[run.command, run.folder].append(run)
        enough = (
            group
            for group in variants.values()
            if len({run.transcript for run in group}) >= min_sessions(records)
        )
        best = sorted(enough, key=lambda group: (-score(group), len(group[0].step.text)))
        passed = [run for group in variants.values() for run in group]
        scattered = not best or len(best[0]) < _USUAL_SHARE * len(passed)
        if scattered and (folded := _common_prefix_runs(passed, min_sessions(records))):
            yield folded
            continue
        yield from best[:1]
        # `python -m pytest` and `python -m build` are different commands, not variants of one.
        for other in best[1:3]:
            common = score(other) >= _VARIANT_SHARE * score(best[0])
            if common and _target(other[0].step) != _target(best[0][0].step):
                yield other


def _common_prefix_runs(runs: Sequence[Run], minimum: int) -> list[Run]:
    """For a family with no usual form, its runs reduced to the words that all variants share."""
    if not runs or any(_target(run.step) for run in runs):
        return []
    shared, folder = command_family(runs[0].step), Counter(run.folder for run in runs).most_common(1)[0][0]
    step = Step(shared, " ".join(shared))
    folded = [
        replace(run, step=step, entry=run.entry._replace(note=""), full_command=run.command)
        for run in runs
        if run.folder == folder and step.text in run.step.text
    ]
    return folded if len({run.transcript for run in folded}) >= minimum else []


def _target(step: Step) -> str | None:
    """The script or module that a program without subcommands runs, unless it is a test file."""
    rest = (word for word in step.words[1:] if not word.startswith("-"))
    name = next(rest, None) if len(command_family(step)) == 1 else None
    return None if name is None or "test" in posixpath.dirname(name) else name


def recurring_errors(records: Records, runs: Sequence[Run]) -> Iterator[list[Failure]]:
    """For each error seen in several sessions, commonest first, one failure per session."""
    by_session: defaultdict[str, list[Run]] = defaultdict(list)
    for run in runs:
        by_session[run.transcript].append(run)
    errors: defaultdict[str, dict[str, Failure]] = defaultdict(dict)
    for transcript, own in by_session.items():
        for error in (entry for entry in records[transcript] if entry.kind == "error"):
            if failed := [run for run in own if run.entry.turn == error.call]:
                following = set(records[transcript][records[transcript].index(error) :])
                errors[error.value][transcript] = _failure(
                    failed, error, [run for run in own if run.entry in following]
                )
    weight = recency_weights(records)
    repeated = (list(failures.values()) for failures in errors.values() if len(failures) > 1)
    yield from sorted(
        repeated, key=lambda failures: -sum(weight[failure.run.transcript] for failure in failures)
    )


def _failure(failed: Sequence[Run], error: Entry, later: Sequence[Run]) -> Failure:
    """A line of several commands does not show which one failed, so it passes when its last one next does."""
    same = {command_family(run.step) for run in failed}
    again = next(
        (i for i, run in enumerate(later) if command_family(run.step) == command_family(failed[-1].step)),
        None,
    )
    if again is None or later[again].entry.status or later[again].step.piped:
        return Failure(failed[-1], error, (), None)
    between = (run for run in later[:again] if run.entry.status == 0 and command_family(run.step) not in same)
    return Failure(failed[-1], error, tuple(between), later[again])
