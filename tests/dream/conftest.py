import pytest
from model_server import ModelServer


@pytest.fixture
def run(monkeypatch):
    """Dream with a scripted model. `run.requests` are those of the last Dream."""

    def dream(memory, replies, provider="anthropic", key=ModelServer.key, **options):
        with ModelServer(replies) as server:
            monkeypatch.setenv(f"{provider.upper()}_API_KEY", key)
            monkeypatch.setenv(f"{provider.upper()}_BASE_URL", server.url_for(provider))
            result = memory.dream(engine=provider, model="scripted", **options)
        dream.requests = server.requests
        return result

    return dream
