"""Checks a request against the types of OpenAI's and Anthropic's own SDKs. An unknown key is a fault too."""

import types
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

# What other providers add to Chat Completions, each sent only to the one that takes it.
_CHAT_ADDITIONS = {"reasoning_content", "reasoning", "reasoning_details", "extra_content", "cache_control"}
# Claude's older models take these, and the SDK has let them go.
_OLDER_CLAUDE = {"temperature", "top_p", "top_k"}


def problems_with(request):
    path = request.path.partition("?")[0]
    if path.endswith("/chat/completions"):
        from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming as Params

        allowed = set() if request.body["model"].startswith("gpt-") else _CHAT_ADDITIONS
    elif path.endswith("/responses"):
        from openai.types.responses.response_create_params import ResponseCreateParamsStreaming as Params

        allowed = set()
    elif path.endswith("/v1/messages"):
        from anthropic.types.message_create_params import MessageCreateParamsStreaming as Params

        allowed = _OLDER_CLAUDE if "-4-" in request.body["model"] else set()
    else:
        return []
    return _problems(request.body, Params, "body", allowed)


@cache
def _fields(kind):
    return get_type_hints(kind, include_extras=True)


def _problems(value, kind, path, allowed):
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in (Any, object):
        return []
    if origin in (Required, NotRequired, Annotated):
        return _problems(value, arguments[0], path, allowed)
    if origin in (Union, types.UnionType):
        return min((_problems(value, each, path, allowed) for each in arguments), key=len)
    if origin is Literal:
        return [] if value in arguments else [f"{path} is {value!r}"]
    if is_typeddict(kind) and isinstance(value, dict):
        fields = _fields(kind)
        found = [f"{path} has {name}" for name in value.keys() - fields.keys() - allowed]
        found += [
            f"{path} lacks {name}" for name in fields if get_origin(fields[name]) is Required and name not in value
        ]
        for name in value.keys() & fields.keys():
            found += _problems(value[name], fields[name], f"{path}.{name}", allowed)
        return found
    if origin and issubclass(origin, Mapping) and isinstance(value, dict):
        return [each for name in value for each in _problems(value[name], arguments[1], f"{path}.{name}", allowed)]
    is_list = origin and (origin.__name__ == "SequenceNotStr" or issubclass(origin, Iterable))
    if is_list and not issubclass(origin, Mapping) and isinstance(value, list):
        return [each for item in value for each in _problems(item, arguments[0], f"{path}[]", allowed)]
    fits = type(value) is kind or (kind is float and type(value) is int)
    return [] if fits else [f"{path} is {value!r}"]
