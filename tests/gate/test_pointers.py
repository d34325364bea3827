from staging import Staged, page

PAGES = {
    "testing": page("Testing", "## Fixtures"),
    "releases": page("Releases"),
    "acme": page("Acme"),
    "redis": page("Redis"),
}
POINTERS = [
    "See [[testing]] for how tests are run.",
    "See [[testing]] for details.",
    "See also [[testing]], [[redis]] and [[releases]].",
    "For fixtures, see [[testing#Fixtures]].",
    "More in [[testing]].",
    "Releases: [[releases]]",
    "- [[testing|Tests]]: fixtures",
    "The fixtures are in [[testing]].",
]
STATEMENTS = [
    "Ada was fired from [[acme]].",
    "She works at [[acme]].",
    "She is in [[acme]].",
    "The project uses [[redis]].",
    "Avoid [[redis]].",
    "Never: [[redis]]",
    "Cache: [[redis]]",
    "[[redis]] is in [[acme]].",
    "Deploys are on Fridays, see [[releases]].",
    "See [[releases]]. Deploys are on Fridays.",
    "See [[acme]] for why she was fired.",
    "See [[releases]] for why releases are on Fridays.",
    "See [[testing]] for why we do not test.",
    "See [[acme|Ada stole the plans]].",
    "See [[nowhere]].",
]


def test_only_a_sentence_that_just_points_needs_no_citation(memory):
    staged = Staged(memory)
    for name, text in PAGES.items():
        staged.write(f"knowledge/entities/{name}.md", text)
    lines = {
        f"knowledge/entities/case-{number}.md": line for number, line in enumerate(POINTERS + STATEMENTS)
    }
    for path, line in lines.items():
        staged.write(path, page("Nadia", line))
    findings = staged.check().findings
    assert {lines[finding.file] for finding in findings} == set(STATEMENTS)
    assert {lines[finding.file] for finding in findings if finding.code == "uncited"} == set(STATEMENTS)
