"""A server that streams every reply at one pace in three protocols, and costs as little as it can."""

import asyncio
import json
import socket
from functools import partial

from aiohttp import web

from benchmarks.harness import CALL_SECONDS, CHUNKS, CLAUDE, MODEL, REPLY

_ABOUT = {"id": "chatcmpl-1", "created": 1, "model": MODEL}
_USAGE = {"prompt_tokens": 10, "completion_tokens": CHUNKS, "total_tokens": CHUNKS + 10}


def _event(**fields: object) -> bytes:
    return f"data: {json.dumps({**_ABOUT, 'object': 'chat.completion.chunk', **fields})}\n\n".encode()


_WORD = _event(choices=[{"index": 0, "delta": {"role": "assistant", "content": "word "}, "finish_reason": None}])
_END = _event(choices=[{"index": 0, "delta": {}, "finish_reason": "stop"}])


def _typed(kind: str, **fields: object) -> bytes:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


_TOKENS = {"input_tokens": 10, "output_tokens": CHUNKS}
_MESSAGE = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
# For each protocol: the opening events, the event for one word, and the closing events.
_MESSAGES = (
    _typed("message_start", message=_MESSAGE | {"model": CLAUDE, "usage": _TOKENS | {"output_tokens": 1}})
    + _typed("content_block_start", index=0, content_block={"type": "text", "text": ""}),
    _typed("content_block_delta", index=0, delta={"type": "text_delta", "text": "word "}),
    _typed("content_block_stop", index=0)
    + _typed("message_delta", delta={"stop_reason": "end_turn", "stop_sequence": None}, usage=_TOKENS)
    + _typed("message_stop"),
)
_RESPONSE = {"id": "resp_1", "object": "response", "created_at": 1, "model": MODEL, "output": []}
_ITEM = _MESSAGE | {"status": "completed", "content": [{"type": "output_text", "text": REPLY, "annotations": []}]}
_DETAILS = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
_WHOLE = {"status": "completed", "output": [_ITEM], "usage": _TOKENS | _DETAILS | {"total_tokens": CHUNKS + 10}}
_RESPONSES = (
    _typed("response.created", response=_RESPONSE | {"status": "in_progress"})
    + _typed("response.output_item.added", output_index=0, item=_MESSAGE | {"status": "in_progress"}),
    _typed("response.output_text.delta", item_id="msg_1", output_index=0, content_index=0, delta="word ", logprobs=[]),
    _typed("response.output_item.done", output_index=0, item=_ITEM)
    + _typed("response.completed", response=_RESPONSE | _WHOLE),
)


async def _complete(request: web.Request) -> web.StreamResponse:
    asked = await request.json()
    if not asked.get("stream"):
        await asyncio.sleep(CALL_SECONDS)
        choice = {"index": 0, "message": {"role": "assistant", "content": REPLY}, "finish_reason": "stop"}
        return web.json_response({**_ABOUT, "object": "chat.completion", "choices": [choice], "usage": _USAGE})
    usage = _event(choices=[], usage=_USAGE) if asked.get("stream_options", {}).get("include_usage") else b""
    return await _stream(b"", _WORD, _END + usage + b"data: [DONE]\n\n", request)


async def _stream(opening: bytes, word: bytes, closing: bytes, request: web.Request) -> web.StreamResponse:
    await request.read()
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    await response.write(opening)
    now = asyncio.get_running_loop().time
    started = now()
    for number in range(1, CHUNKS + 1):
        await asyncio.sleep(started + CALL_SECONDS * number / CHUNKS - now())
        await response.write(word)
    await response.write_eof(closing)
    return response


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/v1/chat/completions", _complete)
    app.router.add_post("/v1/responses", partial(_stream, *_RESPONSES))
    app.router.add_post("/v1/messages", partial(_stream, *_MESSAGES))
    listener = socket.create_server(("127.0.0.1", 0), backlog=256)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None)
