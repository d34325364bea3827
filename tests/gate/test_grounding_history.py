"""Grounding on the claims that a model wrote from a real coding history. `pytest -s` prints the figures."""

import json
import re
import subprocess
from random import Random

from brain.gate import evidence
from brain.gate.grounding import Evidence, Names, Statement, is_grounded
from brain.store.git import Git
from brain.wiki import pages
from brain.wiki.tree import Tree
from evals.quality.grounding import ClaimSample, add_negation, change_name, remove_negation


def change_identifier(sample, random):
    match = re.search(r"\b[A-Za-z]+(?:_[a-z]|[a-z][A-Z])\w+", sample.text)
    return match and sample.splice(match, match[0][:-3] + random.choice(["Pool", "_map", "er"]))


def change_figure(sample, random):
    match = re.search(r"(?<=[ #])\d+(?=[ ,;]|\.$)", sample.text)
    return match and sample.splice(match, str(int(match[0]) + random.randint(1, 9)))


FLOORS = {
    change_identifier: 0.97,
    change_name: 0.97,
    change_figure: 0.97,
    add_negation: 0.8,
    remove_negation: 0.6,
}


def supported_but_refused_claims(tree, path):
    transcripts = {
        path.split("/")[-2]: path for path in tree.paths("sessions") if path.endswith("transcript.md")
    }
    for claim in json.loads(path.read_text())["claims"]:
        if claim["verdict"] == "supported":
            page = pages.by_path(tree, claim["page"])
            text = pages.plain_text(tree, claim["text"], claim["page"])
            cited = [
                Evidence(tree.session(transcripts[citation["session"]]), citation["turn"], citation["quote"])
                for citation in claim["citations"]
            ]
            yield Statement(text, page and page.title, kind=claim.get("kind")), cited


def stored_claims(tree):
    files = [
        path
        for path in tree.paths()
        if path.startswith(("knowledge/", "notes/")) or path.endswith("summary.md")
    ]
    claims = {claim.id: (claim, path) for path in files for claim in tree.parsed(path).claims()}
    for claim, path in claims.values():
        cited = tuple(evidence.supporting_evidence(tree, claim))
        yield ClaimSample(evidence.statement_of(tree, claim, path), cited, tree.policy.owner, "", [])


def test_true_claims_pass_and_falsified_ones_do_not(shared_data, tmp_path):
    data = shared_data / "coding"
    subprocess.run(["git", "clone", "-q", data / "memory.bundle", tmp_path / "memory"], check=True)
    with Tree.at_head(Git(tmp_path / "memory")) as tree:
        names = Names(tree.policy.owner, lambda name: pages.names_of(tree, name))
        passed = [
            is_grounded(*claim, names) for claim in supported_but_refused_claims(tree, data / "refused.json")
        ]
        print(f"once refused: {sum(passed)} of {len(passed)} pass")  # noqa: T201
        assert sum(passed) >= 0.8 * len(passed) > 0

        true = list(stored_claims(tree))
        assert true
        randoms = {mutate: Random(0) for mutate in FLOORS}
        refusals = {mutate: [] for mutate in FLOORS}
        # A claim's mutants follow it at once, while the gate still has its parsed turns cached.
        for claim in true:
            assert is_grounded(claim.statement, claim.evidence, names), claim.text
            for mutate, random in randoms.items():
                if mutant := mutate(claim, random):
                    refusals[mutate].append(not is_grounded(mutant.statement, mutant.evidence, names))

        for mutate, refused in refusals.items():
            print(f"{mutate.__name__}: {sum(refused)} of {len(refused)} refused")  # noqa: T201
            assert sum(refused) >= FLOORS[mutate] * len(refused) > 0
