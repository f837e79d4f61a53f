"""An `Answer` in each protocol besides Chat Completions, and their requests read back as chat messages."""

import json
import re

# Each protocol's words for the reasons of Chat Completions.
_STOP_REASONS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens"}
_INCOMPLETE = {"length": "max_output_tokens"}


def words(text):
    return re.findall(r"\s*\S+|\s+", text) if isinstance(text, str) else text


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _counts(answer):
    """Tokens in, out and read from the cache."""
    return (*answer.usage, 0)[:3]


class Messages:
    error = {"type": "error", "error": {"type": "api_error", "message": "the engine died"}}

    def opening(self, answer):
        usage = {}
        if answer.usage:
            tokens_in, _, cached = _counts(answer)
            usage = {"input_tokens": tokens_in - cached, "cache_read_input_tokens": cached, "output_tokens": 1}
        return {"type": "message_start", "message": {"id": "msg_1", "role": "assistant", "content": [], "usage": usage}}

    def pieces(self, answer, calls):
        blocks = []
        if answer.reasoning or answer.signature:
            deltas = [{"type": "thinking_delta", "thinking": word} for word in words(answer.reasoning)]
            deltas.append({"type": "signature_delta", "signature": answer.signature})
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        if answer.text:
            deltas = ({"type": "text_delta", "text": word} for word in words(answer.text))
            blocks.append(({"type": "text", "text": ""}, deltas))
        for call in calls:
            halves = _halves(call["function"]["arguments"])
            start = {"type": "tool_use", "id": call["id"], "name": call["function"]["name"], "input": {}}
            blocks.append((start, [{"type": "input_json_delta", "partial_json": half} for half in halves]))
        for index, (start, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}

    def ending(self, answer, finish):
        usage = {"output_tokens": _counts(answer)[1]} if answer.usage else {}
        yield {"type": "message_delta", "delta": {"stop_reason": _STOP_REASONS.get(finish, finish)}, "usage": usage}
        yield {"type": "message_stop"}

    def as_chat(self, body):
        if "system" in body:
            yield {"role": "system", "content": _blocks(body["system"])[0]["text"]}
        for message in body["messages"]:
            for block in _blocks(message["content"]):
                if block["type"] == "tool_result":
                    yield {"role": "tool", "content": block.get("content", "")}
                elif block["type"] == "text":
                    yield {"role": message["role"], "content": block["text"]}


class Responses:
    error = {"type": "error", "code": "server_error", "message": "the engine died"}

    def opening(self, answer):
        return {"type": "response.created", "response": {"id": "resp_1", "status": "in_progress", "output": []}}

    def pieces(self, answer, calls):
        items = []
        if answer.reasoning or answer.signature:
            item = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": answer.signature}
            items.append((item, "reasoning_summary_text", words(answer.reasoning)))
        if answer.text:
            content = [{"type": "output_text", "text": answer.text}] if isinstance(answer.text, str) else []
            item = {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
            items.append((item, "output_text", words(answer.text)))
        for call in calls:
            item = {"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"], **call["function"]}
            items.append((item, "function_call_arguments", _halves(item["arguments"])))
        for item, kind, deltas in items:
            empty = {"arguments": "", "encrypted_content": None, "content": []}
            yield {"type": "response.output_item.added", "item": item | empty}
            yield from ({"type": f"response.{kind}.delta", "item_id": item["id"], "delta": each} for each in deltas)
            yield {"type": "response.output_item.done", "item": item}

    def ending(self, answer, finish):
        response = {"id": "resp_1", "status": "completed", "output": []}
        if finish not in ("stop", "tool_calls"):
            response |= {"status": "incomplete", "incomplete_details": {"reason": _INCOMPLETE.get(finish, finish)}}
        if answer.usage:
            tokens_in, tokens_out, cached = _counts(answer)
            details = {"input_tokens_details": {"cached_tokens": cached}, "total_tokens": tokens_in + tokens_out}
            response["usage"] = {"input_tokens": tokens_in, "output_tokens": tokens_out, **details}
        yield {"type": f"response.{response['status']}", "response": response}

    def as_chat(self, body):
        for item in body["input"]:
            if item["type"] == "function_call_output":
                yield {"role": "tool", "content": item["output"]}
            elif item["type"] == "message":
                yield item


class Ollama:
    error = {"error": "the engine died"}

    def opening(self, answer):
        return {"message": {"role": "assistant", "content": ""}, "done": False}

    def pieces(self, answer, calls):
        yield from ({"message": {"thinking": word}} for word in words(answer.reasoning))
        yield from ({"message": {"content": word}} for word in words(answer.text))
        for call in calls:
            function = call["function"] | {"arguments": json.loads(call["function"]["arguments"])}
            yield {"message": {"tool_calls": [{"id": call["id"], "function": function}]}}

    def ending(self, answer, finish):
        counts = dict(zip(("prompt_eval_count", "eval_count"), answer.usage or (), strict=False))
        yield {"done": True, "done_reason": "stop" if finish == "tool_calls" else finish, **counts}

    def as_chat(self, body):
        return body["messages"]


def protocol_at(path):
    """None for Chat Completions."""
    path = path.partition("?")[0]
    endings = {"/messages": Messages, "/responses": Responses, "/api/chat": Ollama}
    return next((protocol() for ending, protocol in endings.items() if path.endswith(ending)), None)
