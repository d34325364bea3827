"""Adding, listing and removing rule files."""

import posixpath
from dataclasses import replace
from pathlib import Path

from brain.errors import BrainError, NotFoundError, UsageError
from brain.formats import layout
from brain.formats.encoding import Encoding
from brain.formats.scope import Audience
from brain.gate.consistency import unknown_relations
from brain.gate.edits import WritePolicy
from brain.logic import demand
from brain.logic.engine import Engine, Limits
from brain.logic.parser import parse_program
from brain.logic.syntax import Signature, signature_of
from brain.ops.intake import agents_name, safe_label
from brain.ops.reasoning.querying import read_rules
from brain.progress import Progress
from brain.results import Effects, RuleFile
from brain.store.git import Git
from brain.store.history import Message
from brain.text.decoding import clean
from brain.truth.effects import effects_of
from brain.truth.world import World
from brain.wiki import rules
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree
from brain.write.writer import open_writer

_MANDATE = WritePolicy("rules", layout.is_rules)
# A report on new rules is not worth the wait that the usual limits allow.
_A_GLANCE = Limits(facts=20_000, rounds=5_000, work=1_000_000)


def path_for(name: str) -> str:
    return f"knowledge/rules/{layout.slug(name.removesuffix('.dl'))}.dl"


def add(git: Git, file: Path, name: str | None, audience: Audience | None, progress: Progress) -> Effects:
    """A file of the same name is replaced."""
    text, path = read_rules(file).replace("\r\n", "\n"), path_for(name or file.stem)
    if not str(parse_program(text, str(file))):
        raise BrainError(f"{file} holds no rule, fact or constraint.")
    return _put(git, path, text, "", progress, audience)


def add_from_agent(
    git: Git, text: str, name: str, agent: str, audience: Audience | None, progress: Progress
) -> Effects:
    """As `add`, but without facts, which would then stand on nobody's word."""
    if not name.strip():
        raise UsageError("The rules need a name, such as family.")
    text, path = clean(text).strip() + "\n", path_for(safe_label(name) or "")
    program = parse_program(text, path)
    if program.facts:
        raise UsageError(f"{program.facts[0]} is a fact, not a rule. State it with `remember`.")
    if not str(program):
        raise UsageError("The text holds no rule or constraint.")
    return _put(git, path, text, f" from the agent {agents_name(agent)}", progress, audience)


def _put(
    git: Git, path: str, text: str, whose: str, progress: Progress, audience: Audience | None
) -> Effects:
    with open_writer(git, progress) as writer:
        tree = writer.tree
        verb = "Replace" if tree.alike(path) else "Add"
        tree.write(path, rules.scope_to_project(scoped_to(tree, audience), path, text.encode()))
        mandate = replace(_MANDATE, audience=audience)
        commit = writer.land(mandate, Message(f"{verb} the rules in {posixpath.basename(path)}{whose}"))
        return replace(
            effects_of(tree, commit), warnings=tuple(unknown_relations(scoped_to(tree, audience), path))
        )


def consequences(world: World, path: str) -> dict[Signature, list[str]]:
    """The facts that hold now, of each relation that a rule file defines. Raises `LimitError` if many do."""
    defined = {each for program in world.programs if program.name == path for each in program.defines}
    needed = demand.dependencies_of(world.programs, defined)
    engine = Engine(demand.slice_programs(world.programs, needed), world.base_facts(needed), _A_GLANCE)
    facts = [fact for fact in engine.facts() if signature_of(fact) in defined]
    return {
        each: sorted(str(fact) for fact in facts if signature_of(fact) == each) for each in sorted(defined)
    }


def remove(git: Git, name: str, audience: Audience | None, progress: Progress) -> Effects:
    with open_writer(git, progress) as writer:
        tree, visible = writer.tree, scoped_to(writer.tree, audience)
        found = [
            each.path
            for each in listed(visible)
            if name in (each.name, each.path, f"{each.name}.dl") or each.path == path_for(name)
        ]
        if not found:
            raise NotFoundError(f"There are no rules named {name!r}. `brain rules list` shows them.")
        tree.write(found[0], rules.scope_to_project(visible, found[0], None))
        mandate = replace(_MANDATE, audience=audience)
        return effects_of(
            tree, writer.land(mandate, Message(f"Remove the rules in {posixpath.basename(found[0])}"))
        )


def listed(tree: Tree) -> list[RuleFile]:
    return [
        RuleFile(
            name=path.removeprefix("knowledge/rules/").removesuffix(".dl"),
            path=path,
            text=Encoding.read(tree.read(path) or b"")[1],
        )
        for path in rules.rule_files(tree)
    ]
