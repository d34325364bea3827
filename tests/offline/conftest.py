import pytest

pytest.register_assert_rewrite("offline.wikis")

from offline.wikis import Wiki  # noqa: E402


@pytest.fixture
def wiki(memory):
    """The test must leave nothing for a further Dream to do."""
    yield Wiki(memory)
    assert memory.dream().commit is None
