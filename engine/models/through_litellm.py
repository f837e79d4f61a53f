"""The way to every other provider. LiteLLM takes seconds to import, so that waits until a call needs it."""

import asyncio
import copy
import importlib
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, ClassVar

from flowdeck.engine.base.ambient import applied
from flowdeck.engine.base.data import Data
from flowdeck.engine.models.base import ModelError
from flowdeck.engine.models.endpoints import Endpoint
from flowdeck.engine.models.faults import TransportError
from flowdeck.engine.models.network import is_on_this_machine, proxy_for
from flowdeck.engine.models.protocols import chat
from flowdeck.engine.models.protocols.base import Call, Reader
from flowdeck.engine.models.protocols.litellm_stream import LiteLLMReader
from flowdeck.engine.models.silence import Watch

# No fetching of prices or tokenizers, and no search for a `.env` above the installed package.
_SWITCHES = {"LITELLM_OFFLINE_MODE": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION"}
_LOGGERS = ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy")
_WRAPPING = re.compile(r"^(?:(?:litellm\.)?\w+(?:Error|Exception)(?:: | - )\s*)+")
# The gateway limits silence; this only keeps LiteLLM's own limit out of its way.
_NO_TIMEOUT = 86_400


def litellms_variables(environment: Mapping[str, str]) -> AbstractContextManager[None]:
    """Shows LiteLLM, and the clouds' libraries under it, these variables in place of the process's."""
    return applied({**environment, **_SWITCHES})


@cache
def load_litellm() -> Any:
    with litellms_variables(os.environ):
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

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment

    async def open(self) -> None:
        if self not in self._users:
            await asyncio.to_thread(load_litellm)
            while ThroughLiteLLM._closing:
                await asyncio.sleep(0.01)
            self._users.add(self)

    async def send(self, call: Call, options: dict[str, Data], reader: Reader, watch: Watch) -> None:
        """Sends one request, with no retry. Raises TransportError, and lets through what the reader raises."""
        assert isinstance(reader, LiteLLMReader)
        if (proxy_for(call.endpoint, self._environment) or "").startswith("socks"):
            remedy = "Set HTTPS_PROXY to an http:// proxy, or name the provider's host in NO_PROXY"
            raise ModelError("request", f"this model goes through LiteLLM, which cannot use a SOCKS proxy. {remedy}")
        extras = {name: options[name] for name in ("extra_body", "extra_headers") if name in options}
        # LiteLLM changes what it is given.
        arguments = copy.deepcopy(chat.common_body(call) | extras) | _addressed(call.endpoint)
        stream = None
        no_proxy = {"no_proxy": "*"} if is_on_this_machine(call.endpoint) else {}
        with litellms_variables({**self._environment, **no_proxy}):
            try:
                watch.is_taken = True
                stream = await load_litellm().acompletion(**arguments)
                if call.endpoint.reasons:
                    watch.assume_alive()
                async for chunk in stream:
                    reader.take(chunk, stream)
                    watch.heard()
            except ModelError:
                raise
            except Exception as error:
                seen = _as_seen(error)
                # For some providers it sends the request only once the stream is read, so only a reply is proof.
                watch.is_taken = bool(reader.reply.size) or (stream is not None and seen.status is None)
                raise seen from None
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
    protocol = "responses/" if endpoint.asks_for_responses else ""
    return {
        "model": f"{endpoint.provider}/{protocol}{endpoint.name}",
        "api_base": (base_url.removesuffix("/v1") if endpoint.provider in ("ollama_chat", "anthropic") else base_url)
        or None,
        # OpenAI's client will not start without one.
        "api_key": endpoint.key or ("none" if endpoint.provider == "openai" else None),
        "timeout": _NO_TIMEOUT,
        "max_retries": 0,
        "num_retries": 0,
    }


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
