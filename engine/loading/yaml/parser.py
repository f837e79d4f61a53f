"""Turns YAML text into nodes. It follows PyYAML's events, so a limit is met before anything large is built."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import yaml

from flowdeck.engine.base.limits import MAX_YAML_CHARS, MAX_YAML_DEPTH, MAX_YAML_VALUES
from flowdeck.engine.flow.problems import Findings, FlowError, Position, problem_at
from flowdeck.engine.flow.yaml_nodes import YamlNode
from flowdeck.engine.loading.yaml.commas import report_if_a_key, with_text_rejoined

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CORE_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_ODD_INDENT = re.compile(r" *(?:- *)?([^\S ])")
_ODD_SPACE_AFTER_KEY = re.compile(r"[ -]*+[\w-]++:[^\S \t]")
_BARE_PLACEHOLDER = re.compile(r"\{\{[^{}]*\}\}")
_STARTS_WITH_PLACEHOLDER = re.compile(r"""(^\s*-|:)\s+\{\{|[\[{][^"'{]*\{\{""")
_TOO_DEEP = f"YAML can nest {MAX_YAML_DEPTH} levels at most."
_APOSTROPHE = re.compile(r"[:-] +'[^']*\w'\w")
_OPENS_BLOCK = re.compile(r": +[|>][+-]? *$")
_COMMAND_KEY = re.compile(r"[ -]*shell:")
_CUT_BY_COMMENT = re.compile(r" #\w")


def parse_yaml(text: str, file: str, findings: Findings) -> YamlNode:
    """Raises FlowError if the text cannot be read to its end. Lesser faults go to `findings`."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    builder = _Builder(file, text.split("\n"), findings)
    if odd := _UNPRINTABLE.search(text):
        before = text[: odd.start()]
        at = Position(file, before.count("\n") + 1, len(before) - before.rfind("\n"))
        raise _refusal(at, f"The character U+{ord(odd[0]):04X} cannot be in a YAML file. Save it as plain UTF-8 text.")
    try:
        return builder.document(yaml.parse(text, _LOADER))
    except yaml.MarkedYAMLError as error:
        raise builder.explain(error) from None


def _refusal(at: Position, message: str) -> FlowError:
    return FlowError([problem_at(at, message)])


def _indented_with(character: str) -> str:
    name = "a tab" if character == "\t" else f"U+{ord(character):04X}, which only looks like a space"
    return f"The line is indented with {name}. Use plain spaces."


@dataclass
class _Anchor:
    node: YamlNode
    values: int
    chars: int
    height: int


class _Builder:
    def __init__(self, file: str, lines: list[str], findings: Findings) -> None:
        self._file, self._lines, self._findings = file, lines, findings
        self._anchors: dict[str, _Anchor] = {}
        self._values = self._chars = self._deepest = 0

    def document(self, events: Iterator[Any]) -> YamlNode:
        found = None
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(events), events, 0)
                if found and not node.is_null:
                    raise _refusal(self._at(event.start_mark), "A second document starts here. Keep one flow a file.")
                found = found if node.is_null else node
        return found or YamlNode("", Position(self._file, lines=self._lines), plain=True)

    def _at(self, mark: Any) -> Position:
        return Position(self._file, min(mark.line + 1, len(self._lines)), mark.column + 1, self._lines)

    def _node(self, event: Any, events: Iterator[Any], depth: int) -> YamlNode:
        at = self._at(event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            if not (anchor := self._anchors.get(str(event.anchor))):
                raise _refusal(at, f"No anchor &{event.anchor} ends before this. If it is text, put it in quotes.")
            self._count(at, anchor.values, anchor.chars, depth + anchor.height)
            return replace(anchor.node, key="", key_at=None)
        if event.tag and not _CORE_TAG.fullmatch(event.tag):
            self._findings.error(at, f"The tag {event.tag} is not supported. If it is text, put it in quotes.")
        values, chars, deepest = self._values, self._chars, self._deepest
        self._deepest = 0
        self._count(at, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event, at)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = YamlNode(list(self._children(events, depth)), at)
        else:
            node = self._map(events, at, depth, flow_style=event.flow_style)
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(
                node, self._values - values, self._chars - chars, self._deepest - depth
            )
        self._deepest = max(deepest, self._deepest)
        return node

    def _count(self, at: Position, values: int, chars: int, depth: int) -> None:
        self._values += values
        self._chars += chars
        self._deepest = max(self._deepest, depth)
        if depth > MAX_YAML_DEPTH:
            raise _refusal(at, _TOO_DEEP)
        if self._values > MAX_YAML_VALUES or self._chars > MAX_YAML_CHARS:
            most = f"{MAX_YAML_VALUES:,} values and {MAX_YAML_CHARS:,} characters"
            raise _refusal(at, f"The file is too large: with its aliases expanded it can hold {most} at most.")

    def _scalar(self, event: Any, at: Position) -> YamlNode:
        bare = not event.style
        if bare and event.value[:1].isspace() and _ODD_INDENT.match(at.source_line):
            raise _refusal(at, _indented_with(event.value[0]))
        if bare and " " in event.value:
            end = self._at(event.end_mark)
            if _CUT_BY_COMMENT.match(end.source_line, end.column - 1):
                self._findings.warn(end.onto("#"), "From # on this is a comment. To keep it, put the text in quotes.")
            self._look_for_keys(range(at.line + 1, end.line + 1), event.value)
        tag = event.tag or ""
        return YamlNode(
            event.value, at, plain=bare and not tag.endswith((":str", "!")), number=_number(tag, event.value)
        )

    def _look_for_keys(self, numbers: range, text: str) -> None:
        """Unquoted text goes on over the lines that are indented under it, even one that was meant as a key."""
        for number in numbers:
            line = self._lines[number - 1].strip()
            if ":" in line and line in text:
                after_command = bool(_COMMAND_KEY.match(self._lines[numbers.start - 2]))
                at = Position(self._file, number, 1, self._lines).onto(line)
                report_if_a_key(line, at, self._findings, after_command=after_command, in_a_list=False)

    def _children(self, events: Iterator[Any], depth: int) -> Iterator[YamlNode]:
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            yield self._node(event, events, depth + 1)

    def _map(self, events: Iterator[Any], at: Position, depth: int, *, flow_style: bool) -> YamlNode:
        children = list(self._children(events, depth))
        # To YAML an unquoted {{name}} is a map whose key is a map.
        if flow_style and (placeholder := _BARE_PLACEHOLDER.match(at.source_line, at.column - 1)):
            return YamlNode(placeholder[0], at)
        merged: dict[str, YamlNode] = {}
        entries: dict[str, YamlNode] = {}
        pairs = zip(children[::2], children[1::2], strict=True)
        for key, value in with_text_rejoined(pairs, self._findings) if flow_style else pairs:
            if not isinstance(key.value, str):
                self._findings.error(key.at, f"A key is text, not {key.shape}. Put it in quotes.")
            elif key.value == "<<" and key.plain:
                for source in value.items:
                    if not isinstance(source.value, dict):
                        self._findings.error(key.at, f"`<<` merges maps, not {source.shape}.")
                    merged = source.entries | merged
            elif key.value in entries:
                first = entries[key.value].head.line
                self._findings.error(key.at, f"Duplicate key `{key.value}`: it is also on line {first}. Keep one.")
            else:
                value.key, value.key_at = key.value, key.at
                entries[key.value] = value
        return YamlNode(merged | entries, at)

    def _odd_space_before(self, at: Position) -> Position | None:
        for number in range(at.line, max(at.line - 3, 0), -1):
            if odd := _ODD_SPACE_AFTER_KEY.match(self._lines[number - 1]):
                return replace(at, line=number, column=odd.end())
        return None

    def explain(self, error: yaml.MarkedYAMLError) -> FlowError:
        at = self._at(error.problem_mark) if error.problem_mark else Position(self._file)
        opened = self._at(error.context_mark) if error.context_mark else at
        problem, context = error.problem or "", error.context or ""
        if "nesting depth" in problem:
            return _refusal(at, _TOO_DEEP)
        if "escape" in problem or "hexdecimal" in problem:
            hint = "In double quotes a backslash starts an escape. Use single quotes, or write it twice."
        elif "quoted scalar" in context:
            at, hint = opened, "This quote is never closed."
        elif odd := _ODD_INDENT.match(at.source_line):
            hint = _indented_with(odd[1])
        elif at.source_line.startswith("```"):
            hint = "Take out the lines of backticks: they are Markdown."
        elif odd_at := self._odd_space_before(at):
            at, hint = odd_at, "After this colon is a character that only looks like a space. Type a plain one."
        elif _APOSTROPHE.search(at.source_line[: at.column][-500:]):
            hint = "An apostrophe ends text in single quotes. Put double quotes around it."
        elif "simple key" in context and _OPENS_BLOCK.search(self._lines[opened.line - 2][-500:]):
            at, hint = opened, "Indent the lines after | or > further than the key above them."
        elif _STARTS_WITH_PLACEHOLDER.search(at.source_line[: at.column + 1][-500:]):
            hint = "Put quotes around a value that has {{...}} in it."
        elif "flow" in context and at.source_line[: at.column].endswith("${"):
            hint = "Put quotes around a value that has ${...} in it."
        elif "mapping values" in problem:
            hint = "Put quotes around text that has `: ` in it, or mend the indentation."
        elif "simple key" in context:
            at, hint = opened, "A key needs a colon and a space after it."
        elif "flow" in context:
            hint = f"Close the bracket on line {opened.line}, or put quotes around text that has , : ? or brackets."
        else:
            hint = "Line this up with its neighbours, and put quotes around text that starts with a symbol."
        return _refusal(at, f"This is not valid YAML: {problem}. {hint}")


def _number(tag: str, text: str) -> int | float | None:
    """Reads a value with the tag `!!int` or `!!float`."""
    with suppress(ValueError):
        if tag.endswith(":int"):
            return int(text)
        if tag.endswith(":float") and math.isfinite(number := float(text)):
            return number
    return None
