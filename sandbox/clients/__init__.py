"""Model API clients. They use only the key and URL passed in, and read nothing from the environment."""

from urllib.parse import urlsplit

from sandbox.agent.model import Model, ProviderError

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
    if base_url and not _is_http_url(base_url):
        raise ProviderError(f"The base URL for {provider} must be like http://localhost:11434/v1.")
    from sandbox.clients.retrying_client import Client

    if provider == "anthropic":
        from sandbox.clients.anthropic_api import AnthropicApi

        return Client(
            model, AnthropicApi(model, base_url, key, is_vendor_url(provider, base_url)), key, max_output
        )
    from sandbox.clients.openai_api import OpenAiApi

    return Client(model, OpenAiApi(model, base_url, key, is_vendor_url(provider, base_url)), key, max_output)


def is_vendor_url(provider: str, base_url: str | None) -> bool:
    """Whether the URL is the provider's own API, or one of its regional endpoints."""
    if not base_url:
        return True
    return _is_http_url(base_url) and f".{urlsplit(base_url).hostname}".endswith(f".api.{provider}.com")


def _is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return (
            url.isprintable()
            and parts.scheme in ("http", "https")
            and bool(parts.hostname)
            and parts.port != 0
        )
    except ValueError:
        return False
