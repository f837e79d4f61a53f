"""Follows which files a rerun may change, since that puts later commands, tools and reads in question."""

import glob
from collections import defaultdict
from pathlib import Path

from flowdeck.engine.execution.effects import Effect
from flowdeck.engine.execution.planner import Unknown
from flowdeck.engine.execution.run_files import RunFiles, runs_children_together
from flowdeck.engine.flow.plan import agents_of
from flowdeck.engine.flow.steps import BaseStep, Shell, Step
from flowdeck.engine.flow.tool_names import BUILT_IN_NAMES
from flowdeck.engine.journal.events import PROGRAMS, EffectEnded
from flowdeck.engine.journal.nodes import Node

_HARMLESS_TOOLS = ("read_file", "list_files", "search_files", "search_documents", "fetch_url")


class _Timeline:
    """Tells whether a change comes before a node. One in a branch that runs beside the node does not."""

    def __init__(self) -> None:
        # For each node: its children, or itself, at or below which there is a change.
        self._below: dict[Node, dict[Node, Unknown]] = defaultdict(dict)

    def add(self, node: Node, unknown: Unknown) -> None:
        child = node
        for above in node.lineage():
            self._below[above].setdefault(child, unknown)
            child = above

    def before(self, node: Node) -> Unknown | None:
        own = None
        for above in node.lineage() if self._below else ():
            if above is node or not runs_children_together(above):
                for child, unknown in self._below.get(above, {}).items():
                    if child is not own:
                        return unknown
            own = above
        return None


class FileChanges:
    def __init__(self, files: RunFiles) -> None:
        self._files = files
        self._named: dict[str, Unknown] = {}
        # Every change, and those whose files cannot be named, such as a command's.
        self._all, self._unnamed = _Timeline(), _Timeline()

    def add(self, node: Node, name: str = "") -> None:
        """Notes that the work at this node may change that file, or with no name any file."""
        unknown = Unknown(f"what {node.address} does to {name or 'files'}")
        self._all.add(node, unknown)
        if name:
            self._named[name] = unknown
        else:
            self._unnamed.add(node, unknown)

    def add_effect(self, node: Node, effect: Effect, same_code: EffectEnded | None) -> None:
        """`same_code` is an earlier record of this function or tool, if its code is as it was."""
        if effect.files and effect.files.writes:
            self.add(node, self._files.name_of(effect.files.writes))
            return
        is_python = effect.kind in ("function", "tool") and effect.files is None
        only_computes = same_code is not None and not same_code.changes and not _starts_programs(same_code)
        if effect.reusable and _uses_files(effect) and not (is_python and only_computes):
            self.add(node)

    def seen_by(self, node: Node, effect: Effect, earlier: EffectEnded | None) -> Unknown | None:
        """Finds a possible change that would matter to this effect."""
        if not _uses_files(effect):
            return None
        names, sees_all = self._used_by(effect, earlier)
        if named := next(filter(None, map(self._named.get, names)), None):
            return named
        if sees_all:
            return self._all.before(node)
        return self._unnamed.before(node) if names else None

    def _used_by(self, effect: Effect, earlier: EffectEnded | None) -> tuple[list[str], bool]:
        """Names the files that the effect uses, and says whether it may use any other too."""
        files, use = self._files, effect.files
        if use and use.writes:
            return [files.name_of(use.writes)], False
        if effect.kind == "read":
            return [files.name_of(Path(effect.request))], glob.has_magic(effect.request)
        if built_in_name(effect) == "read_file":
            return [files.name_of(files.folder / effect.request["arguments"]["path"])], False
        names = [files.name_of(path) for path in (use.names if use else ())]
        if earlier:
            names += [key.removeprefix("file:") for key in earlier.depends or () if key.startswith("file:")]
            names += earlier.changes
        return names, effect.kind != "function" or bool(earlier and PROGRAMS in (earlier.depends or ()))


def built_in_name(effect: Effect) -> str:
    """Names the tool of a call that only reads or asks, which only a built-in tool is known to do."""
    if effect.kind != "tool" or effect.reusable:
        return ""
    name: str = effect.request["tool"]
    return BUILT_IN_NAMES.get(name, name)


def has_tools_that_act(step: BaseStep) -> bool:
    agents = [agent for agent, _ in agents_of(step)]
    tools = (BUILT_IN_NAMES.get(use.name) for agent in agents for use in agent.tools)
    return any(agent.acp for agent in agents) or any(name not in _HARMLESS_TOOLS for name in tools)


def may_change_files(step: BaseStep) -> bool:
    runs_code = isinstance(step, Shell) or (isinstance(step, Step) and (step.executor is not None or step.verify))
    return bool(runs_code or step.output_file) or has_tools_that_act(step)


def _uses_files(effect: Effect) -> bool:
    if effect.kind == "model":
        # An outside agent does.
        return effect.files is not None
    return built_in_name(effect) not in ("ask_user", "recall_result")


def _starts_programs(ended: EffectEnded) -> bool:
    # The first release did not record it.
    return ended.depends is None or PROGRAMS in ended.depends
