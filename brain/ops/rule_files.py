"""The operations that add, list and remove rule files."""

import posixpath
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from brain.errors import BrainError, NotFoundError, UsageError
from brain.formats import layout
from brain.formats.encoding import Encoding
from brain.gate.consistency import unknown_relations
from brain.gate.edits import WritePolicy
from brain.logic import demand
from brain.logic.engine import Engine, Limits
from brain.logic.parser import parse_program
from brain.logic.syntax import Signature, signature_of
from brain.ops.definition import PathLike, ToolSpec, operation
from brain.ops.list_claims import labelled_claim_lines
from brain.ops.query import read_rules, vocabulary
from brain.ops.sanitize import safe_agent_name, safe_label
from brain.ops.workspace import Workspace
from brain.results import Effects, RuleFile
from brain.store.history import Message
from brain.text.decoding import clean
from brain.text.words import counted
from brain.truth.effects import effects_of
from brain.truth.world import World
from brain.wiki import rules
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree

_WRITE_POLICY = WritePolicy("rules", layout.is_rules)
# Lower than the engine's usual limits, so that the report on new rules is quick.
_REPORT_LIMITS = Limits(facts=20_000, rounds=5_000, work=1_000_000)


def path_for(name: str) -> str:
    return f"knowledge/rules/{layout.slug(name.removesuffix('.dl'))}.dl"


@operation("destroys")
def add_rules(workspace: Workspace, file: PathLike, *, name: str | None = None) -> Effects:
    """Copy a rule file into the memory, replacing any of the same name."""
    source = Path(file)
    text, path = read_rules(source).replace("\r\n", "\n"), path_for(name or source.stem)
    if not str(parse_program(text, str(source))):
        raise BrainError(f"{source} holds no rule, fact or constraint.")
    return _write_rules(workspace, path, text)


@operation("destroys")
def remove_rules(workspace: Workspace, name: str) -> Effects:
    """Remove a rule file. Claims that only its rules supported are closed."""
    from brain.write.writer import open_writer

    with workspace.git() as git, open_writer(git, workspace.progress) as writer:
        tree, visible = writer.tree, scoped_to(writer.tree, workspace.audience)
        paths = [
            file.path
            for file in _rule_files(visible)
            if name in (file.name, file.path, f"{file.name}.dl") or file.path == path_for(name)
        ]
        if not paths:
            raise NotFoundError(f"There are no rules named {name!r}. `brain rules list` shows them.")
        tree.write(paths[0], rules.scope_to_project(visible, paths[0], None))
        message = Message(f"Remove the rules in {posixpath.basename(paths[0])}")
        return effects_of(tree, writer.land(replace(_WRITE_POLICY, audience=workspace.audience), message))


@operation("destroys", tool=ToolSpec("Set or remove rules"))
def set_rules(
    workspace: Workspace,
    name: Annotated[str, "The rule file's name. One of that name is replaced."],
    text: Annotated[str, "All of the file. Empty removes it."],
) -> str:
    """Add, replace or remove a file of Datalog rules. For example:

    #single works_at/2.   % a newer value supersedes
    open_lead(C) :- candidate(C), not ruled_out(C).
    flights(P, count(Trip)) :- flew(P, Trip).   % also sum, min, max
    :- viable(P), not_viable(P).   % a constraint

    It may hold no facts: state those with `remember`.
    """
    if text.strip():
        result, done = _add_from_agent(workspace, name, text), "The rules are in."
    else:
        result, done = remove_rules(workspace, name), "The rules are gone."
    for warning in result.warnings:
        workspace.warn(str(warning))
    effects = labelled_claim_lines(workspace, {"Closed": result.closed, "Reopened": result.reopened})
    return "\n".join((done if result.commit else "Nothing changed.", *effects))


def _add_from_agent(workspace: Workspace, name: str, text: str) -> Effects:
    """An agent's rule file may hold no facts, because they would have no citation."""
    if not name.strip():
        raise UsageError("The rules need a name, such as family.")
    text, path = clean(text).strip() + "\n", path_for(safe_label(name) or "")
    program = parse_program(text, path)
    if program.facts:
        raise UsageError(f"{program.facts[0]} is a fact, not a rule. State it with `remember`.")
    if not str(program):
        raise UsageError("The text holds no rule or constraint.")
    author = f" from the agent {safe_agent_name(workspace.agent or 'agent')}"
    return _write_rules(workspace, path, text, author)


def _write_rules(workspace: Workspace, path: str, text: str, author: str = "") -> Effects:
    from brain.write.writer import open_writer

    audience = workspace.audience
    with workspace.git() as git, open_writer(git, workspace.progress) as writer:
        tree = writer.tree
        verb = "Replace" if tree.case_collisions(path) else "Add"
        tree.write(path, rules.scope_to_project(scoped_to(tree, audience), path, text.encode()))
        policy = replace(_WRITE_POLICY, audience=audience)
        commit = writer.land(policy, Message(f"{verb} the rules in {posixpath.basename(path)}{author}"))
        return replace(
            effects_of(tree, commit), warnings=tuple(unknown_relations(scoped_to(tree, audience), path))
        )


def derived_facts(world: World, path: str) -> dict[Signature, list[str]]:
    """The current facts of each relation that a rule file defines. Raises `LimitError` if there are many."""
    defined = {
        signature for program in world.programs if program.name == path for signature in program.defines
    }
    needed = demand.dependencies_of(world.programs, defined)
    engine = Engine(demand.slice_programs(world.programs, needed), world.base_facts(needed), _REPORT_LIMITS)
    facts = [fact for fact in engine.facts() if signature_of(fact) in defined]
    return {
        signature: sorted(str(fact) for fact in facts if signature_of(fact) == signature)
        for signature in sorted(defined)
    }


@operation("reads")
def list_rules(workspace: Workspace) -> list[RuleFile]:
    """The rule files, with their text."""
    with workspace.tree() as tree:
        return _rule_files(tree)


@operation("reads", name="rules", tool=ToolSpec("List relations and rules", paging="lines"))
def describe_rules(workspace: Workspace) -> str:
    """The relations in use, each with an example, and the rule files. Look here before you write a goal or a
    fact, so that you use the names that exist."""
    lines = []
    for relation in vocabulary(workspace):
        details = (
            counted(relation.facts, "claim"),
            relation.rules and counted(relation.rules, "rule"),
            relation.single and "one value at a time",
            relation.example and f"such as {relation.example}",
        )
        lines.append(f"{relation.name}/{relation.arity}: {', '.join(str(part) for part in details if part)}")
    files = [f"\nRule file {file.name}:\n{file.text.rstrip()}" for file in list_rules(workspace)]
    return "\n".join((*(lines or ["No claim has a fact yet."]), *files))


def _rule_files(tree: Tree) -> list[RuleFile]:
    return [
        RuleFile(
            name=path.removeprefix("knowledge/rules/").removesuffix(".dl"),
            path=path,
            text=Encoding.read(tree.read(path) or b"")[1],
        )
        for path in rules.rule_files(tree)
    ]
