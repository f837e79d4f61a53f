"""In a `{...}` map a comma ends unquoted text, and YAML reads the rest of the sentence as keys. This puts it back."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from flowdeck.engine.flow.inputs import TYPE_NAMES
from flowdeck.engine.flow.problems import Findings, Position
from flowdeck.engine.flow.yaml_nodes import YamlNode
from flowdeck.engine.loading.guards import guard_advice
from flowdeck.engine.loading.yaml.keys import EVERY_KEY, FIRST_KEYS

_COLON = re.compile(r"\s*:")
# What may be a key after all, as in {action: Go, confirm}, {action: Go, confirm:true} or {age: integer, city}.
_BROKEN_ENTRY = re.compile(r"([^\W\d]\w*+)( *[:=].*| true| false| [\d.]+)?", re.DOTALL)
_SETTING = re.compile(r"(?P<key>[^\W\d][\w-]*+(?: \w++)??)(?:(?P<mark> *[:=]| ) *(?P<value>[^\s/]\S*))?")
_USE_QUOTES = "If it is more of the text, put quotes around all of that text."


def report_if_a_key(text: str, at: Position, findings: Findings, *, after_command: bool, in_a_list: bool) -> None:
    """Looks at a piece of unquoted text that may be a key without its `: `, such as `needs_approval:true`.

    It is refused where running without that key could do harm. `in_a_list`: it is one of several words between commas.
    """
    if not (setting := _SETTING.fullmatch(text)):
        return
    key, mark, value = setting["key"], (setting["mark"] or "").strip(), setting["value"] or ""
    is_switch = value.lower() in ("true", "false", "yes", "no")
    is_identifier = "_" in key and " " not in key
    if guard_advice(key):
        is_refused = mark == ":" or (is_switch and bool(mark))
        is_refused |= after_command and (bool(mark) or is_switch or is_identifier or not value)
        is_doubtful = bool(mark) or (is_identifier and not in_a_list)
    elif key in EVERY_KEY and not after_command:
        is_refused, is_doubtful = mark == ":" and is_switch, mark == ":"
    else:
        is_refused = after_command and is_switch and mark == ":"
        is_doubtful = (is_switch and mark == ":") or key in EVERY_KEY
    advice = f"For a key, line it up with the others and write `: ` and a value. {_USE_QUOTES}"
    if is_refused:
        findings.stop_new_runs(at, f"`{text}` looks like a key, and would be read as more of the text. {advice}")
    elif is_doubtful:
        findings.warn(at, f"`{text}` is read as more of the text before it. {advice}")


def with_text_rejoined(
    pairs: Iterable[tuple[YamlNode, YamlNode]], findings: Findings
) -> Iterator[tuple[YamlNode, YamlNode]]:
    found: list[tuple[YamlNode, YamlNode, list[YamlNode]]] = []
    for key, value in pairs:
        if found and value.is_null and _goes_on(found[-1][1], key, findings):
            found[-1][2].append(key)
        else:
            found.append((key, value, []))
    for key, value, pieces in found:
        in_a_list = sum(" " not in piece.text for piece in pieces) > 1
        for piece in pieces:
            report_if_a_key(
                str(piece.value), piece.at, findings, after_command=key.text == "shell", in_a_list=in_a_list
            )
        yield key, replace(value, value=value.text + "".join(map(_with_its_comma, pieces))) if pieces else value


def advice_on_commas(node: YamlNode) -> str:
    """For a fault in an entry that is only a word after a comma, and so may be the end of a sentence."""
    before, after = node.head.source_line[: node.head.column - 1], node.head.source_line[node.head.column - 1 :]
    is_alone = node.is_null and before.rstrip().endswith(",") and not _COLON.match(after, len(node.key))
    return " If it is more of the text before the comma, put quotes around all of that text." if is_alone else ""


def _with_its_comma(piece: YamlNode) -> str:
    follows_at_once = piece.at.source_line.endswith(",", 0, piece.at.column - 1)
    return ("," if follows_at_once else ", ") + str(piece.value)


def _goes_on(before: YamlNode, piece: YamlNode, findings: Findings) -> bool:
    text = str(piece.value)
    if not (before.plain and before.text and piece.plain):
        return False
    if _COLON.match(piece.at.source_line, piece.at.column - 1 + len(text)):
        return False
    if not (entry := _BROKEN_ENTRY.fullmatch(text)):
        return True
    if not isinstance(before.data(), str) or before.text in TYPE_NAMES:
        return False
    return entry[1] not in FIRST_KEYS and not findings.closest(entry[1], FIRST_KEYS, cutoff=0.85)
