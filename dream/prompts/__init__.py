"""The skill and the prompts, which are files."""

from importlib import resources
from string import Template

from brain.formats.frontmatter import FrontMatter


def skill() -> str:
    return resources.files("dream").joinpath("skills/brain-dream/SKILL.md").read_text(encoding="utf-8")


def skill_body() -> str:
    text = skill()
    return text[len(FrontMatter.parse(text).raw) :].strip()


def prompt(name: str, **values: object) -> str:
    """A missing value is an error."""
    text = resources.files(__name__).joinpath(f"{name}.md").read_text(encoding="utf-8")
    return Template(text).substitute(values).strip()
