"""One call of the gateway, as the agent loop makes it."""

import os
from contextlib import aclosing

import pytest

from flowdeck.engine import LLM
from flowdeck.engine.journal.messages import Message
from flowdeck.engine.models.base import ModelError, ModelRequest
from flowdeck.engine.models.gateway import Gateway

READ = {
    "type": "function",
    "function": {"name": "read", "parameters": {"type": "object", "properties": {"path": {"type": "string"}}}},
}
SCORE = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}


def request_for(prompt="hello", *, tools=(), schema=None, model="openai/gpt-4o-mini", **settings):
    return ModelRequest(LLM(model=model, **settings), [Message.of("user", prompt)], list(tools), schema)


async def complete(prompt="hello", *, on_text=lambda text, reasoning: None, **rest):
    async with aclosing(Gateway(os.environ)) as gateway:
        return await gateway.complete(request_for(prompt, **rest), on_text)


async def failure(prompt="hello", **rest):
    with pytest.raises(ModelError) as raised:
        await complete(prompt, **rest)
    return raised.value
