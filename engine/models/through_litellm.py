"""The way to every provider. LiteLLM takes seconds to import, so that waits until a call needs it."""

import asyncio
import importlib
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, ClassVar

import msgspec

from flowdeck.engine.base.data import Data
from flowdeck.engine.models.assembler import Chunk
from flowdeck.engine.models.base import ModelError
from flowdeck.engine.models.endpoints import Endpoint
from flowdeck.engine.models.faults import TransportError

# No fetching of prices or tokenizers, and no search for a `.env` above the installed package.
_SWITCHES = {"LITELLM_OFFLINE_MODE": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION"}
_LOGGERS = ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy")
_WRAPPING = re.compile(r"^(?:(?:litellm\.)?\w+(?:Error|Exception)(?:: | - )\s*)+")
# The gateway limits silence; this only keeps LiteLLM's own limit out of its way.
_NO_TIMEOUT = 86_400


@cache
def load_litellm() -> Any:
    os.environ.update(_SWITCHES)
    litellm: Any = importlib.import_module("litellm")
    litellm.suppress_debug_info = True
    # Lets it fit a conversation to a provider's rules on the order of messages.
    litellm.modify_params = True
    # A reply may repeat itself with good reason, as a table of zeros does.
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize
    for name in _LOGGERS:
        logger = logging.getLogger(name)
        logger.handlers[:], logger.propagate = [logging.NullHandler()], False
    warnings.filterwarnings("ignore", module="litellm")
    return litellm


class ThroughLiteLLM:
    # LiteLLM's connections belong to the process, so the last run to end closes them, and a new one waits for that.
    _users: ClassVar[set["ThroughLiteLLM"]] = set()
    _closing: ClassVar[bool] = False

    async def open(self) -> None:
        if self not in self._users:
            await asyncio.to_thread(load_litellm)
            while ThroughLiteLLM._closing:
                await asyncio.sleep(0.01)
            self._users.add(self)

    async def send(self, endpoint: Endpoint, body: dict[str, Data], on_chunk: Callable[[Chunk], None]) -> None:
        stream = None
        try:
            stream = await load_litellm().acompletion(**body | _addressed(endpoint))
            async for chunk in stream:
                on_chunk(_as_sent(chunk, stream))
        except ModelError:
            raise
        except Exception as error:
            raise _as_seen(error) from None
        finally:
            if stream is not None:
                await stream.aclose()

    async def aclose(self) -> None:
        was_last = self._users == {self}
        self._users.discard(self)
        if not was_last:
            return
        from litellm.litellm_core_utils.logging_worker import GLOBAL_LOGGING_WORKER

        litellm, ThroughLiteLLM._closing = load_litellm(), True
        try:
            await GLOBAL_LOGGING_WORKER.flush()
            await GLOBAL_LOGGING_WORKER.stop()
            await litellm.close_litellm_async_clients()
        finally:
            # It would hand the closed clients to the next run.
            litellm.in_memory_llm_clients_cache.flush_cache()
            ThroughLiteLLM._closing = False


def _addressed(endpoint: Endpoint) -> dict[str, Data]:
    base_url = endpoint.base_url.removesuffix("/chat/completions")
    return {
        "model": f"{endpoint.provider}/{endpoint.name}",
        "api_base": (base_url.removesuffix("/v1") if endpoint.provider == "ollama_chat" else base_url) or None,
        # OpenAI's client will not start without one.
        "api_key": endpoint.key or ("none" if endpoint.provider == "openai" else None),
        "timeout": _NO_TIMEOUT,
        "max_retries": 0,
        "num_retries": 0,
    }


def _as_sent(given: Any, stream: Any) -> Chunk:
    """Without the finish reason and the usage that LiteLLM makes up where the provider sent none."""
    chunk = msgspec.convert(given, Chunk, from_attributes=True)
    for choice in chunk.choices or ():
        if choice.finish_reason and not _provider_finished(stream):
            choice.finish_reason = None
    if chunk.usage and not any(getattr(each, "usage", None) for each in getattr(stream, "chunks", [given])):
        chunk.usage = None
    return chunk


def _provider_finished(stream: Any) -> bool:
    """From attributes that LiteLLM does not document. If they go, its word is taken and the tests say so."""
    if getattr(stream, "uses_openai_chat_stream", False):
        return bool(getattr(stream, "received_any_finish_reason", True))
    return bool(getattr(stream, "received_finish_reason", True) or getattr(stream, "intermittent_finish_reason", True))


def _as_seen(error: BaseException) -> TransportError:
    """LiteLLM wraps each fault in several of its own, and gives a status even to a refused connection."""
    import httpx
    import openai

    causes = list(_causes(error))
    broken = (OSError, httpx.TransportError, openai.APIConnectionError)
    if line := [each for each in causes if isinstance(each, broken) and type(each).__module__ != "litellm.exceptions"]:
        return TransportError(next(filter(None, map(str, reversed(line))), type(line[-1]).__name__))
    error = getattr(error, "original_exception", None) or error
    status = getattr(error, "status_code", None)
    headers = _first(causes, "litellm_response_headers") or _first(_all(causes, "response"), "headers")
    body = _first(reversed(causes), "body")
    return TransportError(body or _WRAPPING.sub("", str(error)), status if isinstance(status, int) else 400, headers)


def _all(things: Iterable[object], attribute: str) -> Iterator[Any]:
    return (found for thing in things if (found := getattr(thing, attribute, None)) is not None)


def _first(things: Iterable[object], attribute: str) -> Any:
    return next(filter(None, _all(things, attribute)), None)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = getattr(error, "original_exception", None) or error.__cause__ or error.__context__
