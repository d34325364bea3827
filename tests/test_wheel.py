"""The wheel holds all that the program reads when it runs, and nothing else."""

import zipfile
from pathlib import Path, PurePosixPath

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("brain", "sandbox", "dream", "evals", "memory_template")
SUFFIXES = {
    ".py",
    ".typed",
    ".md",
    ".toml",
    ".json",
    ".jsonl",
    ".dl",
    ".lp",
    ".html",
    ".css",
    ".js",
    ".svg",
    ".txt",
}
BARE_NAMES = ("gitignore", "gitattributes", "LICENSE")


def test_the_wheel_is_complete_and_clean(tmp_path):
    (built,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(built) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    sources = {
        file.relative_to(ROOT).as_posix()
        for package in PACKAGES
        for file in (ROOT / package).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts and file.name != ".DS_Store"
    }
    assert held == sources
    assert held >= {
        "brain/py.typed",
        "memory_template/gitignore",
        "memory_template/knowledge/rules/starter.dl",
        "dream/skills/brain-dream/SKILL.md",
        "dream/prompts/review.md",
        "brain/demo/invented_history.json",
        "brain/demo/invented_logs/slow-ci.jsonl",
        "brain/demo/recorded_dreams.json",
        "brain/connect/skills/brain-memory/SKILL.md",
    }
    assert not [name for name in held if "stress" in name]
    paths = map(PurePosixPath, held)
    assert [
        path for path in paths if path.suffix not in SUFFIXES and not path.name.endswith(BARE_NAMES)
    ] == []
