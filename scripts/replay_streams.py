"""Replays a folder of recorded replies through the gateway: `python -m scripts.replay_streams FOLDER`.

The folder has a NAME.sse for each reply, and `expected.json`, which gives for each NAME its `provider`, `protocol` and
`model`, and the `text`, the names of the `calls`, the `opaque` values that must go back on the next turn, the input and
output `tokens` (or null), and whether it ends in an `error`.
"""

import asyncio
import json
import sys
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any

from flowdeck.engine import LLM
from flowdeck.engine.journal.messages import Message, Reasoning, Text, ToolResult
from flowdeck.engine.models.base import ModelError, ModelRequest, Reply
from flowdeck.engine.models.gateway import Gateway
from tests.support.model_server import ModelServer, Refusal
from tests.support.sdk_types import problems_with


async def replay(stream: str, expected: dict[str, Any]) -> list[str]:
    """Lists what came out wrong."""
    protocol = "responses/" if expected["protocol"] == "responses" else ""
    with ModelServer() as server:
        server.script(Refusal(200, body=stream, headers={"Content-Type": "text/event-stream"}))
        model = f"{expected['provider']}/{protocol}{expected['model']}"
        llm = LLM(model=model, base_url=server.url, api_key_env="KEY")
        tools = [{"type": "function", "function": {"name": name}} for name in dict.fromkeys(expected["calls"])]
        request = ModelRequest(llm, [Message.of("user", "Go on.")], tools)
        streamed: list[str] = []
        async with aclosing(Gateway({"KEY": "replayed"})) as gateway:
            try:
                reply = await gateway.complete(request, lambda text, _: streamed.append(text))
            except ModelError as error:
                if not expected["error"]:
                    return [str(error)]
                usage = error.usage
                tokens = [usage.input_tokens, usage.output_tokens] if usage else []
                return _differences(expected, text="".join(streamed), tokens=tokens)
            await gateway.complete(_next_turn(request, reply), lambda *_: None)
    sent_back = json.dumps(server.requests[-1].body)
    # Mistral's thinking goes back in a form that OpenAI's types do not have.
    checked = server.requests[:1] if expected["provider"] == "mistral" else server.requests
    return [problem for sent in checked for problem in problems_with(sent)] + _differences(
        expected,
        error=False,
        text=reply.text,
        calls=[call.name for call in reply.tool_calls],
        tokens=[reply.usage.input_tokens, reply.usage.output_tokens],
        opaque=[value for value in expected["opaque"] if value in sent_back],
    )


def _next_turn(request: ModelRequest, reply: Reply) -> ModelRequest:
    # Through JSON, as the journal keeps it.
    reasoning = Reasoning(reply.reasoning, str(request.llm.model), json.loads(json.dumps(reply.state)))
    said = Message("assistant", (reasoning, Text(reply.text), *reply.tool_calls))
    results = [Message("tool", (ToolResult(call.id, "done"),)) for call in reply.tool_calls]
    return replace(request, messages=[*request.messages, said, *(results or [Message.of("user", "And then?")])])


def _differences(expected: dict[str, Any], **found: object) -> list[str]:
    wrong = (name for name, value in found.items() if expected[name] not in (None, value))
    return [f"{name}: {found[name]!r:.200}, and not {expected[name]!r:.200}" for name in wrong]


async def main(folder: Path) -> int:
    cases = json.loads((folder / "expected.json").read_text("utf-8"))
    right = 0
    for name, expected in sorted(cases.items()):
        problems = await replay((folder / f"{name}.sse").read_bytes().decode(), expected)
        print(f"{'wrong' if problems else 'right'}  {name}", *problems, sep="\n       ")
        right += not problems
    print(f"{right} of {len(cases)} are right.")
    return int(right < len(cases))


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1], "expected.json").is_file():
        sys.exit(__doc__)
    sys.exit(asyncio.run(main(Path(sys.argv[1]))))
