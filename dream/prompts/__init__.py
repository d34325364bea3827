"""The skill and the prompts, which are files."""

import re
from importlib import resources
from string import Template

from brain.formats.frontmatter import FrontMatter


def skill() -> str:
    return resources.files("dream").joinpath("skills/brain-dream/SKILL.md").read_text(encoding="utf-8")


def guide() -> str:
    """The part of the skill that holds however an agent writes."""
    text = skill()
    return text[len(FrontMatter.parse(text).raw) :].partition("\n## Working with ")[0].strip()


def skill_section(title: str) -> str:
    text = skill()
    start = text.index(f"\n## {title}\n") + 1
    # The example of a page has headings of its own.
    headings = (match for match in re.finditer(r"(?ms)^```.*?^```$|^## ", text) if match[0] == "## ")
    return text[start : next((match.start() for match in headings if match.start() > start), None)].strip()


def prompt(name: str, **values: object) -> str:
    """A missing value is an error."""
    text = resources.files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8")
    return Template(text).substitute(values).strip()
