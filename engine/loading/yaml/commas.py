"""In a `{...}` map a comma ends unquoted text, and YAML reads the rest of the sentence as keys. This puts it back."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from flowdeck.engine.flow.inputs import TYPE_NAMES
from flowdeck.engine.flow.problems import Findings
from flowdeck.engine.flow.yaml_nodes import YamlNode
from flowdeck.engine.loading.guards import guard_advice
from flowdeck.engine.loading.yaml.keys import EVERY_KEY

_COLON = re.compile(r"\s*:")
# What may be a key after all, as in {action: Go, confirm}, {action: Go, confirm:true} or {age: integer, city}.
_BROKEN_ENTRY = re.compile(r"([^\W\d]\w*+)( *[:=].*| true| false| [\d.]+)?", re.DOTALL)
_SETTING = re.compile(r"(?P<key>[^\W\d][\w-]*+(?: \w++)??)(?:(?P<mark> *[:=]| ) *(?P<value>[^\s/]\S*))?")


def is_a_setting(text: str, *, after_command: bool) -> bool:
    """Whether a piece of unquoted text is a key that lacks its `: `, such as `needs_approval:true`."""
    if not (setting := _SETTING.fullmatch(text)):
        return False
    is_marked = bool((setting["mark"] or "").strip())
    is_switch = (setting["value"] or "").lower() in ("true", "false", "yes", "no")
    if not guard_advice(setting["key"]):
        return is_switch and (setting["mark"] or "").endswith(":")
    is_identifier = "_" in setting["key"] and " " not in setting["key"]
    return is_marked or is_identifier or (after_command and (is_switch or not setting["value"]))


def with_text_rejoined(
    pairs: Iterable[tuple[YamlNode, YamlNode]], findings: Findings
) -> Iterator[tuple[YamlNode, YamlNode]]:
    found: list[tuple[YamlNode, YamlNode, list[str]]] = []
    for key, value in pairs:
        if found and value.is_null and _goes_on(found[-1][0].text, found[-1][1], key, findings):
            follows_at_once = key.at.source_line.endswith(",", 0, key.at.column - 1)
            found[-1][2].extend(["," if follows_at_once else ", ", str(key.value)])
        else:
            found.append((key, value, []))
    for key, value, rest in found:
        yield key, replace(value, value=value.text + "".join(rest)) if rest else value


def _goes_on(under: str, before: YamlNode, piece: YamlNode, findings: Findings) -> bool:
    text = str(piece.value)
    if not (before.plain and before.text and piece.plain):
        return False
    if _COLON.match(piece.at.source_line, piece.at.column - 1 + len(text)):
        return False
    if not _could_be_text(text, before, findings):
        return False
    if not is_a_setting(text, after_command=under == "shell"):
        return True
    # The first release took such a key for text, and a run that it began goes on as it started.
    if findings.started:
        findings.warn(piece.at, f"`{text}` is read as more of the text before it. For a key, write `: ` and a value.")
    return findings.started


def _could_be_text(text: str, before: YamlNode, findings: Findings) -> bool:
    if not (entry := _BROKEN_ENTRY.fullmatch(text)):
        return True
    follows_words = isinstance(before.data(), str) and before.text not in TYPE_NAMES
    return follows_words and entry[1] not in EVERY_KEY and not findings.closest(entry[1], EVERY_KEY, cutoff=0.85)
