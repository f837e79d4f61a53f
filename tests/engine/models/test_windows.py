import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from flowdeck.engine import LLM
from flowdeck.engine.models.windows import Windows

SERVERS = {
    "vllm": (
        "hosted_vllm/small",
        "/v1/models",
        {"data": [{"id": "big", "max_model_len": 9}, {"id": "small", "max_model_len": 4096}]},
        4096,
    ),
    "llama.cpp": ("openai/small", "/props", {"default_generation_settings": {"n_ctx": 2048}}, 2048),
    "ollama": ("ollama/small", "/api/show", {"model_info": {"qwen3.context_length": 40960}}, 40960),
    "nonsense": ("openai/small", "/v1/models", {"data": [None, {"id": "small", "max_model_len": "big"}]}, None),
    "a gateway to a listed model": (
        "openai/gpt-4o-mini",
        "/props",
        {"default_generation_settings": {"n_ctx": 1}},
        128_000,
    ),
}


@pytest.mark.parametrize(("model", "route", "said", "size"), SERVERS.values(), ids=SERVERS)
def test_the_window_is_the_flows_or_the_servers_or_the_catalogs(model, route, said, size):
    async def tell(_):
        return web.json_response(said)

    async def ask():
        app = web.Application()
        app.router.add_route("*", route, tell)
        async with TestServer(app) as server:
            llm, windows = LLM(model=model, base_url=str(server.make_url("/v1"))), Windows({})
            assert await windows.size_for(llm.model_copy(update={"context_window": 7}), ask_server=True) == 7
            return await windows.size_for(llm, ask_server=True)

    assert asyncio.run(ask()) == size
