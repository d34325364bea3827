"""Loads the Dream skill and renders the prompt templates in this folder."""

import re
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING

from brain.formats.frontmatter import FrontMatter

if TYPE_CHECKING:
    import jinja2


def skill() -> str:
    return resources.files("dream").joinpath("skills/brain-dream/SKILL.md").read_text(encoding="utf-8")


def guide() -> str:
    """The part of the skill that applies whether an agent writes with files or with tools."""
    text = skill()
    return text[len(FrontMatter.parse(text).raw) :].partition("\n## Working with ")[0].strip()


def skill_section(title: str) -> str:
    text = skill()
    start = text.index(f"\n## {title}\n") + 1
    # Skip code blocks: the example page has headings of its own.
    headings = (match for match in re.finditer(r"(?ms)^```.*?^```$|^## ", text) if match[0] == "## ")
    return text[start : next((match.start() for match in headings if match.start() > start), None)].strip()


def prompt(name: str, **values: object) -> str:
    """Render a prompt. A missing value is an error, and values are inserted as plain text."""
    return _templates().get_template(f"{name}.md").render(values).strip()


@cache
def _templates() -> "jinja2.Environment":
    # Imported here because an offline Dream loads this module but renders no prompt.
    import jinja2

    loader = jinja2.PackageLoader("dream", "prompts")
    return jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined, autoescape=False)
