"""Reads a file's `agents`, `teams` and `mcp_servers`, and finds members by id."""

import os
import re
from pathlib import Path

from flowdeck.engine.base.limits import MAX_STEP_DEPTH, MAX_TEAM_SIZE
from flowdeck.engine.flow.agents import Agent, McpServer, Team
from flowdeck.engine.flow.base import CODE_REFERENCE, keys_of
from flowdeck.engine.flow.yaml_nodes import Entries, YamlNode
from flowdeck.engine.loading.yaml.keys import FLOW
from flowdeck.engine.loading.yaml.parts import PartReader

TEAM_KEYS = (*keys_of(Team), "respond_directly", "instructions")


class Roster:
    """The members that one file can name: its own, over those of the files that it uses."""

    def __init__(self, reader: PartReader) -> None:
        self._reader, self._findings = reader, reader.findings
        self.members: dict[str, Agent | Team] = {}
        self.servers: dict[str, McpServer] = {}
        # Set when a used file could not be read: an unknown id may well be in it.
        self.incomplete = False
        self._unread: Entries = {}
        self._reading: list[str] = []

    def adopt(self, used: "Roster", written: YamlNode, folder: Path) -> None:
        """`folder` leads from this file to the used one, whose tools' files are relative to itself."""
        self.incomplete |= used.incomplete
        for name, server in used.servers.items():
            if name in self.servers and self.servers[name].model_dump() != server.model_dump():
                self._findings.warn(
                    written.at, f"This file's server `{name}` replaces another used file's. Rename one."
                )
        self.servers |= used.servers
        for name, member in used.members.items():
            moved = _moved(member, folder)
            if self.members.setdefault(name, moved) != moved:
                self._findings.error(written.at, f"`{name}` is also defined in another used file. Rename one of them.")

    def read(self, document: Entries) -> None:
        agents, teams = (self._reader.entries(document.get(key)) for key in ("agents", "teams"))
        for name, node in self._reader.entries(document.get("mcp_servers")).items():
            if server := self._reader.part(McpServer, node):
                self.servers[name] = server
        self.members |= {name: self._agent(node, name) for name, node in agents.items()}
        for name in agents.keys() & teams.keys():
            self._findings.error(teams[name].head, f"`{name}` is both an agent and a team. Rename one of them.")
        self._unread = dict(teams)
        for name, node in teams.items():
            self._named(name, node, "team")

    def member(self, node: YamlNode, wanted: str = "member") -> Agent | Team:
        """The one that an id names, or that is written in place."""
        if isinstance(node.value, dict):
            return self._team(node, "") if wanted == "team" or "members" in node.value else self._agent(node, "")
        if not node.text:
            self._reader.misfit(node, f"the id of {'an' if wanted == 'agent' else 'a'} {wanted}")
            return Agent()
        return self._named(node.text, node, wanted)

    def agent(self, node: YamlNode) -> Agent:
        member = self.member(node, "agent")
        if isinstance(member, Agent):
            return member
        hint = " Write `team:` in place of `agent:`." if node.key == "agent" else ""
        self._findings.error(node.at, f"This is a team, and an agent is needed here.{hint}")
        return Agent(id=member.id)

    def worker(self, entries: Entries) -> dict[str, Agent | Team]:
        """The `agent` or `team` field of a step. A `team` that is not one is taken out of `entries`."""
        workers: dict[str, Agent | Team] = {"agent": self.agent(entries["agent"])} if "agent" in entries else {}
        if written := entries.get("team"):
            member = self.member(written, "team")
            if isinstance(member, Agent) and written.text in self.members:
                self._findings.error(written.at, f"`{member.id}` is an agent. Write `agent:` in place of `team:`.")
            if isinstance(member, Team):
                workers["team"] = member
            else:
                del entries["team"]
                workers["agent"] = member
        return workers

    def _named(self, name: str, node: YamlNode, wanted: str) -> Agent | Team:
        if name in self._reading:
            chain = " -> ".join([*filter(None, self._reading[self._reading.index(name) :]), name])
            self._findings.error(node.at, f"These teams form a cycle: {chain}. A team cannot be its own member.")
        elif name in self._unread and len(self._reading) >= MAX_STEP_DEPTH:
            self._findings.error(node.at, f"Teams can nest {MAX_STEP_DEPTH} levels at most.")
        elif name in self._unread:
            self.members[name] = self._team(self._unread.pop(name), name)
            return self.members[name]
        elif name in self.members:
            return self.members[name]
        elif not self.incomplete:
            kind = {"agent": Agent, "team": Team}.get(wanted, object)
            known = [other for other, member in self.members.items() if isinstance(member, kind)]
            known += [] if kind is Agent else self._unread
            hint = self._findings.suggest(name, known, "agents and teams" if kind is object else f"{wanted}s")
            if wanted == "agent or team" and re.search(r"[\s:\uff1a]", name):
                hint += " A prompt goes after `action: `, with a plain colon and a space."
            self._findings.error(node.at, f"Unknown {wanted} `{name}`. {hint}")
        return Agent(id=name)

    def _agent(self, node: YamlNode, name: str) -> Agent:
        if not isinstance(node.value, dict) and not node.is_null:
            self._findings.error(node.head, _not_an_agent(name, node))
            return Agent(id=name)
        where = f"in the agent `{name}`" if name else "in an agent"
        entries = self._reader.known(self._reader.entries(node), keys_of(Agent), where)
        return self._reader.build(Agent, node, entries, id=name)

    def _team(self, node: YamlNode, name: str) -> Team:
        where = f"in the team `{name}`" if name else "in a team"
        entries = self._reader.known(self._reader.entries(node), TEAM_KEYS, where)
        if (direct := entries.pop("respond_directly", None)) and direct.switch is None:
            self._reader.misfit(direct, "true or false")
        elif direct and direct.switch and entries.setdefault("mode", direct.holding("route")).text != "route":
            self._findings.error(direct.head, "`respond_directly` means `mode: route`. Keep one of the two.")
        if instructions := entries.pop("instructions", None):
            if "leader" in entries:
                self._findings.error(instructions.head, "Beside a `leader`, `instructions` belong to that leader.")
            entries.setdefault("leader", instructions.holding({"instructions": instructions}))
        leader = entries.get("leader")
        self._reading.append(name)
        members = self._members(entries.get("members"))
        led_by = self.agent(leader) if leader and not leader.is_null else Agent()
        self._reading.pop()
        return self._reader.build(Team, node, entries, id=name, members=members, leader=led_by)

    def _members(self, listed: YamlNode | None) -> list[Agent | Team]:
        members: list[Agent | Team] = []
        size = 0
        for item in listed.items if listed else []:
            member = self.member(item)
            size += _size(member)
            if size > MAX_TEAM_SIZE:
                self._findings.error(item.at, f"With the teams in it, a team has {MAX_TEAM_SIZE:,} members at most.")
                return [Agent()]
            if member.id and any(member.id == other.id for other in members):
                self._findings.error(item.at, f"`{member.id}` is listed twice. Keep one.")
            else:
                members.append(member)
        return members


def _not_an_agent(name: str, node: YamlNode) -> str:
    if name in keys_of(Agent):
        return f"`{name}` stands where an agent's id goes. Indent it under an id, such as `writer:`."
    if name in FLOW:
        return f"`{name}` is indented under `agents`. Start it at the left edge."
    return f"The agent `{name}` takes a map, not {node.shape}. Under it write keys such as `instructions: Be brief`."


def _size(member: Agent | Team) -> int:
    return 1 + (sum(map(_size, member.members)) if isinstance(member, Team) else 0)


def _moved(member: Agent | Team, folder: Path) -> Agent | Team:
    member = member.seen_from(folder)
    if isinstance(member, Team):
        members = [_moved(inner, folder) for inner in member.members]
        return member.model_copy(update={"leader": _moved(member.leader, folder), "members": members})
    tools = [
        use.model_copy(update={"name": os.path.normpath(folder / use.name)})
        if CODE_REFERENCE.fullmatch(use.name)
        else use
        for use in member.tools
    ]
    return member.model_copy(update={"tools": tools})
