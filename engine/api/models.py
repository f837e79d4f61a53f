"""Finding, setting up and trying models, and having one write a flow. It imports pydantic and the model tables."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from pathlib import Path

from flowdeck.engine.agents import flow_writer, model_trial
from flowdeck.engine.agents.flow_writer import Draft as Draft
from flowdeck.engine.agents.model_trial import Finding as Finding
from flowdeck.engine.base.environment import Environment, environment_in
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.saved_keys import keys_file as keys_file, save_key
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.flow.known_agents import KNOWN_AGENTS
from flowdeck.engine.models.api_keys import MissingKeyError, required_keys
from flowdeck.engine.models.discovery import Server as Server
from flowdeck.engine.models.inventory import Inventory as Inventory, UsableModel as UsableModel, take_inventory
from flowdeck.engine.models.providers import PROVIDERS

# The providers whose key alone is enough to run a flow, each with its variable.
KEY_VARIABLES = {name: provider.keys[0] for name, provider in PROVIDERS.items() if provider.default_model}
# A bare `sk-` is left out, since several providers' keys start so.
_KEY_STARTS = {
    "openai": ("sk-proj-", "sk-svcacct-"),
    "anthropic": ("sk-ant-",),
    "gemini": ("AIza",),
    "groq": ("gsk_",),
    "xai": ("xai-",),
    "cerebras": ("csk-",),
    "openrouter": ("sk-or-",),
}
_PASTED = re.compile(r"""(?:(?:export\s+)?(?P<variable>[A-Z][A-Z0-9]*_\w+)\s*=\s*)?(["']?)(?P<key>.*)\2""", re.DOTALL)


async def usable_models(folder: Path) -> Inventory:
    """Lists what a run in `folder` could use. It asks local servers, which may take a few seconds."""
    return await take_inventory(environment_in(folder))


def outside_agents(folder: Path) -> list[dict[str, str]]:
    """Lists the known outside agents that are on the PATH. It starts none."""
    environment = environment_in(folder)
    found = ((name, known.title, known.path(environment)) for name, known in KNOWN_AGENTS.items())
    return [{"name": name, "title": title, "path": path} for name, title, path in found if path]


def key_source(variable: str, folder: Path) -> str:
    """Says where the key in force comes from: "environment", ".env" or "saved"."""
    environment = environment_in(folder)
    sources = {".env": environment.saved, "saved": environment.pasted}
    return next((name for name, keys in sources.items() if keys.get(variable) == environment[variable]), "environment")


def variable_for(pasted: str) -> str | None:
    """Tells which variable a pasted key belongs in, if the text says so."""
    variable, key = _read_pasted(pasted)
    return variable or next(
        (KEY_VARIABLES[name] for name, starts in _KEY_STARTS.items() if key.startswith(starts)), None
    )


def keep_key(variable: str, pasted: str) -> Path:
    """Saves a key for all later runs. It may be pasted with quotes, or as the line that sets it."""
    named, key = _read_pasted(pasted)
    if named and named != variable:
        raise UsageError(f"That line does not set {variable}. Paste only the key.")
    return save_key(variable, key)


async def try_model(model: str, folder: Path) -> AsyncIterator[Finding]:
    """Yields what works of a streamed reply, a tool turn and structured output."""
    environment = await _environment_for(model, folder)
    keys = environment.secrets()
    async for finding in model_trial.try_model(model, environment):
        yield replace(finding, detail=keys.hide(finding.detail))


async def write_flow(
    description: str, path: Path, model: str, folder: Path, on_progress: Callable[[str], None]
) -> Draft:
    """Has the model write a flow for the file at `path`. Nothing is saved, and the draft may still have errors."""
    if not description.strip():
        raise UsageError("Say what the flow should do.")
    environment = await _environment_for(model, folder)
    return await flow_writer.write_flow(description.strip(), path, model, environment, on_progress)


async def _environment_for(model: str, folder: Path) -> Environment:
    environment = environment_in(folder)
    try:
        environment.secrets(await asyncio.to_thread(required_keys, [LLM(model=model)], environment))
    except MissingKeyError as error:
        raise MissingKeyError(error.reason, remedy="`flowdeck models` lists those that can be used here.") from None
    return environment


def _read_pasted(pasted: str) -> tuple[str | None, str]:
    found = _PASTED.fullmatch(pasted.strip())
    assert found
    return found["variable"], found["key"]
