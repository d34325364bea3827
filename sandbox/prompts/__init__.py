"""Loads the agents' prompts from the Markdown files in this folder."""

from pathlib import Path


def prompt(name: str) -> str:
    return (Path(__file__).parent / f"{name}.md").read_text(encoding="utf-8").strip()
