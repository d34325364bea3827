"""Checks on the base URL of a model's API."""

from urllib.parse import urlsplit


def is_vendor(provider: str, base_url: str | None) -> bool:
    """Whether the URL is the provider's own API, or one of its regional endpoints."""
    if not base_url:
        return True
    return is_http_url(base_url) and f".{urlsplit(base_url).hostname}".endswith(f".api.{provider}.com")


def is_http_url(url: str) -> bool:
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
