"""Asks the model servers that people run themselves which models they have."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

from flowdeck.engine.base.certificates import trusted
from flowdeck.engine.base.data import Data
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.models.api_keys import problem_with
from flowdeck.engine.models.base import ModelError
from flowdeck.engine.models.direct import Direct
from flowdeck.engine.models.endpoints import Endpoint, first_set, locate
from flowdeck.engine.models.protocols import ollama
from flowdeck.engine.models.protocols.openai_address import openai_address

T = TypeVar("T")

# By the name that a flow writes before the slash. One with no default address is asked only if its variable is set.
SERVERS = {
    "ollama": "Ollama",
    "lm_studio": "LM Studio",
    "llamafile": "llama.cpp",
    "hosted_vllm": "vLLM",
    "openai": "OpenAI-compatible server",
}
ANSWER_SECONDS = 3.0
_MOST_BYTES = 8 << 20


@dataclass(frozen=True)
class ServedModel:
    name: str
    context_window: int | None = None
    calls_tools: bool | None = None


@dataclass
class Server:
    provider: str
    title: str
    # Without any password that it holds.
    address: str
    # The variable that gives the address, or that could.
    variable: str
    answers: bool = False
    # Why it lists no models.
    problem: str = ""
    models: list[ServedModel] = field(default_factory=list)


class _Listed(msgspec.Struct):
    id: str
    # vLLM, gateways and llama.cpp each have their own word for the window.
    max_model_len: int | None = None
    context_length: int | None = None
    meta: dict[str, Data] | None = None


class _Listing(msgspec.Struct):
    data: list[_Listed] | None


class _Tag(msgspec.Struct):
    name: str


class _Tags(msgspec.Struct):
    models: list[_Tag] | None


class _Shown(msgspec.Struct):
    capabilities: list[str] | None = None
    model_info: dict[str, Data] | None = None


class _NoListError(Exception):
    """The server gave no list of models, for the reason in the message."""

    def __init__(self, reason: str, *, answers: bool) -> None:
        super().__init__(reason)
        self.answers = answers


async def find_servers(environment: Mapping[str, str]) -> list[Server]:
    """Asks all of them at once. A server that is absent, slow or odd is listed with its problem."""
    direct = Direct(environment)
    endpoints = {provider: locate(_any_model(provider), environment) for provider in SERVERS}
    visits = [_Visit(name, endpoint, environment, direct) for name, endpoint in endpoints.items() if endpoint.base_url]
    try:
        return list(await asyncio.gather(*(visit.look() for visit in visits)))
    finally:
        await direct.aclose()


@dataclass
class _Visit:
    provider: str
    endpoint: Endpoint
    environment: Mapping[str, str]
    direct: Direct

    async def look(self) -> Server:
        names = self.endpoint.about.urls
        server = Server(self.provider, SERVERS[self.provider], "", first_set(names, self.environment) or names[0])
        server.problem = problem_with(_any_model(self.provider), self.endpoint, self.environment) or ""
        if server.problem:
            return server
        server.address = self.endpoint.place
        try:
            server.models = await (self._ollamas_models() if self.provider == "ollama" else self._models())
        except _NoListError as error:
            server.answers, server.problem = error.answers, str(error)
        else:
            server.answers, server.problem = True, "" if server.models else "it has no model yet"
        return server

    async def _models(self) -> list[ServedModel]:
        listing = await self._fetch(*openai_address(self.endpoint, "/models", self.environment), _Listing)
        chatting = (listed for listed in listing.data or () if "embed" not in listed.id.lower())
        return [ServedModel(listed.id, _window_of(listed)) for listed in chatting]

    async def _ollamas_models(self) -> list[ServedModel]:
        chat_url, headers = ollama.address(self.endpoint, self.environment)

        async def describe(tag: _Tag) -> ServedModel | None:
            shown = _Shown()
            with suppress(_NoListError):
                url = chat_url.replace("/api/chat", "/api/show")
                shown = await self._fetch(url, headers, _Shown, {"model": tag.name})
            abilities = shown.capabilities
            if abilities and "completion" not in abilities:
                return None
            facts = shown.model_info or {}
            window = _number(facts.get(f"{facts.get('general.architecture')}.context_length"))
            calls_tools = "tools" in abilities if abilities else None
            return ServedModel(tag.name.removesuffix(":latest"), window, calls_tools)

        tags = await self._fetch(chat_url.replace("/api/chat", "/api/tags"), headers, _Tags)
        return [model for model in await asyncio.gather(*map(describe, tags.models or ())) if model]

    async def _fetch(self, url: str, headers: dict[str, str], shape: type[T], body: Data = None) -> T:
        import aiohttp

        method, received = "POST" if body else "GET", bytearray()
        try:
            session = self.direct.open(self.endpoint)
            tls = trusted(self.environment.get("SSL_CERT_FILE") or None) if url.startswith("https") else True
            async with (
                asyncio.timeout(ANSWER_SECONDS),
                session.request(method, url, headers=headers, json=body, ssl=tls, allow_redirects=False) as response,
            ):
                if response.status in (401, 403):
                    raise _NoListError(f"it wants a valid key in {self.endpoint.key_name}", answers=True)
                if response.status != 200:
                    raise _NoListError(f"it answers HTTP {response.status} when asked for its models", answers=True)
                while len(received) < _MOST_BYTES and (piece := await response.content.readany()):
                    received += piece
            return msgspec.json.decode(received, type=shape)
        except (msgspec.DecodeError, UnicodeError):
            raise _NoListError("what answers there is no model server", answers=True) from None
        except TimeoutError:
            raise _NoListError(f"it did not answer within {ANSWER_SECONDS:g} seconds", answers=False) from None
        except (aiohttp.ClientError, OSError, ValueError, ModelError):
            raise _NoListError("nothing answers", answers=False) from None


def _any_model(provider: str) -> LLM:
    return LLM(model=f"{provider}/any")


def _window_of(listed: _Listed) -> int | None:
    return listed.max_model_len or listed.context_length or _number((listed.meta or {}).get("n_ctx"))


def _number(value: Data) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
