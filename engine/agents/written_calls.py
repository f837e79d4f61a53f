"""Recognises a tool call that a model wrote as text, as happens when its server does not parse calls.

Such a call is never run, since text that the model only quotes could pass for one.
"""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from flowdeck.engine.base.data import Data

_NAME = r"(?P<name>[\w.-]{1,128})"
_JSON_NAME = rf"""\s*+(?:```\w*\s*)?\[?\s*+\{{(?s:.{{0,2000}}?)["'](?:tool_)?name["']\s*:\s*["']{_NAME}"""
_BAR = "\uff5c"
# How each family of models starts a call, by the name of vLLM's parser for it where there is one.
_MARKED = [
    (parser, re.compile(form))
    for parser, form in (
        ("qwen3_coder", rf"<function={_NAME}>\s*(?:<parameter=|</function>)"),
        ("hermes", rf"<(?:tool_call|tools)>{_JSON_NAME}"),
        ("glm45", rf"<tool_call>\s*{_NAME}\s*(?:<arg_key>|</tool_call>|[{{(])"),
        ("llama3_json", rf"<\|python_tag\|>{_JSON_NAME}"),
        ("llama3_json", rf"<function={_NAME}>?\s*\{{"),
        ("pythonic", rf"<\|(?:python_tag|python_start|tool_call_start)\|>\s*\[?{_NAME}\("),
        ("mistral", rf"\[TOOL_CALLS\]{_JSON_NAME}"),
        ("mistral", rf"\[TOOL_CALLS\]\s*{_NAME}\s*(?:\[ARGS\]|\[CALL_ID\]|\{{)"),
        ("deepseek_v3", rf"function\s*<{_BAR}tool▁sep{_BAR}>{_NAME}"),
        ("deepseek_v31", rf"<{_BAR}tool▁call▁begin{_BAR}>{_NAME}<{_BAR}tool▁sep{_BAR}>"),
        ("deepseek_v32", rf'<{_BAR}DSML{_BAR}invoke name="{_NAME}'),
        ("kimi_k2", rf"<\|tool_call_begin\|>\s*(?:functions\.)?{_NAME}"),
        ("openai", rf"(?:<\|channel\|>\w+|commentary|assistant|analysis) ?to=functions\.{_NAME}"),
        ("functiongemma", rf"<start_function_call>\s*call:{_NAME}"),
        ("gemma4", rf"<\|tool_call>\s*call:{_NAME}"),
        ("granite", rf"<\|tool_call\|>{_JSON_NAME}"),
        ("", rf"(?:<(?:function_calls?|tool_calls|tool_use|TOOLCALL)>|functools|\[TOOL_REQUEST\]){_JSON_NAME}"),
        ("", rf"""<(?:\w+:)?invoke name=["']{_NAME}"""),
        ("", rf"<invoke>\s*<tool_name>{_NAME}"),
        ("", rf"```tool_(?:code|call)\s+(?:print\()?\[?(?:default_api\.)?{_NAME}\("),
    )
]
# Forms with no mark of their own. They count only for a tool that was offered.
_UNMARKED = [
    (parser, re.compile(form, re.MULTILINE))
    for parser, form in (
        ("pythonic", rf"^\[{_NAME}\(.*\)\]$"),
        ("pythonic", rf"\A\[?(?:functions\.)?{_NAME}\((?:\s*(?:\w+ ?=|[\"'{{])(?s:.*))?\)\]?\Z"),
        ("mistral", rf"\A{_NAME}(?:\[ARGS\])?\s*\{{(?s:.*)\}}\Z"),
        ("", rf"^Action: *{_NAME}\s+Action Input:(?s:.*)"),
        ("", rf"^<{_NAME}>\s*<\w+>(?s:.*)"),
    )
]
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action", "recipient_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "tool_input", "action_input", "params")
_JSON_START = re.compile(r'(?:\[\s*)?\{\s*"')
_MOST_STARTS = 200
_QUOTES = re.compile(
    r"\b(?:examples?|e\.g|for instance|would|such as|like|format|syntax|sample|called|sent|was|were|contains?|"
    r"holds|says|shows?|reads|you (?:can|could|send|write))\b",
    re.IGNORECASE,
)
_INTENDS = re.compile(r"\b(?:I['\u2019]ll|I will|I need to|I['\u2019]m going to|let me|let['\u2019]s)\b", re.IGNORECASE)


@dataclass(frozen=True)
class WrittenCall:
    name: str
    parser: str = ""

    @property
    def complaint(self) -> str:
        return (
            f"it wrote a call of {self.name} as text, so its server is probably not parsing tool calls. Start vLLM "
            f"with `--enable-auto-tool-choice --tool-call-parser {self.parser or 'NAME'}` or llama.cpp with `--jinja`, "
            "or use a model whose chat template has tools"
        )


class _Found(NamedTuple):
    call: WrittenCall
    start: int
    end: int


def written_call(text: str, tools: Collection[str], schema: dict[str, Data] | None = None) -> WrittenCall | None:
    """Finds the call that a reply stands for. None if it is an answer, also one that quotes a call."""
    if not tools:
        return None
    text = text.strip()
    # An answer that is asked to have such a field may well describe a call.
    asks_for_call = schema is not None and any(f'"{key}":' in json.dumps(schema) for key in _ARGUMENT_KEYS)
    with suppress(ValueError, RecursionError):
        name = _name_in(json.loads(text), tools)
        return WrittenCall(name) if name and not asks_for_call else None
    for parser, form in _MARKED:
        for match in islice(form.finditer(text), _MOST_STARTS):
            if not _is_quoted_mark(text, match, tools):
                return WrittenCall(match["name"], parser)
    if not (found := sorted(_unmarked(text, tools, with_json=not asks_for_call), key=lambda each: each.start)):
        return None
    return found[0].call if _is_meant(text[: found[0].start], text[found[-1].end :]) else None


def _is_quoted_mark(text: str, match: re.Match[str], tools: Collection[str]) -> bool:
    before = text[: match.start()]
    if before.count("```") % 2:
        after = text[match.end() :].partition("```")[2]
        return match["name"] not in tools or not _is_meant(before.rpartition("```")[0], after)
    line = before.rpartition("\n")[2].replace("```", "")
    return line.count("`") % 2 == 1 or (match["name"] not in tools and bool(_QUOTES.search(line)))


def _is_meant(before: str, after: str) -> bool:
    """Says whether a call among prose is made, not shown: it ends the reply, or the model says that it will act."""
    lead_in = re.sub(r"```\w*\s*\Z", "", before[-400:]).strip()
    last_sentence = re.split(r"(?<=[.!?])\s+|\n", lead_in)[-1]
    if lead_in.endswith("`") or _QUOTES.search(last_sentence.replace("would like", "")):
        return False
    is_last = not re.sub(r"<[/|][^<>]*>|[\s`;,]", "", after)
    return is_last or bool(_INTENDS.search(last_sentence))


def _unmarked(text: str, tools: Collection[str], *, with_json: bool) -> Iterator[_Found]:
    for parser, form in _UNMARKED:
        for match in islice(form.finditer(text), _MOST_STARTS):
            if match["name"] in tools:
                yield _Found(WrittenCall(match["name"], parser), *match.span())
    if not with_json:
        return
    decoder, end = json.JSONDecoder(strict=False), 0
    for start in islice((match.start() for match in _JSON_START.finditer(text) if match.start() >= end), _MOST_STARTS):
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        if name := _name_in(value, tools):
            yield _Found(WrittenCall(name), start, end)


def _name_in(value: Data, tools: Collection[str]) -> str | None:
    """The offered tool that a JSON value calls, in OpenAI's shape or one of the flat ones."""
    if isinstance(value, list):
        return _name_in(value[0], tools) if value else None
    if not isinstance(value, dict):
        return None
    for key in ("tool_calls", "tool_call", "function_call", "functionCall", "function"):
        if name := _name_in(value.get(key), tools):
            return name
    names = [value[key].removeprefix("functions.") for key in _NAME_KEYS if isinstance(value.get(key), str)]
    has_arguments = any(key in value for key in _ARGUMENT_KEYS)
    # A tool's definition has `parameters` too, beside its description.
    if not has_arguments or value.keys() - {*_NAME_KEYS, *_ARGUMENT_KEYS, "type", "id", "index", "thought"}:
        return None
    return next((name for name in names if name in tools), None)
