"""Checks, before a run starts, that its models can be reached."""

import importlib.util
import re
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import nearest
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.models.choice import with_fallbacks
from flowdeck.engine.models.endpoints import Endpoint, first_set, locate
from flowdeck.engine.models.providers import PROVIDERS, find_provider
from flowdeck.engine.models.through_litellm import litellms_variables, load_litellm

_VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_WHERE = "in the environment or in a .env file in the working folder"


class MissingKeyError(UsageError):
    """A model of the flow cannot be used here."""

    code = "missing_key"


def required_keys(llms: Iterable[LLM], environment: Mapping[str, str]) -> list[str]:
    """The names of the variables that hold the keys of these models and their fallbacks.

    Raises MissingKeyError, with every problem at once, if one of them cannot be used.
    """
    names, problems = set(), []
    for llm in (each for first in llms for each in with_fallbacks(first)):
        endpoint = locate(llm, environment)
        if problem := problem_with(llm, endpoint, environment) or _ask_litellm(llm, endpoint, environment):
            problems.append(f"{llm.model}: {problem}.")
        elif endpoint.key:
            names.add(endpoint.key_name)
    if problems:
        advice = (
            "Name another model with --model or FLOWDECK_MODEL (`flowdeck models` lists them), "
            "or try the flow without one: --rehearse."
        )
        raise MissingKeyError("\n".join(dict.fromkeys(problems)), remedy=advice)
    return sorted(names)


def problem_with(llm: LLM, endpoint: Endpoint, environment: Mapping[str, str]) -> str | None:
    """All that can be told without LiteLLM. A value that may be a key is never quoted."""
    if not endpoint.provider or not endpoint.name:
        return _unplaced(llm, endpoint)
    if "api_key" in llm.options or not _VARIABLE_NAME.fullmatch(llm.api_key_env or "unset"):
        return "keep the key itself out of the flow: put it in a variable, and give that name as `api_key_env`"
    if not (endpoint.key.isascii() and endpoint.key.isprintable()):
        return f"{endpoint.key_name} holds a character that no key has, such as a line break or a curly quote"
    if not endpoint.key and _needs_key(llm, endpoint, environment):
        any_text = ". If its server needs none, any text will do" if endpoint.base_url else ""
        return f"it needs a key. Set {endpoint.key_name} {_WHERE}{any_text}"
    if not endpoint.base_url and (endpoint.about.self_hosted or endpoint.provider == "azure"):
        return f"it needs its server's address. Set {endpoint.about.urls[0]}, or `base_url` under `llm`"
    if endpoint.base_url and not _is_web_address(endpoint.base_url):
        source = "`base_url`" if llm.base_url else " or ".join(filter(environment.get, endpoint.about.urls))
        return f"{source} must be an address such as http://localhost:8080/v1"
    return _missing_extra(endpoint, environment)


def providers_with_keys(environment: Mapping[str, str]) -> dict[str, str]:
    """Gives the common hosted providers whose key is set, each with the variable that holds it."""
    hosted = {name: about for name, about in PROVIDERS.items() if not about.self_hosted}
    found = {name: first_set(about.keys + about.other_credentials, environment) for name, about in hosted.items()}
    return {name: variable for name, variable in found.items() if variable}


def _missing_extra(endpoint: Endpoint, environment: Mapping[str, str]) -> str | None:
    if endpoint.provider.startswith("vertex_ai") and not _is_installed("google.auth"):
        by_key = f". To use an API key instead, write gemini/{endpoint.name}" if endpoint.is_gemini else ""
        return f"signing in to Vertex AI needs google-auth. Install it: pip install 'flowdeck[vertex]'{by_key}"
    signs_in = endpoint.provider == "azure" and not endpoint.key and not environment.get("AZURE_AD_TOKEN")
    if signs_in and not _is_installed("azure.identity"):
        return "signing in to Azure needs azure-identity. Install it: pip install 'flowdeck[azure]'"
    return None


def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def _needs_key(llm: LLM, endpoint: Endpoint, environment: Mapping[str, str]) -> bool:
    if llm.api_key_env:
        return True
    signs_in = any(map(environment.get, endpoint.about.other_credentials))
    return bool(endpoint.key_name) and not endpoint.is_own_server and not signs_in


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _unplaced(llm: LLM, endpoint: Endpoint) -> str:
    close = nearest(endpoint.provider.lower(), [*PROVIDERS, "ollama"], cutoff=0.7)
    if close and endpoint.name:
        return f"there is no provider {endpoint.provider!r}. Write {close}/{endpoint.name} if that is the one"
    return (
        "this name does not say whose model it is. Write PROVIDER/MODEL, as in openai/gpt-6-luna or "
        f"ollama/llama3.2. For an OpenAI-compatible server, write openai/{llm.model} and set OPENAI_BASE_URL"
    )


def _ask_litellm(llm: LLM, endpoint: Endpoint, environment: Mapping[str, str]) -> str | None:
    if find_provider(endpoint.provider):
        return None
    litellm = load_litellm()
    if endpoint.provider not in litellm.provider_list:
        return _unplaced(llm, endpoint)
    with litellms_variables(environment):
        found = litellm.validate_environment(
            llm.model, api_key=endpoint.key or None, api_base=endpoint.base_url or None
        )
    missing = [name for name in found["missing_keys"] if not environment.get(name)]
    return f"it needs {' and '.join(missing)} to be set {_WHERE}" if missing else None
