"""Reads a whole flow file, with the files that it uses and includes."""

from dataclasses import replace
from pathlib import Path

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_FLOW_FILE_BYTES, MAX_STEP_DEPTH, MAX_STEPS
from flowdeck.engine.flow.agents import Team
from flowdeck.engine.flow.base import keys_of
from flowdeck.engine.flow.flow import AgentFlow, Include, Origin
from flowdeck.engine.flow.problems import Findings, FlowError, Position
from flowdeck.engine.flow.steps import BaseStep
from flowdeck.engine.flow.steps.base import Unreadable
from flowdeck.engine.flow.steps.task_graph import GRAPH
from flowdeck.engine.flow.yaml_nodes import YamlNode
from flowdeck.engine.loading import crewai
from flowdeck.engine.loading.dialect import Dialect
from flowdeck.engine.loading.other_tools import refusal_of
from flowdeck.engine.loading.praisonai.translator import Translator
from flowdeck.engine.loading.sources import File, Sources, path_fault
from flowdeck.engine.loading.yaml.keys import FLOW
from flowdeck.engine.loading.yaml.members import Roster
from flowdeck.engine.loading.yaml.parser import parse_yaml
from flowdeck.engine.loading.yaml.parts import PartReader
from flowdeck.engine.loading.yaml.steps import StepReader


def read_flow(file: File, sources: Sources, text: str | None = None) -> tuple[AgentFlow | None, Findings]:
    """As much of the flow as could be read; its origin holds every problem. It can run only if none is an error."""
    loading = _Loading(sources)
    file = sources.flow_in(file) if text is None else file
    flow = loading.flow(file, Position(file.shown), 0, text)
    if flow:
        flow.origin = replace(flow.origin, files=sources.texts, warnings=tuple(loading.findings.in_order()))
    return flow, loading.findings


class _Document:
    """One file, in Flowdeck's own form."""

    def __init__(self, root: YamlNode, findings: Findings, dialect: Dialect | None = None) -> None:
        self.root = root
        # Keys that start with x- are a place to keep anchors.
        written = {key: node for key, node in root.entries.items() if not key.startswith(("x-", "$schema"))}
        self.translator = Translator(written, findings, dialect)
        self.entries = self.translator.document(written)
        self.reader = PartReader(findings, self.translator.dialect)
        self.roster = Roster(self.reader)


class _Loading:
    def __init__(self, sources: Sources) -> None:
        self.findings = Findings(started=sources.are_saved)
        self._sources = sources
        self._open: list[File] = []
        self._flows: dict[str, AgentFlow | None] = {}
        self._rosters: dict[str, Roster | None] = {}
        self._sizes: dict[int, int] = {}

    def flow(self, file: File, named_at: Position, depth: int, text: str | None = None) -> AgentFlow | None:
        if not (document := self._document(file, named_at, text)):
            return None
        self._open.append(file)
        self._read_members(document, file)
        reader, entries = document.reader, document.entries

        def include(written: YamlNode, depth: int) -> AgentFlow | None:
            return self._included(written, file, depth)

        steps = StepReader(reader, document.roster, document.translator, include, depth).steps(self._body(document))
        self._open.pop()
        if (size := self._size(steps)) > MAX_STEPS:
            self.findings.error(document.root.at, f"With what it includes, a flow has {MAX_STEPS:,} steps at most.")
            return None
        document.translator.finish(entries)
        known = reader.known(entries, FLOW, "at the top of a flow")
        fields = {key: node for key, node in known.items() if key in keys_of(AgentFlow)}
        origin = Origin(file.path, dialect=str(document.translator.dialect or ""))
        ready = {"steps": steps or [Unreadable()], "mcp_servers": document.roster.servers, "origin": origin}
        flow = reader.build(AgentFlow, document.root, fields, **ready)
        self._sizes[id(flow)] = size
        return flow

    def _document(self, file: File, named_at: Position, text: str | None = None) -> _Document | None:
        try:
            if text is not None and len(text) > MAX_FLOW_FILE_BYTES:
                raise UsageError(f"The text is too large: the limit is {MAX_FLOW_FILE_BYTES // 2**20} MB.")
            root = parse_yaml(self._sources.read(file) if text is None else text, file.shown, self.findings)
            if crewai.lists_agents(file, root):
                return _Document(
                    crewai.read_crew(file, root, self._sources, self.findings), self.findings, crewai.CREWAI
                )
            if not self._sources.are_saved and (refusal := refusal_of(root.entries)):
                self.findings.error(root.at, refusal)
                return None
            if isinstance(root.value, dict):
                return _Document(root, self.findings)
            found = "is empty" if root.is_null else f"holds {root.shape}"
            self.findings.error(root.at, f"The file {found}. A flow is a map with keys such as `agents` and `steps`.")
        except FlowError as error:
            for problem in error.problems:
                self.findings.add(problem)
        except UsageError as error:
            self.findings.error(named_at, str(error))
        return None

    def _body(self, document: _Document) -> YamlNode | None:
        """What the file runs: its steps, its task graph, or else its outermost team."""
        entries, root = document.entries, document.root
        steps, tasks = entries.get("steps"), entries.pop("tasks", None)
        if steps and tasks:
            self.findings.error(tasks.head, "A flow has `steps` or `tasks`, not both. Make `tasks` one of the steps.")
        if tasks and not steps:
            return tasks.holding({"tasks": tasks} | {key: entries.pop(key) for key in GRAPH if key in entries})
        if visits := entries.pop("max_visits", None):
            self.findings.error(visits.head, "`max_visits` goes beside `tasks`.")
        if steps and not steps.items:
            self.findings.error(steps.head, "`steps` is empty. Give the flow at least one step.")
        if steps:
            return steps
        teams = entries["teams"].entries if "teams" in entries else {}
        members = document.roster.members.values()
        inner = {member.id for team in members if isinstance(team, Team) for member in team.members}
        outermost = [name for name in teams if name not in inner] or list(teams)[:1]
        if not outermost:
            self.findings.error(root.at, "There is nothing to run. A flow needs `steps`, `tasks`, `teams` or `agents`.")
            return None
        if len(outermost) > 1:
            message = f"On its own this file runs only `{outermost[0]}`. Give it `steps` that name the teams to run."
            self.findings.warn(teams[outermost[1]].head, message)
        return teams[outermost[0]].holding({"team": teams[outermost[0]].holding(outermost[0])})

    def _read_members(self, document: _Document, file: File) -> None:
        for written in document.entries["uses"].items if "uses" in document.entries else []:
            found = self._find(written, file, "use") if document.reader.text(written) else None
            if found and found.path not in self._rosters:
                self._rosters[found.path] = self._used(found, written)
            if found and (used := self._rosters[found.path]):
                document.roster.adopt(used, written, Path(written.text).parent)
            else:
                document.roster.incomplete = True
        document.roster.read(document.entries)

    def _used(self, file: File, written: YamlNode) -> Roster | None:
        if not (document := self._document(file, written.at)):
            return None
        if document.root.entries.keys() & {"steps", "tasks"}:
            self.findings.error(written.at, f"{file.shown} has steps of its own. To run them, `include` it.")
        document.reader.known(document.entries, (*FLOW, "topic", "task"), "at the top of a team file")
        self._open.append(file)
        self._read_members(document, file)
        self._open.pop()
        return document.roster

    def _included(self, written: YamlNode, file: File, depth: int) -> AgentFlow | None:
        if not (found := self._find(written, file, "include")):
            return None
        if found.path not in self._flows:
            self._flows[found.path] = self.flow(found, written.at, depth)
        return self._flows[found.path]

    def _find(self, written: YamlNode, beside: File, verb: str) -> File | None:
        found = self._sources.find(written.text, beside)
        paths = [file.path for file in self._open]
        if written.text.endswith(".py") or "{{" in written.text:
            message = f"A flow can {verb} only a YAML file that is named outright, not {written.shape}."
        elif fault := path_fault(written.text):
            message = fault
        elif not found:
            looked = beside.sibling(written.text)
            near = self.findings.closest(Path(looked.path).name, self._sources.neighbours(looked))
            hint = f"Did you mean `{Path(written.text).parent / near}`?" if near else "A path is relative to its file."
            message = f"Cannot {verb} `{written.text}`: there is no flow at {looked.shown}. {hint}"
        elif found.path in paths:
            chain = " -> ".join(file.shown for file in [*self._open[paths.index(found.path) :], found])
            message = f"These files {verb} each other in a cycle: {chain}."
        elif len(paths) > MAX_STEP_DEPTH:
            message = f"Files can {verb} one another {MAX_STEP_DEPTH} levels deep at most."
        else:
            return found
        self.findings.error(written.at, message)
        return None

    def _size(self, steps: list[BaseStep]) -> int:
        return len(steps) + sum(
            self._sizes.get(id(step.workflow), 0)
            if isinstance(step, Include)
            else sum(map(self._size, step.branches().values()))
            for step in steps
        )
