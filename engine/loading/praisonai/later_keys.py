"""Finds the keys that Flowdeck has gained, where a PraisonAI file means something else by them.

The first release ran such a file and warned of the key, and so does this one.
"""

from collections.abc import Callable

from flowdeck.engine.flow.base import CODE_REFERENCE
from flowdeck.engine.flow.checks import CHECK_KINDS
from flowdeck.engine.flow.kinds import KINDS
from flowdeck.engine.flow.yaml_nodes import Entries, YamlNode

_WORKERS = {"agent", "team", "action"}


def _are_checks(node: YamlNode) -> bool:
    return bool(node.items) and all(
        check.entries.keys() & CHECK_KINDS or "{{" in check.text or CODE_REFERENCE.fullmatch(check.text)
        for check in node.items
    )


def _are_paths(node: YamlNode) -> bool:
    return all(path.text and isinstance(path.data(), str) for path in node.items)


_OF_A_WORKER: dict[str, Callable[[YamlNode], bool]] = {
    "verify": _are_checks,
    "attach": _are_paths,
    "max_fixes": lambda node: node.text.isdecimal(),
}
_ADVICE = {
    "verify": "On an agent's step, write verify: {judge: WHAT MUST HOLD} or verify: {shell: COMMAND}.",
    "env": "Put the variables in .env.",
}


def strays_in_flow(entries: Entries) -> dict[str, str]:
    maps = [node.entries for node in entries["notify"].items if node.entries] if "notify" in entries else []
    return {"notify": "Give it addresses, or a map with `to`."} if any("to" not in each for each in maps) else {}


def strays_in_step(entries: Entries) -> dict[str, str]:
    """Gives each such key with what to write in its place."""
    kinds = {key for key in entries if key in KINDS and not KINDS[key].keys.is_also_option}
    # Leaving a check out must not let a command or a function pass as checked.
    if kinds & {"shell", "function"}:
        return {}
    is_a_workers = not kinds or bool(kinds & _WORKERS)
    strays = [key for key, fits in _OF_A_WORKER.items() if key in entries and not (is_a_workers and fits(entries[key]))]
    if "verify" in strays or not entries.keys() & {"verify", "guardrail", "guardrails"}:
        strays.append("max_fixes")
    return {key: _ADVICE.get(key, "") for key in (*strays, "capture")}


def strays_in_agent(entries: Entries) -> dict[str, str]:
    is_outside = "acp" in entries and entries["acp"].switch is None and not entries["acp"].entries
    strays = [] if is_outside else ["acp", "env", "max_silence", "allow"]
    if "compact" in entries and entries["compact"].switch is None:
        strays.append("compact")
    return {key: _ADVICE.get(key, "") for key in strays}
