"""The `publish` operation: writes a project's knowledge into its repository."""

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from brain.disk import absolute
from brain.errors import BrainError, NotFoundError, UsageError
from brain.formats.published import PAGES, Sheet, Statement, managed
from brain.formats.scope import Audience, is_private
from brain.ops import access
from brain.ops.audience import project_named
from brain.ops.definition import PathLike, as_strings, operation
from brain.ops.publishing import arrangement
from brain.ops.publishing.arrangement import BLOCK, INDEX, Draft
from brain.ops.publishing.files import File, Folder
from brain.ops.publishing.selection import Item, select
from brain.ops.workspace import Workspace
from brain.results import Published
from brain.store.publisher import Publisher, publisher_of
from brain.text.own_output import imports_agents_file
from brain.text.words import words
from brain.wiki import sessions
from brain.wiki.scoped import scoped_to

# Claude Code reads only the second; the other hosts read the first.
_SKILL_FOLDERS = (".agents/skills", ".claude/skills")


@operation("destroys")
def publish(
    workspace: Workspace,
    project: PathLike,
    into: PathLike,
    *,
    dry_run: bool = False,
    overwrite: bool = False,
    include: Sequence[str] = (),
    confirm: Callable[[Published], bool] | None = None,
) -> Published:
    """Write a project's conventions, traps and decisions into a folder: a block in AGENTS.md, pages, skills.

    `confirm` is shown the changes first, and may decline. With `overwrite`, edits that a person made to the
    published text are replaced; without it, they stop the run. `include` has the ids of held claims that
    should go out. Nothing is committed.
    """
    folder = Folder(_checked_folder(workspace, into), overwrite=overwrite)
    name = _checked_project(workspace, project)
    there = project_named(workspace, folder.root)
    included = {claim_id.removeprefix("c:") for claim_id in as_strings(include)}
    if included:
        access.require_owner(workspace.audience, "publish --include")
    with workspace.whole_tree() as whole:
        if there not in (None, name) and any(info.project == there for info in sessions.list_all(whole)):
            raise UsageError(
                f"{folder.root} belongs to {there}, not to {name}. "
                "If they are one project, join them with `brain project merge`."
            )
        tree = scoped_to(whole, Audience(name))
        selection, publisher = select(tree, name), publisher_of(whole.git)
        is_known = any(info.project == name for info in sessions.list_all(tree))
    if unknown := included.difference(item.claim for item in selection.items):
        raise NotFoundError(
            f"{min(unknown)} is no held claim of {name}. Run this without --include to list them."
        )
    found = _found(folder)
    items, held = _without_held(selection.items, found, publisher, included)
    notes = _plan(folder, items, found, publisher)
    if not (is_known or selection.items or folder.changes):
        raise NotFoundError(f"The memory has nothing on {name}. `brain project list` shows its projects.")
    if not is_known:
        notes.append(f"The memory has no session of {name}.")
    if is_private(name, workspace.policy()):
        notes.append(f"{name} is private. Anyone who can read {folder.root} can read what you publish.")
    result = Published(
        project=name,
        folder=str(folder.root),
        statements=len(items),
        held=held,
        left_out=selection.left_out,
        changed=tuple(path for path, (_, data) in folder.changes.items() if data is not None),
        deleted=tuple(path for path, (_, data) in folder.changes.items() if data is None),
        diff="".join(f"{line}\n" for line in folder.diff()),
        notes=tuple(notes),
        written=False,
    )
    if dry_run or not folder.changes or (confirm and not confirm(result)):
        return result
    folder.write()
    return replace(result, written=True)


def _checked_folder(workspace: Workspace, into: PathLike) -> Path:
    root = absolute(into)
    if not root.is_dir():
        raise NotFoundError(f"{root} is not a folder. Name the project's checkout.")
    if root.is_relative_to(workspace.root) or root == absolute("~"):
        raise UsageError(f"{root} is your home folder or part of the memory. Name the project's checkout.")
    return root


def _checked_project(workspace: Workspace, project: PathLike) -> str:
    name, agent = project_named(workspace, project), workspace.audience
    if name is None:
        raise UsageError(f"{project} is not a project. `brain project list` shows them.")
    if agent and (name != agent.project or is_private(name, workspace.policy())):
        raise BrainError(
            "An agent publishes only the project that it works in, and never a private one. "
            "Ask the owner to run this in their own terminal."
        )
    return name


def _sheets(files: Iterable[File]) -> list[Sheet]:
    return [file.block.sheet for file in files if file.block]


def _gist(line: Statement | Item) -> tuple[str, ...]:
    return (*words(line.text), line.code)


def _found(folder: Folder) -> list[Statement]:
    pages = folder.published(folder.require_inside(PAGES), "*.md")
    sheets = _sheets((*pages.values(), folder.read("AGENTS.md")))
    return [line for sheet in sheets for line in sheet.statements]


def _without_held(
    items: Iterable[Item], found: Iterable[Statement], publisher: Publisher, included: Collection[str]
) -> tuple[list[Item], dict[str, str]]:
    """The items that go out, and the text of those that wait for the owner.

    What this memory has published stays. Otherwise two teammates who each cite the other would both drop it.
    """
    mine = {_gist(line) for line in found if line.publisher in publisher.own}
    chosen, held = [], {}
    for item in items:
        if _gist(item) in mine or item.claim in included or not (item.is_doubtful or item.is_echo):
            chosen.append(item)
        elif not item.is_echo:
            held[item.claim] = item.text
    return chosen, held


def _plan(
    folder: Folder, items: Iterable[Item], found: Sequence[Statement], publisher: Publisher
) -> list[str]:
    """Record every change in `folder`, and return notes for the user."""
    agents, pages_folder = folder.read("AGENTS.md"), folder.require_inside(PAGES)
    old_pages, old_block = folder.published(pages_folder, "*.md"), _sheets([agents])
    tag = min(publisher.own.intersection(line.publisher for line in found), default=publisher.tag)
    taken = {_gist(line) for line in found if line.publisher not in publisher.own}
    distinct: dict[tuple[str, ...], Item] = {}
    for item in items:
        distinct.setdefault(_gist(item), item)
    draft = Draft([item for gist, item in distinct.items() if gist not in taken], tag)

    pages = arrangement.merge(draft.pages, _sheets(old_pages.values()), publisher.own)
    occupied = {name.removesuffix(".md") for name in folder.names_in(pages_folder)}.difference(old_pages)
    named = _with_free_names(pages, occupied)
    texts = {name: arrangement.page_text(name, sheet) for name, sheet in named.items()}
    if (map_lines := arrangement.page_map(named)) is None:
        (index,) = _with_free_names({"all-pages": Sheet(INDEX)}, {*occupied, *named})
        texts[index], map_lines = arrangement.index_text(index, named), arrangement.short_map(named, index)
    theirs = (line for sheet in old_block for line in sheet.statements if line.publisher not in publisher.own)
    block = arrangement.block_text([*theirs, *draft.block.statements], map_lines) if named else None
    folder.set_block(agents, block)
    notes = _plan_import(folder, agents, is_wanted=bool(named))
    for name in sorted({*texts, *old_pages}):
        folder.set_file(folder.read(f"{pages_folder}/{name}.md"), texts.get(name))
    return notes + _plan_skills(folder, draft.skills, publisher)


def _with_free_names(sheets: Mapping[str, Sheet], occupied: Collection[str]) -> dict[str, Sheet]:
    named: dict[str, Sheet] = {}
    for key, sheet in sheets.items():
        names = itertools.chain([key], (f"{key}-{number}" for number in itertools.count(2)))
        named[next(name for name in names if name not in occupied and name not in named)] = sheet
    return named


def _plan_import(folder: Folder, agents: File, *, is_wanted: bool) -> list[str]:
    """Claude Code reads CLAUDE.md, so that file must be AGENTS.md or import it."""
    if (real := folder.resolve("CLAUDE.md")) is None:
        return [f"CLAUDE.md leads out of {folder.root} and was left alone. Add `@AGENTS.md` to it yourself."]
    if real != agents.name:
        file = folder.read(real)
        own_text = file.block.before + file.block.after if file.block else file.text
        # Where Git cannot make a link, it writes the target's name into a file.
        is_needed = not imports_agents_file(own_text) and own_text != "AGENTS.md"
        folder.set_block(file, managed(BLOCK, ["@AGENTS.md"]) if is_wanted and is_needed else None)
    return []


def _plan_skills(folder: Folder, mine: Mapping[str, Sheet], publisher: Publisher) -> list[str]:
    places = {name: folder.resolve(name) for name in _SKILL_FOLDERS}
    old = {place: folder.published(place, "*/SKILL.md") for place in places.values() if place}
    found = _sheets(file for files in old.values() for file in files.values())
    skills = arrangement.merge(mine, found, publisher.own, skills=True)
    for place, files in old.items():
        named = _with_free_names(skills, folder.names_in(place).difference(files))
        for name in sorted({*named, *files}):
            text = arrangement.skill_text(name, named[name]) if name in named else None
            folder.set_file(folder.read(f"{place}/{name}/SKILL.md"), text)
    outside = (name for name, place in places.items() if skills and not place)
    return [f"{name} leads out of {folder.root}, so no skill was written there." for name in outside]
