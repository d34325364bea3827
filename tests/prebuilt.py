"""Fixtures whose memory is built once a test run and copied for each test."""

import shutil

import pytest

from brain import Memory


def prebuilt_memory(build):
    """Turn `build(memory)` into a fixture of the same name that yields a private copy of the result."""
    originals = []

    @pytest.fixture(name=build.__name__)
    def fixture(tmp_path, tmp_path_factory, home):
        if not originals:
            with Memory.create(tmp_path_factory.mktemp(build.__name__) / "memory") as memory:
                build(memory)
            originals.append(memory.path)
        with Memory.open(shutil.copytree(originals[0], tmp_path / "memory")) as memory:
            yield memory

    return fixture
