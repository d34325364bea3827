import pytest

pytest.register_assert_rewrite("offline.wikis")

from offline.wikis import Wiki  # noqa: E402


@pytest.fixture
def wiki(memory):
    return Wiki(memory)
