"""How many tokens a model can be sent: as the flow says, else as its own server says, else as the catalog does."""

import asyncio
from collections.abc import Mapping

from flowdeck.engine.base.data import Data
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.models.endpoints import Endpoint, locate
from flowdeck.engine.models.network import proxy_for

_ASKING_SECONDS = 3
# In a list of models: vLLM's and SGLang's name for it, then those of other servers.
_LISTED_AS = ("max_model_len", "context_length", "context_window", "max_context_length")


class Windows:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._answers: dict[Endpoint, int | None] = {}
        self._asking = asyncio.Lock()

    async def size_for(self, llm: LLM, *, ask_server: bool) -> int | None:
        """Gives None if nobody says. A server is asked once at most, and only one that runs its own model."""
        if written := llm.context_window or _count(llm.options.get("num_ctx")):
            return written
        endpoint = locate(llm, self._environment)
        if ask_server and endpoint.is_own_server and endpoint not in self._answers:
            async with self._asking:
                if endpoint not in self._answers:
                    self._answers[endpoint] = await self._ask(endpoint)
        return self._answers.get(endpoint) or _count(endpoint.entry.get("max_input_tokens"))

    async def _ask(self, endpoint: Endpoint) -> int | None:
        base = endpoint.url.rstrip("/")
        root = base.removesuffix("/v1")
        if endpoint.provider.startswith("ollama"):
            match await self._fetch(endpoint, f"{root}/api/show", {"model": endpoint.name}):
                case {"model_info": dict(facts)}:
                    return next(
                        (_count(size) for name, size in facts.items() if name.endswith(".context_length")), None
                    )
            return None
        match await self._fetch(endpoint, f"{base}/models"):
            case {"data": list(models)}:
                listed = [model for model in models if isinstance(model, dict) and model.get("id") == endpoint.name]
                if size := next(filter(None, (_count(each.get(name)) for each in listed for name in _LISTED_AS)), None):
                    return size
        match await self._fetch(endpoint, f"{root}/props"):
            # llama.cpp gives the size of one slot, which is what one request gets.
            case {"default_generation_settings": {"n_ctx": size}}:
                return _count(size)
        return None

    async def _fetch(self, endpoint: Endpoint, url: str, body: Data = None) -> Data:
        """Gives None for any failure, as many servers have no such route."""
        import aiohttp

        headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        timeout, proxy = aiohttp.ClientTimeout(total=_ASKING_SECONDS), proxy_for(endpoint, self._environment)
        try:
            async with (
                aiohttp.ClientSession(timeout=timeout, proxy=proxy, headers=headers, raise_for_status=True) as session,
                session.request("POST" if body else "GET", url, json=body, allow_redirects=False) as response,
            ):
                return await response.json(content_type=None)
        except (aiohttp.ClientError, OSError, ValueError):
            return None


def _count(value: Data) -> int | None:
    return value if type(value) is int and value > 0 else None
