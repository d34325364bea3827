import contextlib
import shutil

import pytest

from brain import Memory


@pytest.fixture(scope="module")
def module_home(tmp_path_factory):
    """An empty home folder for fixtures that outlive a test, and so are made before `home` is."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("module-home")
        for name in ("HOME", "USERPROFILE", "APPDATA"):
            patch.setenv(name, str(folder))
        for name in ("BRAIN_CONFIG", "XDG_CONFIG_HOME", "XDG_STATE_HOME"):
            patch.delenv(name, raising=False)
        yield folder


@pytest.fixture
def copy_of(tmp_path):
    """Opens this test's own copy of a memory that takes longer to make than to copy."""
    with contextlib.ExitStack() as opened:
        yield lambda path: opened.enter_context(Memory.open(shutil.copytree(path, tmp_path / path.name)))
