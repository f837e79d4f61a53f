"""Finds the proxy that a run's variables name for a model."""

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from flowdeck.engine.models.endpoints import Endpoint


def proxy_for(endpoint: Endpoint, environment: Mapping[str, str]) -> str | None:
    """aiohttp's own look-up takes a thread for each request, and would send a password from `.netrc`."""

    def setting(name: str) -> str:
        return environment.get(f"{name}_proxy", environment.get(f"{name.upper()}_PROXY", "")).strip()

    parts = urlsplit(endpoint.url)
    proxy = setting(parts.scheme or "https") or setting("all")
    if not proxy or is_on_this_machine(endpoint):
        return None
    import urllib.request

    if urllib.request.proxy_bypass_environment(parts.netloc, {"no": setting("no")}):  # type: ignore[attr-defined]
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def is_on_this_machine(endpoint: Endpoint) -> bool:
    """Whether it is a local model's server on loopback, which no proxy elsewhere could reach."""
    host = urlsplit(endpoint.url).hostname or ""
    try:
        return endpoint.is_own_server and (host == "localhost" or ipaddress.ip_address(host).is_loopback)
    except ValueError:
        return False
