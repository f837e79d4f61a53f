"""`Chain`: the runs of one conversation, and the part of it that each holds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from flowdeck.engine.api.client import Client
from flowdeck.engine.journal.events import Usage
from flowdeck.engine.journal.nodes import Node
from flowdeck.tui.panels.addressees import Addressee, addressees
from flowdeck.tui.panels.feed import Feed
from flowdeck.tui.panels.outputs import AnswerHints, Output

if TYPE_CHECKING:
    from flowdeck.engine.api.launching import Launch
    from flowdeck.engine.flow.flow import AgentFlow


@dataclass(frozen=True)
class NewChat:
    """A chat that has no run until its first message."""

    flow: "AgentFlow"
    launch: "Launch"
    # What the person asked for, and the name of the agent or team that this is.
    member: str
    partner: str


class Exchange:
    """One run of the chain."""

    def __init__(self, client: Client, run_id: str) -> None:
        self.feed = Feed(client.history.follow(run_id), on_select=lambda: None)
        self.feed.poll()
        self.output = Output(self.feed, AnswerHints("Type your answer below.", "Press ctrl+r to answer."))
        view = self.feed.view
        self.node: Node = view.root.children[0] if view.created.options.talk else view.root


class Chain:
    def __init__(self, client: Client, run_id: str = "") -> None:
        """Reads the chain that ends with that run."""
        self._client = client
        self.exchanges: list[Exchange] = []
        for each in client.talk.chain(run_id) if run_id else ():
            self.add(each)

    @property
    def latest(self) -> Exchange | None:
        return self.exchanges[-1] if self.exchanges else None

    @property
    def usage(self) -> Usage:
        return sum((exchange.feed.view.usage for exchange in self.exchanges), Usage())

    def add(self, run_id: str) -> None:
        exchange = Exchange(self._client, run_id)
        talk = exchange.feed.view.created.options.talk
        for earlier in self.exchanges[:1]:
            # Of a whole flow's run, only the conversation that was taken up belongs here.
            view = earlier.feed.view
            if talk and talk.run == view.id and earlier.node is view.root:
                earlier.node = view.nodes.get(talk.address, view.root)
        self.exchanges.append(exchange)

    def addressees(self) -> list[Addressee]:
        """Lists whom the next message can go to. After a cancelled run, the chat goes on from the one before."""
        going = [exchange for exchange in self.exchanges if exchange.feed.status != "cancelled"]
        if not going:
            return []
        last = going[-1]
        found = addressees(last.feed, last.node)
        if last.feed.status == "completed":
            # Someone who had no part in the latest run is found by name.
            names = dict.fromkeys(each.node.name for each in going if each.node.parent and not each.node.delegation)
            names.pop(last.node.name, None)
            found += [Addressee("follow-up", name, last.feed.view.id, name) for name in names]
        return found
