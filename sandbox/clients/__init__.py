"""Model API clients. They use only the key and URL passed in, and read nothing from the environment."""

from sandbox.agent.model import Model, ProviderError
from sandbox.clients.urls import is_http_url

PROVIDERS = ("anthropic", "openai")


def connect(
    provider: str,
    model: str,
    base_url: str | None = None,
    api_key: str | None = None,
    max_output: int | None = None,
) -> Model:
    """Create a client without sending anything. With a `base_url`, the key is optional."""
    if provider not in PROVIDERS:
        raise ProviderError(f"There is no provider {provider!r}. Choose from {', '.join(PROVIDERS)}.")
    if not model.strip():
        raise ProviderError(f"No model is named for {provider}. Name one in your settings.")
    key = (api_key or "").strip() or None
    if key and not (key.isascii() and key.isprintable()):
        raise ProviderError(f"The API key for {provider} has a character that no key has. Copy it again.")
    if not key and not base_url:
        raise ProviderError(f"There is no API key for {provider}. Give one, or the URL of your own server.")
    if base_url and not is_http_url(base_url):
        raise ProviderError(f"The base URL for {provider} must be like http://localhost:11434/v1.")
    from sandbox.clients.retrying_client import Client

    if provider == "anthropic":
        from sandbox.clients.anthropic_api import AnthropicApi

        return Client(model, AnthropicApi(model, base_url, key), key, max_output)
    from sandbox.clients.openai_api import OpenAiApi

    return Client(model, OpenAiApi(model, base_url, key), key, max_output)
