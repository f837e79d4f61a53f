"""Tells by its name whether a key that Flowdeck does not know was meant to hold something back."""

import re

from flowdeck.engine.flow.yaml_nodes import YamlNode

ASK_A_PERSON = "To ask a person, write `confirm: true` (before a step or a tool) or `review: true` (after a step)."

_PERSON = re.compile(r"approv|confirm|review|human|hitl|consent|sign ?off|manual|interactive|\b(ask|pause|gated?)\b")
_CONDITION = re.compile(r"\b(if|when|unless|enabled?|disabled?|condition(al|s)?|skip|dry ?run|simulate)\b")
_RESTRICTION = re.compile(
    r"permi[st]|authori[sz]|guard|restrict|forbid|sandbox|read ?only|(white|black|allow|deny|block) ?list"
    r"|\b(allow(ed)?|deny|denied|disallow(ed)?|blocked|safe(ty)?|dangerous|protected|policy)\b"
)
_NEGATION = re.compile(r"\b(auto|skip|no|bypass|allow(ed)?|enabled?|if|when|condition)\b")
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


def guard_advice(key: str, node: YamlNode | None = None) -> str:
    """Says what to write in place of a key that looks like a guard. Empty for any other, or one that is turned off."""
    words = _BETWEEN_WORDS.sub(" ", key[:100]).lower()
    if node and node.switch is False and not _NEGATION.search(words):
        return ""
    if _PERSON.search(words):
        return ASK_A_PERSON
    if _CONDITION.search(words):
        return "To run a step only at times, give it a `condition`. To run nothing, use --rehearse."
    if _RESTRICTION.search(words):
        return "An agent can use only the `tools` that it lists, and one listed as {name: x, confirm: true} asks first."
    return ""
