"""The URL and headers of a request in either of OpenAI's protocols, on Azure too."""

from collections.abc import Mapping
from urllib.parse import quote, urlsplit

from flowdeck.engine.models.endpoints import Endpoint, first_set
from flowdeck.engine.models.protocols.base import bearer, url_with

_PATHS = ("/chat/completions", "/responses")
_ACCOUNT_HEADERS = {
    "OpenAI-Organization": ("OPENAI_ORGANIZATION", "OPENAI_ORG_ID"),
    "OpenAI-Project": ("OPENAI_PROJECT_ID",),
}
_AZURE_VERSION = "2025-02-01-preview"
# People write these providers' addresses with and without it.
_ALWAYS_UNDER_V1 = ("ollama_chat", "mistral", "xai")


def openai_address(endpoint: Endpoint, path: str, environment: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    if endpoint.provider == "azure":
        return _azure_url(endpoint, path, environment), {"api-key": endpoint.key}
    headers = bearer(endpoint.key)
    if endpoint.provider == "openai":
        for header, names in _ACCOUNT_HEADERS.items():
            if name := first_set(names, environment):
                headers[header] = environment[name].strip()
    if endpoint.provider in _ALWAYS_UNDER_V1:
        return url_with(endpoint.url, f"/v1{path}", without=(*_PATHS, "/v1")), headers
    return url_with(endpoint.url, path, without=_PATHS), headers


def _azure_url(endpoint: Endpoint, path: str, environment: Mapping[str, str]) -> str:
    """Azure has a dated interface, by deployment, and an undated one under /openai/v1."""
    version = environment.get("AZURE_API_VERSION", "").strip() or _AZURE_VERSION
    parts = urlsplit(endpoint.url)
    resource = parts._replace(path=parts.path.partition("/openai")[0], query="").geturl()
    if path == "/responses" or "/openai/v1" in parts.path or version in ("v1", "preview", "latest"):
        return f"{resource}/openai/v1{path}"
    if "/openai/deployments/" in parts.path:
        url = url_with(endpoint.url, path, without=_PATHS)
    else:
        url = f"{resource}/openai/deployments/{quote(endpoint.name)}{path}"
    return url if "api-version=" in url else f"{url}?api-version={version}"
